package storage

import (
	"time"

	"github.com/holdfast-metrics/holdfast/internal/rate"
	"github.com/holdfast-metrics/holdfast/internal/source"
	"github.com/holdfast-metrics/holdfast/internal/verdict"
	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// nodeEntry is the node's own part of a snapshot.
type nodeEntry struct {
	value     Value // zero until there is a good one
	baselines [source.CounterGroups]rate.Baseline
	verdict   verdict.Verdict // on the primary source's last sample
	gap       gap
}

// mergeNode returns the node's next entry. If the point gives no current value, the last one is held.
func (m *merger) mergeNode(entry nodeEntry, point sample.Point) (nodeEntry, Outcome) {
	baseline, v := m.followNode(&entry.baselines[m.source.Counters], point)
	entry.baselines[m.source.Counters] = baseline
	if !m.fromFallback {
		entry.verdict = v
	}
	switch {
	case baseline.Confirms(v):
		entry.value, entry.gap = m.valueOf([]*container{{baseline: baseline}}, entry.value.orNil()), gap{}
		entry.value.CPUUnreliable = m.nodeCPUIsUnreliable()
		return entry, Outcome{}
	case m.node.Virtual && entry.value.orNil() == nil:
		return entry, Outcome{} // a virtual node need not report usage of its own
	default:
		entry.gap = entry.gap.openedAt(m.now)
		return entry, Outcome{Incomplete: true, Pending: baseline.AwaitsSecondSample(v), Lasting: entry.gap.hasLasted(m.now) && !baseline.NeedsOnlyTime(v)}
	}
}

// followNode returns the node's next baseline, and the verdict on its point.
func (m *merger) followNode(baseline *rate.Baseline, point sample.Point) (rate.Baseline, verdict.Verdict) {
	// Sources disagree on when a node started. A reboot shows in the boot ID, which Store.Open checks.
	point.Start = time.Time{}
	s := m.sampleOf(point, point.Time.IsZero())
	switch {
	case point.Memory.Value == 0:
		return *baseline, verdict.Placeholder // a container can have no memory in use, but a node cannot
	case m.node.Windows:
		return m.followWindowsNode(baseline, s)
	default:
		return m.followCounter(baseline, s)
	}
}
