package checkpoint

import (
	"hash/maphash"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// merge returns what should be stored: for each node that is in trouble here,
// the newer of our value and the stored one, and likewise for its pods.
func (c *Checkpoint) merge(stored *state, now time.Time) *state {
	byName := map[string]savedNode{}
	for _, node := range stored.Nodes {
		byName[node.Name] = node
	}

	merged := &state{Nodes: []savedNode{}}
	for _, snapshot := range c.store.All() {
		view, node, condition := snapshot.NodeView(now), snapshot.Node, snapshot.Condition(now)
		if condition.Normal() {
			continue
		}
		theirs := byName[node.Name]
		if !node.SameBoot(theirs.UID, theirs.BootID) {
			theirs = savedNode{}
		}
		theirPods := theirs.podValues()

		entry := savedNode{Name: node.Name, UID: node.UID, BootID: node.BootID, Value: c.newest(view, theirs.Value, now)}
		for _, pod := range c.cluster.PodsOn(node.Name) {
			if value := c.newest(snapshot.PodView(pod, now), theirPods[pod.UID], now); value != nil {
				entry.Pods = append(entry.Pods, savedPod{UID: pod.UID, Value: value})
			}
		}
		// A node with no values is saved too, so that the next process can report its recovery.
		if entry.Value != nil || len(entry.Pods) > 0 || condition.Cause != holdfast.CauseStarting {
			merged.Nodes = append(merged.Nodes, entry)
		}
	}
	slices.SortFunc(merged.Nodes, func(a, b savedNode) int { return strings.Compare(a.Name, b.Name) })
	return merged
}

func (n *savedNode) podValues() map[string]*savedValue {
	values := make(map[string]*savedValue, len(n.Pods))
	for _, pod := range n.Pods {
		values[pod.UID] = pod.Value
	}
	return values
}

// newest returns the value to store for one node or pod, or nil. A tie goes to
// the stored one, so that replicas do not rewrite each other.
func (c *Checkpoint) newest(ours storage.View, theirs *savedValue, now time.Time) *savedValue {
	if ours.State == holdfast.StateFresh && !standsIn(ours) {
		return nil
	}
	if theirs != nil && now.Sub(time.UnixMilli(theirs.StaleSince)) >= c.store.Policy().StaleHold {
		theirs = nil
	}
	if (held(ours) || standsIn(ours)) && (theirs == nil || ours.Value.Timestamp.UnixMilli() > theirs.Timestamp) {
		return save(ours.Value)
	}
	return theirs
}

// held reports whether a view is of a last good value, which a part of a pod is not.
func held(view storage.View) bool {
	return view.Value != nil && view.State != holdfast.StateFresh && !view.Value.Partial
}

// standsIn reports whether a view is fresh from an exporter. Such a value is saved too, since the next process may not get one.
func standsIn(view storage.View) bool {
	return view.State == holdfast.StateFresh && view.Value.Exporter() != ""
}

// fingerprint changes when the set of values that we hold, or of nodes in trouble, does. It is 0 when there are none.
func (c *Checkpoint) fingerprint(now time.Time) (sum uint64) {
	type identity struct {
		uid       string
		timestamp int64
	}
	add := func(uid string, view storage.View) {
		if held(view) {
			sum += maphash.Comparable(c.seed, identity{uid, view.Value.Timestamp.UnixMilli()})
		} else if standsIn(view) {
			sum += maphash.Comparable(c.seed, identity{uid, -1}) // it changes in every round, which is not worth a write
		}
	}
	for _, snapshot := range c.store.All() {
		if condition := snapshot.Condition(now); !condition.Normal() {
			view := snapshot.NodeView(now)
			add(snapshot.Node.UID, view)
			if !held(view) && condition.Cause != holdfast.CauseStarting {
				sum += maphash.Comparable(c.seed, identity{uid: snapshot.Node.UID})
			}
			for _, pod := range c.cluster.PodsOn(snapshot.Node.Name) {
				add(pod.UID, snapshot.PodView(pod, now))
			}
		}
	}
	return sum
}
