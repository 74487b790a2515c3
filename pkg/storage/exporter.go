package storage

import (
	"cmp"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage/rate"
)

// An exporter's samples pass the same steps as a kubelet's. This file has what differs, probe.go
// compares the two while both answer, and anchor.go carries the node's memory from one to the other.

// standIn is what is known of a node's exporter. The zero value knows of none.
type standIn struct {
	machine source.Machine
	anchor  memoryAnchor
	// cores is how many the exporter listed when its CPU last agreed with the kubelet's, or 0.
	cores int
	node  comparison

	// findings say what was wrong with the figures in each source's last reading.
	findings [source.Count]*source.Failure
	// leftDoubt is set if the last probe should soon be followed by another.
	leftDoubt bool
}

// ExporterNote is what has been learnt of a node's exporter while the kubelet answered. During an outage it cannot be learnt again.
type ExporterNote struct {
	Machine source.Machine
	// MemoryOffset, in bytes, turns the exporter's figure into the kubelet's.
	MemoryOffset source.Number
	// Cores is how many the exporter listed when its CPU last agreed with the kubelet's, or 0.
	Cores int
	// CPUDiffers is set if it last did not agree.
	CPUDiffers bool
}

// ExporterNote returns the zero note if no exporter has answered.
func (s *Snapshot) ExporterNote() ExporterNote {
	e := &s.exporter
	return ExporterNote{Machine: e.machine, MemoryOffset: e.anchor.offset, Cores: e.cores, CPUDiffers: e.node.cpuDiffers}
}

// restore takes up another process's note, unless there is one already.
func (e *standIn) restore(note ExporterNote) {
	if !note.Machine.Seen.IsZero() && e.machine.Seen.IsZero() {
		*e = standIn{machine: note.Machine, anchor: memoryAnchor{offset: note.MemoryOffset}, cores: note.Cores, node: comparison{cpuDiffers: note.CPUDiffers}}
	}
}

// WithMachine returns a snapshot that takes this for the node's machine.
func (s *Snapshot) WithMachine(machine source.Machine) *Snapshot {
	next := *s
	next.exporter.machine = machine
	return &next
}

// wasIdle reports whether a container used next to no CPU in its pod's last two values or, with no such evidence, over its life.
// One value of an exporter's is none, since it may be low only because the counter stuck early in its window.
func (e *podEntry) wasIdle(s *rate.Sample, name string) bool {
	isBusy := func(u *Usage) bool { return u != nil && float64(u.NanoCores)/1e9 >= rate.IdleCores }
	last, before := e.value.usageOf(name), cmp.Or(e.replaced, &Value{}).usageOf(name)
	if isBusy(last) || last != nil && (before != nil || e.value.Exporter() == "") {
		return !isBusy(last) && !isBusy(before)
	}
	return !s.StatusSince.IsZero() && s.CPUSeconds.Value < rate.IdleCores*s.Received.Sub(s.StatusSince).Seconds()
}

// findingOf returns what is wrong with the figures of the exporter's reading that has just made s, or nil.
func (s *Snapshot) findingOf(reading *source.Reading) *source.Failure {
	from := source.Of(reading.Endpoint)
	if reading.Trouble != nil {
		return reading.Trouble
	}
	if v := s.node.tracks[exporterTrack].verdict; from.GivesNode && v.OfExporter != "" {
		return source.NewFailure(v.OfExporter, "the node: "+v.Text)
	}
	for i, pod := range s.pods {
		for _, c := range s.entries[i].tracks[exporterTrack] {
			if from.GivesPods && c.verdict.OfExporter != "" {
				return source.NewFailure(c.verdict.OfExporter, pod.Namespace+"/"+pod.Name+", "+c.name+": "+c.verdict.Text)
			}
		}
	}
	return nil
}

// ExporterFailure returns why a source's last request failed, or else what was wrong with its figures, or nil.
func (s *Snapshot) ExporterFailure(endpoint source.ID) *source.Failure {
	return cmp.Or(s.Status.Of(endpoint).Failure, s.exporter.findings[endpoint])
}

// frozenExporterExplains reports whether the value is from an exporter that now repeats old figures.
// Pods are asked for only after the node, so they also share the failure of its request.
func (s *Snapshot) frozenExporterExplains(value *Value) bool {
	isFrozen := func(f *source.Failure) bool { return f != nil && f.Cause == holdfast.CauseExporterFrozen }
	from := source.Of(value.Source)
	if value.Exporter() == "" || s.Status.LastStats.After(value.StaleAt) {
		return false
	}
	for endpoint := range source.Count {
		if e := source.Of(endpoint); e.Server == from.Server && e.GivesNode && isFrozen(s.Status.Of(endpoint).Failure) {
			return true
		}
	}
	return isFrozen(s.ExporterFailure(value.Source))
}
