package storage

import (
	"cmp"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage/rate"
	"github.com/holdfast-metrics/holdfast/pkg/storage/verdict"
)

// nodeEntry is the node's own part of a snapshot.
type nodeEntry struct {
	value Value // zero until there is a good one
	// tracks has the node, as a nameless container, as the kubelet has shown it and as the exporter has.
	tracks  [tracks]container
	verdict *verdict.Verdict // on the primary source's last sample, or nil
	// gapSince is when the answers stopped giving the node a current value, or zero.
	gapSince time.Time
	// awaitsRateSince is when the primary's last sample first arrived, if that was sound and only too early for a rate.
	awaitsRateSince time.Time
}

// mergeNode returns the node's next entry. If the reading gives no current value, the last one is held.
func (m *merger) mergeNode(entry nodeEntry, reading *source.Reading) (nodeEntry, Outcome) {
	baseline, v := m.followNode(&entry, reading)
	track := &entry.tracks[m.track]
	track.baseline, track.verdict = baseline, v
	if !m.fromFallback {
		entry.verdict, entry.awaitsRateSince = v, time.Time{}
		if baseline.NeedsOnlyTime(v) {
			entry.awaitsRateSince = baseline.Received
		}
	}
	switch {
	case baseline.Confirms(v):
		value := m.valueOf([]*container{track}, &entry.value)
		// A Windows counter runs at a tenth of the true rate on most versions and at the full rate on others, so it can be marked but not corrected.
		value.CPUUnreliable = m.node.Windows && m.source.SlowWindowsCounter && !m.source.HasGauges
		if offset := m.exporter.anchor.offset; reading.AvailableMemory.Reported {
			value.MemoryPlusAvailable = int64(offset.Value)
		} else {
			value.MemoryAdjusted = m.track == exporterTrack && offset != source.Reported(0)
		}
		entry.value, entry.gapSince = m.policy.newest(entry.value.orNil(), value, m.now), time.Time{}
		return entry, Outcome{}
	case m.node.Virtual && entry.value.orNil() == nil:
		return entry, Outcome{} // a virtual node need not report usage of its own
	case v == verdict.NoNodeGauge && m.asked.Sub(entry.value.confirmed) < time.Second:
		return entry, Outcome{} // the summary has just given the node, and this answer was asked for the pods
	default:
		entry.gapSince = cmp.Or(entry.gapSince, m.now)
		return entry, Outcome{Incomplete: true, Pending: baseline.AwaitsSecondSample(v), Lasting: m.hasLasted(entry.gapSince) && !baseline.NeedsOnlyTime(v)}
	}
}

// followNode returns the node's next baseline, and the verdict on its sample.
func (m *merger) followNode(entry *nodeEntry, reading *source.Reading) (rate.Baseline, *verdict.Verdict) {
	baseline, s := &entry.tracks[m.track].baseline, m.sampleOf(reading.Node, reading.Node.Time.IsZero())
	// Sources disagree on when a node started. A reboot shows in the boot ID, which Store.Open checks.
	s.Start, s.Memory = time.Time{}, m.exporter.anchor.workingSet(reading)
	switch {
	case m.exporter.node.cpuDiffers:
		return *baseline, verdict.DiffersFromKubelet
	case m.ownClock != nil && len(reading.Cores) < cmp.Or(m.exporter.cores, int(m.node.Cores)):
		return *baseline, verdict.CoresMissing // they may be at work
	case s.Memory.Value == 0:
		return *baseline, verdict.Placeholder // a container can have no memory in use, but a node cannot
	case m.node.Windows && m.source.SlowWindowsCounter:
		return m.followWindowsNode(baseline, s, &entry.value)
	default:
		return m.followCounter(baseline, s, &entry.value)
	}
}

// followWindowsNode takes the node's CPU from the gauge. It uses the counter only if no gauge is to be had.
func (m *merger) followWindowsNode(baseline *rate.Baseline, s rate.Sample, current *Value) (rate.Baseline, *verdict.Verdict) {
	if !m.source.HasGauges {
		if m.node.ResourcePath != "" || !m.status.Of(source.Summary).BackedOffUntil.IsZero() {
			return m.followCounter(baseline, s, current)
		}
		// The summary is only failing for now, and a held value is better than a wrong one.
		return *baseline, verdict.NoNodeGauge
	}

	if v := validateWindowsNode(&s.Point, m.limits); v != nil {
		return *baseline, v
	}
	v := rate.ClassifyWindowsNode(baseline, &s, m.node.Cores, m.limits)
	return rate.Apply(*baseline, &s, v, m.limits), v
}

// validateWindowsNode demands a valid gauge. The counter matters only when it has to check a gauge of 0.
func validateWindowsNode(point *source.Point, l rate.Limits) *verdict.Verdict {
	if !rate.IsDate(point.Time) {
		return verdict.NoTime
	}
	v := cmp.Or(validateFigure(point.CPUCores, l.MaxCores), validateFigure(point.Memory, l.MaxBytes))
	if v == nil && point.CPUCores.Value == 0 {
		return validate(point, l)
	}
	return v
}
