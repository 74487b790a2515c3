// Package cluster watches nodes and Running pods, and keeps a few hundred
// indexed bytes of each in place of the API object.
package cluster

import (
	"context"
	"iter"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
)

// Cluster is the current set of nodes and pods. It is safe for concurrent use.
type Cluster struct {
	nodes *index[*Node]
	pods  *index[*Pod]
}

// Query selects objects. Its zero value selects all.
type Query struct {
	Namespace, Name string
	// Node selects the pods bound to a node.
	Node   string
	Labels labels.Selector
	// After, if set, leaves out everything up to and including it in list order.
	After *Meta
}

// New returns a cluster that is empty until it is Run.
func New() *Cluster {
	return &Cluster{
		nodes: newIndex(func(*Node) string { return "" }),
		pods:  newIndex(func(pod *Pod) string { return pod.Node }),
	}
}

// Run keeps the cluster current until ctx ends. The client must be for core/v1.
func (c *Cluster) Run(ctx context.Context, client rest.Interface, nodeSelector string) {
	nodes := &feed[corev1.Node, *corev1.Node, *Node]{
		client: client, resource: "nodes", index: c.nodes, slim: SlimNode,
		selectors: metav1.ListOptions{LabelSelector: nodeSelector},
	}
	pods := &feed[corev1.Pod, *corev1.Pod, *Pod]{
		client: client, resource: "pods", index: c.pods, slim: SlimPod, fields: podFields,
		selectors: metav1.ListOptions{FieldSelector: "status.phase=Running"},
	}
	var running sync.WaitGroup
	running.Go(func() { nodes.run(ctx) })
	running.Go(func() { pods.run(ctx) })
	running.Wait()
}

// Load replaces the cluster's contents, for a cluster that is not Run.
func (c *Cluster) Load(nodes []*Node, pods []*Pod) {
	c.pods.replace(slices.Clone(pods))
	c.nodes.replace(slices.Clone(nodes))
}

// WaitForSync returns once both first lists are in, or with the error of ctx.
func (c *Cluster) WaitForSync(ctx context.Context) error {
	for _, synced := range []chan struct{}{c.nodes.synced, c.pods.synced} {
		select {
		case <-synced:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Node returns the named node, or nil.
func (c *Cluster) Node(name string) *Node {
	return c.nodes.get(&Meta{Name: name})
}

// Pod returns the named pod, or nil.
func (c *Cluster) Pod(namespace, name string) *Pod {
	return c.pods.get(&Meta{Namespace: namespace, Name: name})
}

// Nodes yields the nodes that match, in list order.
func (c *Cluster) Nodes(query Query) iter.Seq[*Node] { return c.nodes.search(query) }

// Pods yields the pods that match, in list order.
func (c *Cluster) Pods(query Query) iter.Seq[*Pod] { return c.pods.search(query) }

// PodCount returns how many pods match a query that selects by namespace and
// position alone. For any other it returns 0, since only a search can tell.
func (c *Cluster) PodCount(query Query) int { return c.pods.count(&query) }

// PodsOn returns the pods bound to a node, in list order.
func (c *Cluster) PodsOn(node string) []*Pod { return c.pods.on(node) }

// WatchNodes calls changed for every node now, and from then on for each one
// that is added or updated, or, with a nil node, deleted. Calls come one at a
// time, and must not block. There is room for one watcher.
func (c *Cluster) WatchNodes(changed func(name string, node *Node)) {
	c.nodes.watch(changed)
}
