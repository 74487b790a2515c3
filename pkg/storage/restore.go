package storage

import (
	"slices"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/cluster"
)

// Restore hands the store values that another process held. They fill in for
// whatever has no value, now or when the node is opened. The node's value may be
// nil. The pods are those bound to the node, in list order, and podValues is keyed by UID.
func (s *Store) Restore(node *cluster.Node, nodeValue *Value, pods []*cluster.Pod, podValues map[string]*Value, now time.Time) {
	fillIn := func(previous *Snapshot) *Snapshot {
		next := *previous
		next.WasInTrouble = true
		if next.node.value.orNil() == nil {
			next.node.value = restored(nodeValue, now)
		}
		next.pods, next.entries = pods, make([]podEntry, len(pods))
		for i, pod := range pods {
			entry := *previous.entry(pod)
			if entry.value.orNil() == nil {
				entry.value = restored(podValues[pod.UID], now)
			}
			if entry.value.lacksContainerOf(pod) || slices.ContainsFunc(entry.value.Usage, func(u Usage) bool { return !isContainerName(u.Name) }) {
				entry.value = Value{}
			}
			next.entries[i] = entry
		}
		return &next
	}

	s.restoreWith(node, fillIn, now)
}

// RestoreExporterNote hands the store what another process had learnt of the node's exporter.
func (s *Store) RestoreExporterNote(node *cluster.Node, note ExporterNote, now time.Time) {
	s.restoreWith(node, func(previous *Snapshot) *Snapshot { return previous.withExporterNote(note) }, now)
}

// restoreWith changes the node's snapshot if the node is in trouble, or the one that it will be opened with.
func (s *Store) restoreWith(node *cluster.Node, fillIn func(*Snapshot) *Snapshot, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	slot := s.slots[node.Name]
	if slot == nil {
		waiting := s.restored[node.Name]
		if waiting == nil || !waiting.Node.SameBoot(node.UID, node.BootID) {
			waiting = &Snapshot{Node: node}
		}
		s.restored[node.Name] = fillIn(waiting)
	} else if current := slot.Load(); current.Node.SameBoot(node.UID, node.BootID) && !current.Condition(now).Normal() {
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
