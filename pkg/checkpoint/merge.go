package checkpoint

import (
	"cmp"
	"hash/maphash"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// adopt hands the store what is saved of the nodes that still exist, unless they are well here. It counts them.
// It is not only for the start: in a rollout, the old process goes on saving values that the new one never had.
func (c *Checkpoint) adopt(stored *state) (nodes int) {
	byName := map[string]storage.Saved{}
	for _, entry := range stored.Nodes {
		switch node := c.cluster.Node(entry.Name); {
		case node == nil || node.UID != entry.UID:
		case node.SameBoot(entry.UID, entry.BootID):
			byName[entry.Name] = entry.load()
		default: // a reboot ends the values, but the recovery is still to be reported
			byName[entry.Name] = storage.Saved{InTrouble: true}
		}
	}
	nodes = len(byName)
	for _, note := range stored.Exporters {
		if node := c.cluster.Node(note.Node); node != nil && node.SameBoot(note.UID, note.BootID) {
			saved := byName[note.Node]
			saved.Exporter = note.load()
			byName[note.Node] = saved
		}
	}

	for name, saved := range byName {
		node, snapshot, now := c.cluster.Node(name), c.health.Store.Get(name), time.Now()
		if node != nil && (snapshot == nil || !c.health.Assess(snapshot, now).Normal()) {
			c.health.Store.Restore(node, c.cluster.PodsOn(name), saved, now)
		}
	}
	return nodes
}

// capture returns what this process has of the nodes that are in trouble. At exit it has the notes
// of all exporters, since a kubelet may have just failed, or fail before the next process asks it.
func (c *Checkpoint) capture(exiting bool, now time.Time) *state {
	held := &state{Nodes: []savedNode{}}
	for _, snapshot := range c.health.Store.All() {
		node, a := snapshot.Node, c.health.Assess(snapshot, now)
		if note := snapshot.ExporterNote(); !note.Machine.Seen.IsZero() && (exiting || !a.Normal()) {
			held.Exporters = append(held.Exporters, saveExporter(node, note))
		}
		if a.Normal() {
			continue
		}
		entry := savedNode{Name: node.Name, UID: node.UID, BootID: node.BootID, Value: worthSaving(a.View)}
		for _, pod := range c.cluster.PodsOn(node.Name) {
			if value := worthSaving(snapshot.PodView(pod, now)); value != nil {
				entry.Pods = append(entry.Pods, savedPod{UID: pod.UID, Value: value})
			}
		}
		// A node with no values is saved too, so that the next process can report its recovery.
		if entry.Value != nil || len(entry.Pods) > 0 || a.Cause != holdfast.CauseStarting {
			held.Nodes = append(held.Nodes, entry)
		}
	}
	slices.SortFunc(held.Nodes, func(a, b savedNode) int { return strings.Compare(a.Name, b.Name) })
	slices.SortFunc(held.Exporters, func(a, b savedExporter) int { return strings.Compare(a.Node, b.Node) })
	return held
}

// worthSaving returns a whole value that the next process may not get by itself: a stale one, or an exporter's. Otherwise it returns nil.
func worthSaving(view storage.View) *savedValue {
	if view.Value == nil || view.Value.Partial || view.State == holdfast.StateFresh && view.Value.Exporter() == "" {
		return nil
	}
	return save(view.Value)
}

// values yields each value with its owner, which is a node's UID and boot ID, and for a pod its UID too.
func (s *state) values(yield func(owner [3]string, value *savedValue) bool) {
	for _, node := range s.Nodes {
		if node.Value != nil && !yield([3]string{node.UID, node.BootID}, node.Value) {
			return
		}
		for _, pod := range node.Pods {
			if !yield([3]string{node.UID, node.BootID, pod.UID}, pod.Value) {
				return
			}
		}
	}
}

// keepNewer replaces each value and note with the stored one, unless that is older. So replicas do not rewrite each other.
// Of two values with one timestamp, that with the longer window wins: figures that are taken back get one.
func (s *state) keepNewer(stored *state) {
	values := maps.Collect(stored.values)
	for owner, ours := range s.values {
		if theirs := values[owner]; theirs != nil && cmp.Or(theirs.Timestamp-ours.Timestamp, theirs.WindowMillis-ours.WindowMillis) >= 0 {
			*ours = *theirs
		}
	}
	notes := map[[2]string]savedExporter{}
	for _, theirs := range stored.Exporters {
		notes[[2]string{theirs.UID, theirs.BootID}] = theirs
	}
	for i, ours := range s.Exporters {
		if theirs := notes[[2]string{ours.UID, ours.BootID}]; theirs.Seen >= ours.Seen {
			s.Exporters[i] = theirs
		}
	}
}

// fingerprint changes when the set of nodes or of stale values does. It is 0 when there are none.
func (s *state) fingerprint(seed maphash.Seed, now time.Time) (sum uint64) {
	for _, node := range s.Nodes {
		sum += maphash.String(seed, node.UID)
	}
	for owner, value := range s.values {
		sum += maphash.Comparable(seed, owner)
		if value.StaleSince <= now.UnixMilli() { // a fresh one changes in every round, which is not worth a write
			sum += maphash.Comparable(seed, value.Timestamp)
		}
	}
	return sum
}
