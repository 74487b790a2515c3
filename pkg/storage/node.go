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
	gap     gap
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
		value := m.valueOf([]*container{track}, entry.value.orNil())
		// A Windows counter runs at a tenth of the true rate on most versions and at the full rate on others, so it can be marked but not corrected.
		value.CPUUnreliable = m.hasWindowsNodeCounter() && !m.source.HasGauges
		m.exporter.anchor.mark(&value, reading)
		entry.value, entry.gap = newest(entry.value.orNil(), value, m.now), gap{}
		return entry, Outcome{}
	case m.node.Virtual && entry.value.orNil() == nil:
		return entry, Outcome{} // a virtual node need not report usage of its own
	default:
		entry.gap = entry.gap.openedAt(m.now)
		return entry, Outcome{Incomplete: true, Pending: baseline.AwaitsSecondSample(v), Lasting: entry.gap.hasLasted(m.now) && !baseline.NeedsOnlyTime(v)}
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
	case m.hasWindowsNodeCounter():
		return m.followWindowsNode(baseline, s, &entry.value)
	default:
		return m.followCounter(baseline, s, &entry.value)
	}
}
