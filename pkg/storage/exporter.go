package storage

import (
	"cmp"
	"slices"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage/rate"
	"github.com/holdfast-metrics/holdfast/pkg/storage/verdict"
)

// An exporter's samples pass the same steps as a kubelet's. This file has what differs, probe.go
// compares the two while both answer, and anchor.go carries the node's memory from one to the other.

// standIn is what is known of a node's exporter. It is immutable once shared.
type standIn struct {
	machine source.Machine
	anchor  memoryAnchor
	// cores is how many the exporter listed when its CPU last agreed with the kubelet's, or 0.
	cores      int
	node       comparison
	containers map[instanceKey]comparison

	// findings say what was wrong with the figures in each source's last reading.
	findings [source.Count]*source.Failure
	// unsettled marks the sources whose last probe left a doubt that another may clear.
	unsettled [source.Count]bool
}

// copyOfStandIn returns what is known of the exporter, which may be nothing, for the caller to change.
func (s *Snapshot) copyOfStandIn() *standIn {
	if s.standIn == nil {
		return &standIn{}
	}
	return new(*s.standIn)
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
	e := s.copyOfStandIn()
	return ExporterNote{Machine: e.machine, MemoryOffset: e.anchor.offset, Cores: e.cores, CPUDiffers: e.node.cpuDiffers}
}

// withExporterNote takes up another process's note, unless there is one already.
func (s *Snapshot) withExporterNote(note ExporterNote) *Snapshot {
	if note.Machine.Seen.IsZero() || !s.ExporterNote().Machine.Seen.IsZero() {
		return s
	}
	next := *s
	next.standIn = &standIn{machine: note.Machine, anchor: memoryAnchor{offset: note.MemoryOffset}, cores: note.Cores, node: comparison{cpuDiffers: note.CPUDiffers}}
	return &next
}

// WithMachine returns a snapshot that takes this for the node's machine.
func (s *Snapshot) WithMachine(machine source.Machine) *Snapshot {
	next := *s
	next.standIn = s.copyOfStandIn()
	next.standIn.machine = machine
	return &next
}

// comesTooSoonAfterKubelet keeps an exporter from replacing a value that the kubelet has only just confirmed.
// Both are asked for a moment while the kubelet takes over again.
func (m *merger) comesTooSoonAfterKubelet(current *Value) bool {
	return m.source.StandsIn && current.Exporter() == "" && m.now.Sub(current.confirmed) < rate.MinWindow
}

// validateStandInNode refuses a sum that lacks cores, since they may be at work, and one that is not what the kubelet counts.
func (m *merger) validateStandInNode() verdict.Verdict {
	switch {
	case m.standIn.node.cpuDiffers:
		return verdict.DiffersFromKubelet
	case m.ownClock != nil && len(m.ownClock.Cores) < cmp.Or(m.standIn.cores, int(m.node.Cores)):
		return verdict.CoresMissing
	default:
		return verdict.Valid
	}
}

// wasIdle reports whether a container used next to no CPU in its pod's last value or, with none, over its life.
func (m *merger) wasIdle(s *rate.Sample, name string, current *Value) bool {
	if i := slices.IndexFunc(current.Usage, func(u Usage) bool { return u.Name == name }); i >= 0 {
		return float64(current.Usage[i].NanoCores)/1e9 < rate.IdleCores
	}
	return !s.StatusSince.IsZero() && s.CPUSeconds.Value < rate.IdleCores*m.now.Sub(s.StatusSince).Seconds()
}

// findingIn returns what is wrong with the figures of the exporter's reading that has just made this snapshot, or nil.
func (s *Snapshot) findingIn(reading *source.Reading) *source.Failure {
	from := source.Of(reading.Endpoint)
	if from.GivesNode {
		return cmp.Or(reading.Trouble, findingOf("the node", s.node.lastVerdict))
	}
	for i, pod := range s.pods {
		for _, c := range s.entries[i].containers[from.Counters] {
			if finding := findingOf(pod.Namespace+"/"+pod.Name+", "+c.name, c.verdict); finding != nil {
				return finding
			}
		}
	}
	return nil
}

func findingOf(subject string, v verdict.Verdict) *source.Failure {
	switch v {
	case verdict.AnswerRepeated, verdict.StoodStill:
		return source.NewFailure(holdfast.CauseExporterFrozen, subject+": "+string(v))
	case verdict.OutOfStep, verdict.StillOutOfStep, verdict.CoresMissing, verdict.DiffersFromKubelet, verdict.FallbackDisagrees,
		verdict.NotANumber, verdict.OutOfRange:
		return source.NewFailure(holdfast.CauseExporterUnreliable, subject+": "+string(v))
	default:
		return nil
	}
}

// troubleOfExporter returns why a source's last request failed, or else what was wrong with its figures, or nil.
func (s *Snapshot) troubleOfExporter(endpoint source.ID) *source.Failure {
	if failure := s.Status.Of(endpoint).Failure; failure != nil || s.standIn == nil {
		return failure
	}
	return s.standIn.findings[endpoint]
}

// frozenExporterExplains reports whether the value is from an exporter that now repeats old figures.
// Pods are asked for only after the node, so they also share the failure of its request.
func (s *Snapshot) frozenExporterExplains(value *Value) bool {
	isFrozen := func(f *source.Failure) bool { return f != nil && f.Cause == holdfast.CauseExporterFrozen }
	from := source.Of(value.Source)
	if !from.StandsIn || s.Status.LastStats.After(value.StaleAt) {
		return false
	}
	for endpoint := range source.Count {
		if e := source.Of(endpoint); e.Server == from.Server && e.GivesNode && isFrozen(s.Status.Of(endpoint).Failure) {
			return true
		}
	}
	return isFrozen(s.troubleOfExporter(value.Source))
}
