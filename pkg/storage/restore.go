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
// is stale until an answer confirms it, even if the saver's clock ran ahead.
func restored(saved *Value, now time.Time) *Value {
	if saved == nil {
		return nil
	}
	value := *saved
	rebase := func(t time.Time) time.Time { return now.Add(-max(now.Sub(t), 0)) }
	value.FirstSeen, value.StaleAt, value.confirmed = rebase(saved.FirstSeen), rebase(saved.StaleAt), time.Time{}
	return &value
}
