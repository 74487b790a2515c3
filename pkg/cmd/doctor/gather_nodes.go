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
		s[name] = &node{name: name, Diagnosis: holdfast.Diagnosis{State: holdfast.StateMissing}}
	}
	return s[name]
}

func (s nodeSet) sorted() []*node {
	return slices.SortedFunc(maps.Values(s), func(a, b *node) int { return strings.Compare(a.name, b.name) })
}

func (g *gatherer) metrics(resource, labels string) client.Query {
	return client.Query{Group: g.group.Group, Version: g.group.Version, Resource: resource, Labels: labels, As: client.Table}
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
		g.nodeMetricsErr = client.Each(ctx, g.client, g.metrics(client.Nodes, g.NodeSelector), func(metrics *metav1.PartialObjectMetadata, cells client.Cells) {
			nodes.named(metrics.Name).observeMetrics(metrics, cells)
		})
		g.readPodMetrics(ctx, "", "", nodes)
	}
	g.nodes = nodes.sorted()
	if g.server != serverHoldfast || g.nodeMetricsErr != nil {
		return
	}
	// Of the nodes whose exporter is not ready, the text shows the first few of each kind.
	shown := map[exporterKind]int{}
	g.diagnoseAll(ctx, filter(g.nodes, func(n *node) bool {
		shown[n.exporter]++
		isExample := n.exporter.state != "" && n.exporter.state != exporterReady && shown[n.exporter] <= maxListed
		return isExample || n.inTrouble() || n.condition(holdfast.ConditionType).Status == corev1.ConditionTrue
	}))
	if !g.viewLostSince().IsZero() && g.nodesErr == nil {
		// holdfast has not heard that these are deleted, and takes their silence for a fault. It is still a witness to that.
		g.witness.ClusterViewLostSince = g.viewLostSince()
		g.nodes = slices.DeleteFunc(g.nodes, func(n *node) bool { return !n.isRegistered })
	}
}

// readPodMetrics enters the selected pods of the Subject's namespace under their nodes. It adds the node of a stale pod only if all nodes are examined.
func (g *gatherer) readPodMetrics(ctx context.Context, labels, fields string, nodes nodeSet) {
	q := g.metrics(client.Pods, labels)
	q.Namespace, q.Fields = g.Namespace, fields
	g.podMetricsErr = client.Each(ctx, g.client, q, func(metrics *metav1.PartialObjectMetadata, cells client.Cells) {
		name, pod := cells.Text(holdfast.ColumnNode), holdfast.PodDiagnosis{Namespace: metrics.Namespace, Name: metrics.Name}
		pod.State, pod.Reason, pod.StaleSince = stateOf(metrics)
		if pod.State == holdfast.StateStale && (nodes[name] != nil || g.NodeSelector == "") {
			nodes.named(name).Pods = append(nodes.named(name).Pods, pod)
		}
		if n := nodes[name]; n != nil {
			n.servedPods = append(n.servedPods, podName{pod.Namespace, pod.Name})
		}
	})
}

// readNodesOf finds out how some running pods stand. Their metrics are enough to tell that, for a user who may read no diagnosis.
func (g *gatherer) readNodesOf(ctx context.Context, pods []*pod, labels, fields string) {
	if g.server != serverHoldfast || len(pods) == 0 {
		return
	}
	nodes := nodeSet{}
	for _, p := range pods {
		nodes.named(p.Spec.NodeName)
	}
	g.readPodMetrics(ctx, labels, fields, nodes)
	g.nodes = nodes.sorted()
	g.diagnoseAll(ctx, g.nodes)
	// A diagnosis says nothing of a pod that holdfast has not heard of.
	for _, p := range pods {
		if n := nodes[p.Spec.NodeName]; g.podMetricsErr == nil && !slices.Contains(n.servedPods, p.key()) && n.pod(p.key()).State == "" {
			n.Pods = append(n.Pods, holdfast.PodDiagnosis{Namespace: p.Namespace, Name: p.Name, State: holdfast.StateMissing})
		}
	}
	// A Node only adds whether it is Ready, so it need not be readable.
	forEach(ctx, filter(g.nodes, (*node).isAbnormal), func(n *node) { _ = g.readConditions(ctx, n) })
}

// stateOf reads the marks on a value. A time that cannot be read is zero, which means unknown.
func stateOf(metrics *metav1.PartialObjectMetadata) (holdfast.State, holdfast.Reason, time.Time) {
	if metrics.Annotations[holdfast.AnnotationStale] != "true" {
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
	n.hasProblem = cells.Text(holdfast.ColumnProblem) != ""
}

// readNode reads one node in full, whether or not it seems to be in trouble.
func (g *gatherer) readNode(ctx context.Context) {
	n := nodeSet{}.named(g.Node)
	g.nodes = []*node{n}
	if !isNodeName(g.Node) {
		return
	}
	g.nodesErr = g.readConditions(ctx, n)
	if g.server != serverHoldfast {
		return
	}
	if g.isBeside() {
		g.readPodMetrics(ctx, "", "spec.nodeName="+n.name, nodeSet{n.name: n})
	}
	g.diagnoseAll(ctx, g.nodes)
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
	q := g.metrics(client.Nodes, "")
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
