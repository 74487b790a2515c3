package doctor

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
)

// nodeSet collects nodes by name.
type nodeSet map[string]*node

func (s nodeSet) named(name string) *node {
	if s[name] == nil {
		s[name] = newNode(name)
	}
	return s[name]
}

func (s nodeSet) sorted() []*node {
	return slices.SortedFunc(maps.Values(s), func(a, b *node) int { return strings.Compare(a.name, b.name) })
}

func (g *gatherer) metrics(resource string) client.Query {
	return client.Query{Group: g.group.Group, Version: g.group.Version, Resource: resource, As: client.Table}
}

// readNodes reads every node that the selector picks, and the diagnosis of those that are not in good order.
func (g *gatherer) readNodes(ctx context.Context) {
	// Nodes come first, so that one which joins meanwhile is not taken for missing.
	nodes := nodeSet{}
	g.nodesErr = client.EachPage(ctx, g.client, client.Query{Version: "v1", Resource: "nodes", Labels: g.NodeSelector, As: client.Protobuf}, func(page *corev1.NodeList) {
		for i := range page.Items {
			nodes.named(page.Items[i].Name).observeNode(&page.Items[i])
		}
	})
	if g.server != serverDown {
		q := g.metrics("nodes")
		q.Labels = g.NodeSelector
		g.nodeMetricsErr = client.Each(ctx, g.client, q, func(metrics *metav1.PartialObjectMetadata, cells client.Cells) {
			nodes.named(metrics.Name).observeMetrics(metrics, cells)
		})
	}
	if g.hasNodeMetrics() {
		g.readPodMetrics(ctx, g.metrics("pods"), nodes)
	}
	g.nodes = nodes.sorted()
	if g.server != serverHoldfast || g.nodeMetricsErr != nil {
		return
	}
	// Of the nodes whose exporter is not ready, the text shows the first few of each kind.
	shown := map[exporterKind]int{}
	g.diagnoseAll(ctx, slices.DeleteFunc(slices.Clone(g.nodes), func(n *node) bool {
		shown[n.exporter]++
		isExample := n.exporter.state != "" && n.exporter.state != exporterReady && shown[n.exporter] <= maxListed
		return !isExample && !n.inTrouble() && n.conditionThatIs(holdfast.ConditionType, corev1.ConditionTrue) == nil
	}))
	if !g.viewLostSince().IsZero() && g.nodesErr == nil {
		// holdfast has not heard that these are deleted, and takes their silence for a fault. It is still a witness to that.
		g.witness.ClusterViewLostSince = g.viewLostSince()
		g.nodes = slices.DeleteFunc(g.nodes, func(n *node) bool { return !n.isRegistered })
	}
}

func (f *facts) hasNodeMetrics() bool { return f.server != serverDown && f.nodeMetricsErr == nil }

// readPodMetrics enters the pods of a list under their nodes. It adds the node of a stale pod only if all nodes are examined.
func (g *gatherer) readPodMetrics(ctx context.Context, q client.Query, nodes nodeSet) {
	g.podMetricsErr = client.Each(ctx, g.client, q, func(metrics *metav1.PartialObjectMetadata, cells client.Cells) {
		name := cells.Text(holdfast.ColumnNode)
		if n := nodes[name]; n != nil && (g.isBeside() || n.exporter.os == string(corev1.Windows) && n.exporter.state != exporterReady) {
			n.servedPods = append(n.servedPods, podName{metrics.Namespace, metrics.Name})
		}
		switch {
		case !isStale(metrics), g.NodeSelector != "" && nodes[name] == nil:
		case name == "":
			g.unplaced++
		default:
			pod := holdfast.PodDiagnosis{Namespace: metrics.Namespace, Name: metrics.Name}
			pod.State, pod.Reason, pod.StaleSince = stateOf(metrics)
			nodes.named(name).Pods = append(nodes.named(name).Pods, pod)
		}
	})
}

// stateOf reads the marks on a value. A time that cannot be read is zero, which means unknown.
func stateOf(metrics *metav1.PartialObjectMetadata) (holdfast.State, holdfast.Reason, time.Time) {
	if !isStale(metrics) {
		return holdfast.StateFresh, "", time.Time{}
	}
	since, _ := time.Parse(time.RFC3339, metrics.Annotations[holdfast.AnnotationStaleSince])
	return holdfast.StateStale, holdfast.Reason(metrics.Annotations[holdfast.AnnotationStaleReason]), since
}

func (n *node) observeNode(object *corev1.Node) {
	n.isRegistered, n.conditions = true, object.Status.Conditions
}

// observeMetrics takes in the node's NodeMetrics, and the cells of its row.
func (n *node) observeMetrics(metrics *metav1.PartialObjectMetadata, cells client.Cells) {
	n.State, n.Reason, n.StaleSince = stateOf(metrics)
	n.exporter = exporterKind{metrics.Labels[corev1.LabelOSStable], cells.Text(holdfast.ColumnExporter)}
	// The first release has no Problem column. There, only the other two show that a fresh node is not well.
	n.hasProblem = cells.Text(holdfast.ColumnProblem) != "" ||
		metrics.Annotations[holdfast.AnnotationCPUUnreliable] == "true" || strings.EqualFold(cells.Text(holdfast.ColumnSource), "cadvisor")
}

// readNode reads one node in full, whether or not it seems to be in trouble.
func (g *gatherer) readNode(ctx context.Context) {
	n := newNode(g.Node)
	g.nodes = []*node{n}
	if !isNodeName(g.Node) {
		return
	}
	g.nodesErr = g.readConditions(ctx, n)
	if g.isBeside() && g.server == serverHoldfast {
		q := g.metrics("pods")
		q.Fields = "spec.nodeName=" + n.name
		g.readPodMetrics(ctx, q, nodeSet{n.name: n})
	}
	if g.server == serverHoldfast {
		g.diagnoseAll(ctx, g.nodes)
	}
}

func (g *gatherer) readConditions(ctx context.Context, n *node) error {
	object, err := client.Get[corev1.Node](ctx, g.client, client.Query{Version: "v1", Resource: "nodes", Name: n.name})
	if err == nil {
		n.observeNode(object)
	}
	return err
}

// diagnoseAll sees to it that there is a diagnosis, since every one tells how holdfast itself stands.
// If holdfast knows none of the nodes, it asks for that of any node that holdfast serves.
func (g *gatherer) diagnoseAll(ctx context.Context, nodes []*node) {
	forEach(ctx, nodes, func(n *node) { g.diagnose(ctx, n) })
	if slices.ContainsFunc(nodes, func(n *node) bool { return !isNotFound(n.err) }) {
		return
	}
	q := g.metrics("nodes")
	q.As = client.Metadata
	served, err := client.Get[metav1.PartialObjectMetadataList](ctx, g.client, q)
	if g.witness.err = err; err == nil && len(served.Items) > 0 {
		g.witness.name = served.Items[0].Name
		g.diagnose(ctx, &g.witness)
	}
}

// diagnose replaces what the lists showed, since the diagnosis is newer.
func (g *gatherer) diagnose(ctx context.Context, n *node) {
	q := client.Query{Group: g.group.Group, Version: g.group.Version, Resource: "nodes", Name: n.name, Subresource: "diagnosis"}
	d, err := client.Get[holdfast.Diagnosis](ctx, g.client, q)
	if n.err = err; err == nil {
		n.Diagnosis, n.isDiagnosed, n.hasProblem = *d, true, d.Cause != "" || d.CPUUnreliable
	}
}
