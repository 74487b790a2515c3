package storage

import (
	"cmp"
	"slices"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage/verdict"
)

// track is a set of baselines. All of a kubelet's endpoints show the very same counters, and an exporter has its own.
// So a rate may be taken between any two samples of one track, and never across the two.
type track uint8

const (
	kubeletTrack track = iota
	exporterTrack
	tracks
)

func trackOf(id source.ID) track {
	if source.Of(id).StandsIn {
		return exporterTrack
	}
	return kubeletTrack
}

// newest chooses what is served: the value that an answer has just given, or else the current one, which may be nil.
// A track's baselines keep its own samples in order, so only the other track can have had a newer one.
func (p *Policy) newest(current *Value, next Value, now time.Time) Value {
	if current == nil || current.Partial || trackOf(current.Source) == trackOf(next.Source) || next.Age(now) <= current.Age(now)-current.mayBeNewerBy {
		return next
	}
	kept := *current
	if now.Before(kept.StaleAt) && next.StaleAt.After(kept.StaleAt) {
		// It stays fresh for as long as an older sample would, and its own age allows, but never becomes so again.
		kept.StaleAt = earlier(next.StaleAt, kept.FirstSeen.Add(p.frozenAfter()))
	}
	return kept
}

// retract undoes a pod's last value if one of its counters has since turned out to be stuck. That may have begun
// at any moment of the value's window. The rates before it are held, with a window that reaches back to them.
func (m *merger) retract(entry *podEntry, pod *cluster.Pod) {
	sound, value := entry.replaced, &entry.value
	if sound == nil || !slices.ContainsFunc(entry.lacking, func(c *container) bool { return c.verdict.Effect == verdict.Retract }) {
		return
	}
	if value.orNil() == nil || sound.Partial || !m.canBeHeld(sound, pod) {
		*value = Value{} // replaced stays, which keeps a saved copy from being restored
		return
	}
	usage := slices.Clone(sound.Usage)
	for i, earlier := range usage {
		usage[i].MemoryBytes = cmp.Or(value.usageOf(earlier.Name), &earlier).MemoryBytes
	}
	entry.replaced, value.Usage, value.MemoryUnreliable = nil, usage, value.MemoryUnreliable || sound.MemoryUnreliable
	value.Window, value.StaleAt = sound.Window+sound.Age(m.now)-value.Age(m.now), earlier(value.StaleAt, m.now)
}
