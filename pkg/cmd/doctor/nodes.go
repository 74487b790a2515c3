package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
)

// checkNodes examines every node that the selector picks.
func (e *examination) checkNodes(ctx context.Context) {
	// Nodes come first, so that one which joins meanwhile is not taken for missing.
	byName := map[string]*nodeReport{}
	listErr := client.EachPage(ctx, e.client, client.Query{Version: "v1", Resource: "nodes", Labels: e.NodeSelector, As: client.Protobuf}, func(page *corev1.NodeList) {
		for i := range page.Items {
			n := newNodeReport(page.Items[i].Name)
			n.observeNode(&page.Items[i])
			byName[page.Items[i].Name] = n
		}
	})
	if listErr != nil {
		e.unread("Nodes", listErr)
	}
	hasMetrics := e.server != serverDown && e.listMetrics(ctx, byName)
	nodes := slices.SortedFunc(maps.Values(byName), func(a, b *nodeReport) int { return strings.Compare(a.Name, b.Name) })
	if hasMetrics && e.server == serverHoldfast {
		e.diagnoseAll(ctx, nodes, func(n *nodeReport) bool { return n.inTrouble() || n.mark != nil })
		e.checkClusterView(ctx, nodes)
	}
	if e.viewIsLost() && listErr == nil {
		// holdfast has not heard that these are deleted, and takes their silence for a fault.
		nodes = slices.DeleteFunc(nodes, func(n *nodeReport) bool { return !n.registered })
	}
	for _, n := range nodes {
		e.checkMark(n)
	}
	if hasMetrics {
		e.countNodes(nodes)
		e.checkWorkloads(ctx, nodes)
		e.checkExporters(ctx, nodes)
	}
}

// listMetrics adds what the lists of metrics show. It reports whether node metrics could be listed.
func (e *examination) listMetrics(ctx context.Context, byName map[string]*nodeReport) bool {
	named := func(name string) *nodeReport {
		if byName[name] == nil {
			byName[name] = newNodeReport(name)
		}
		return byName[name]
	}
	q := e.metricsQuery("nodes")
	q.As, q.Labels = client.Table, e.NodeSelector
	err := client.Each(ctx, e.client, q, func(node *metav1.PartialObjectMetadata, cells client.Cells) {
		named(node.Name).observeMetrics(node, cells)
	})
	if err != nil {
		e.unanswered("Node metrics", err)
		return false
	}

	var unplaced int
	q.Resource, q.Labels = "pods", ""
	err = client.Each(ctx, e.client, q, func(pod *metav1.PartialObjectMetadata, cells client.Cells) {
		node := cells.Text("Node")
		if n := byName[node]; n != nil && e.lacksStandIn(n) {
			n.exposedPods = append(n.exposedPods, podName{pod.Namespace, pod.Name})
		}
		switch {
		case !isStale(pod), e.NodeSelector != "" && byName[node] == nil:
		case node == "":
			unplaced++
		default:
			named(node).StalePods++
		}
	})
	if err != nil {
		e.unanswered("Pod metrics", err)
	}
	if unplaced > 0 {
		e.fail("Pod metrics", fmt.Sprintf("%d stale, on nodes that the server did not name", unplaced), "Run: kubectl get podmetrics -A")
	}
	return true
}

// countNodes counts the nodes, and enters those in trouble under their problems.
func (e *examination) countNodes(nodes []*nodeReport) {
	counts := &NodeCounts{}
	e.report.Nodes = counts
	for _, n := range nodes {
		switch {
		case n.diagnosis != nil && n.diagnosis.Deleted && !e.viewIsLost():
			continue
		case n.State == holdfast.StateMissing && e.isLeftOut(n):
			counts.Excluded++
			continue
		case n.isVirtual():
			counts.Virtual++
		case n.State == holdfast.StateMissing:
			counts.Missing++
		case n.State == holdfast.StateFresh:
			counts.Fresh++
		default:
			counts.Stale++
		}
		e.addProblem(n)
	}
	slices.SortStableFunc(e.report.Problems, widestFirst)
	if *counts == (NodeCounts{Excluded: counts.Excluded}) {
		e.cannotTell("Nodes", "none was examined", "Check doctor's --selector and holdfast's --node-selector against: kubectl get nodes --show-labels")
	}
}

// checkNode examines one node in full, whether or not it seems to be in trouble.
func (e *examination) checkNode(ctx context.Context) {
	n := newNodeReport(e.Node)
	subject := "Node " + n.Name
	if len(validation.IsDNS1123Subdomain(e.Node)) > 0 {
		e.cannotTell(subject, "not a node's name", "Take the name from: kubectl get nodes")
		return
	}
	if e.server == serverHoldfast {
		e.diagnose(ctx, n)
		e.checkClusterView(ctx, []*nodeReport{n})
	}
	e.readConditions(ctx, n)
	e.checkMark(n)
	switch {
	case n.diagnosis != nil:
		e.report.Diagnosis = n.diagnosis
		e.addProblem(n)
		e.listExposedPods(ctx, n)
		e.checkWorkloads(ctx, []*nodeReport{n})
		e.hintAtExporter(n.diagnosis)
	case e.isLeftOut(n):
		e.cannotTell(subject, "unknown to holdfast", "Check the name, and whether holdfast's --node-selector leaves the node out.")
	case isNotFound(n.err):
		e.cannotTell(subject, "not in holdfast's view of the cluster", "")
	case n.err != nil:
		e.unanswered(subject, n.err)
	}
}

// listExposedPods finds the pods of one node that only holdfast still has values for.
func (e *examination) listExposedPods(ctx context.Context, n *nodeReport) {
	if !e.losesAllPods(n) {
		return
	}
	q := e.metricsQuery("pods")
	q.As, q.Fields = client.Table, "spec.nodeName="+n.Name
	err := client.Each(ctx, e.client, q, func(pod *metav1.PartialObjectMetadata, _ client.Cells) {
		n.exposedPods = append(n.exposedPods, podName{pod.Namespace, pod.Name})
	})
	if err != nil {
		e.unanswered("Pod metrics", err)
	}
}
