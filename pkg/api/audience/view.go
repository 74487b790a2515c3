package audience

import (
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// NodeView returns how a node stands, and the snapshot that says so. That is nil when the node is not being scraped.
func NodeView(store *storage.Store, node *cluster.Node, now time.Time) (storage.View, *storage.Snapshot) {
	snapshot := store.Get(node.Name)
	// The scraper learns of a reboot a moment after the cluster does.
	if snapshot == nil || !snapshot.Node.SameBoot(node.UID, node.BootID) {
		return storage.View{State: holdfast.StateMissing}, nil
	}
	return snapshot.NodeView(now), snapshot
}

// PodView is NodeView for a pod. It asks only the node that the pod is bound to, whatever other nodes say under its name.
func PodView(store *storage.Store, pod *cluster.Pod, now time.Time) (storage.View, *storage.Snapshot) {
	snapshot := store.Get(pod.Node)
	if snapshot == nil {
		return storage.View{State: holdfast.StateMissing}, nil
	}
	return snapshot.PodView(pod, now), snapshot
}
