package storage

import (
	"slices"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/cluster"
)

// Saved is what another process knew of a node. Any part may be lacking.
type Saved struct {
	InTrouble bool
	Value     *Value
	// PodValues is keyed by UID.
	PodValues map[string]*Value
	Exporter  ExporterNote
}

// Restore fills in whatever the node and the given pods on it lack, now or when the node is opened. The pods are in list order.
func (s *Store) Restore(node *cluster.Node, pods []*cluster.Pod, saved Saved, now time.Time) {
	fillIn := func(previous *Snapshot) *Snapshot {
		next := *previous
		next.exporter.restore(saved.Exporter)
		if !saved.InTrouble {
			return &next
		}
		next.WasInTrouble = true
		if next.node.value.orNil() == nil {
			next.node.value = restored(saved.Value, now)
		}
		next.pods, next.entries = pods, make([]podEntry, len(pods))
		for i, pod := range pods {
			entry := *previous.entry(pod)
			if entry.value.orNil() == nil && entry.replaced == nil {
				entry.value = restored(saved.PodValues[pod.UID], now)
			}
			if entry.value.lacksContainerOf(pod) || slices.ContainsFunc(entry.value.Usage, func(u Usage) bool { return !isContainerName(u.Name) }) {
				entry.value = Value{}
			}
			next.entries[i] = entry
		}
		return &next
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if slot := s.slots[node.Name]; slot == nil {
		s.restored[node.Name] = fillIn(&Snapshot{Node: node})
	} else if slot.Load().Node.SameBoot(node.UID, node.BootID) {
		slot.Update(fillIn)
	}
}

// restored moves a saved value onto our monotonic clock, keeping its age. It
// is stale until an answer confirms it, even if the saver's clock ran ahead.
func restored(saved *Value, now time.Time) Value {
	if saved == nil {
		return Value{}
	}
	value := *saved
	toOurClock := func(t time.Time) time.Time { return now.Add(-max(now.Sub(t), 0)) }
	value.FirstSeen, value.StaleAt, value.confirmed = toOurClock(saved.FirstSeen), toOurClock(saved.StaleAt), time.Time{}
	return value
}
