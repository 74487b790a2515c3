package storage

import (
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage/rate"
	"github.com/holdfast-metrics/holdfast/pkg/storage/verdict"
)

// nodeEntry is the node's own part of a snapshot.
type nodeEntry struct {
	value       Value // zero until there is a good one
	baselines   [source.CounterGroups]rate.Baseline
	verdict     verdict.Verdict // on the primary source's last sample
	lastVerdict verdict.Verdict // on any source's
	gap         gap
	// awaitsRateSince is when the primary's last sample first arrived, if that was sound and only too early for a rate.
	awaitsRateSince time.Time
}

// mergeNode returns the node's next entry. If the reading gives no current value, the last one is held.
func (m *merger) mergeNode(entry nodeEntry, reading *source.Reading) (nodeEntry, Outcome) {
	point := reading.Node
	if m.source.StandsIn {
		point.Memory = m.standIn.anchor.workingSet(reading)
	}
	baseline, v := m.followNode(&entry, point)
	entry.baselines[m.source.Counters], entry.lastVerdict = baseline, v
	if !m.fromFallback {
		entry.verdict, entry.awaitsRateSince = v, time.Time{}
		if baseline.NeedsOnlyTime(v) {
			entry.awaitsRateSince = baseline.Received()
		}
	}
	switch {
	case m.comesTooSoonAfterKubelet(&entry.value):
		return entry, Outcome{Incomplete: !baseline.HasRate(), Pending: !baseline.HasRate()}
	case baseline.Confirms(v):
		entry.value, entry.gap = m.valueOf([]*container{{baseline: baseline}}, entry.value.orNil()), gap{}
		entry.value.CPUUnreliable = m.nodeCPUIsUnreliable()
		if m.source.StandsIn {
			m.standIn.anchor.mark(&entry.value, reading)
		}
		return entry, Outcome{}
	case m.node.Virtual && entry.value.orNil() == nil:
		return entry, Outcome{} // a virtual node need not report usage of its own
	default:
		entry.gap = entry.gap.openedAt(m.now)
		return entry, Outcome{Incomplete: true, Pending: baseline.AwaitsSecondSample(v), Lasting: entry.gap.hasLasted(m.now) && !baseline.NeedsOnlyTime(v)}
	}
}

// followNode returns the node's next baseline, and the verdict on its point.
func (m *merger) followNode(entry *nodeEntry, point source.Point) (rate.Baseline, verdict.Verdict) {
	// Sources disagree on when a node started. A reboot shows in the boot ID, which Store.Open checks.
	point.Start = time.Time{}
	baseline, s := &entry.baselines[m.source.Counters], m.sampleOf(point, point.Time.IsZero())
	if m.source.StandsIn {
		if v := m.validateStandInNode(); v != verdict.Valid {
			return *baseline, v
		}
	}
	switch {
	case point.Memory.Value == 0:
		return *baseline, verdict.Placeholder // a container can have no memory in use, but a node cannot
	case m.hasWindowsNodeCounter():
		return m.followWindowsNode(baseline, s, &entry.value)
	default:
		return m.followCounter(baseline, s, &entry.value)
	}
}
