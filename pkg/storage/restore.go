package storage

import (
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// Restore hands the store values that an earlier process held, for when the
// node is opened. The node's value may be nil. The pods are those bound to the
// node, in list order, and podValues is keyed by their UIDs.
func (s *Store) Restore(node *sample.Node, nodeValue *Value, pods []*sample.Pod, podValues map[string]*Value, now time.Time) {
	snapshot := &Snapshot{Node: node, node: nodeEntry{value: restored(nodeValue, now)}}
	for _, pod := range pods {
		if value := podValues[pod.UID]; value != nil {
			snapshot.pods = append(snapshot.pods, podEntry{pod: pod, value: restored(value, now)})
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.restored[node.Name] = snapshot
}

// restored moves a saved value onto our monotonic clock, keeping its age. It
// is stale whatever the saver's clock said, and stays so until its sample moves.
func restored(saved *Value, now time.Time) *Value {
	if saved == nil {
		return nil
	}
	value := *saved
	value.StaleAt = now.Add(-max(now.Sub(saved.StaleAt), 0))
	value.confirmed, value.frozenAt = time.Time{}, value.StaleAt
	return &value
}
