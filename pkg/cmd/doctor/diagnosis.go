package doctor

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// nodeReport is one node, as the lists show it and then as its diagnosis does.
type nodeReport struct {
	AffectedNode
	// registered is set if its Node was read. mark is that Node's KubeletStatsUnavailable, if it is True.
	registered bool
	mark       *corev1.NodeCondition
	// hasProblem can be set for a fresh node too.
	hasProblem bool
	// os is from the node's label. exporter is "Ready" or a cause, or empty if none is turned on.
	os, exporter string
	// exposedPods have a value, which the HPA does not get while the node's runtime hangs.
	exposedPods []podName

	diagnosis *holdfast.Diagnosis
	err       error // why there is no diagnosis, if one was asked for
}

func newNodeReport(name string) *nodeReport {
	return &nodeReport{AffectedNode: AffectedNode{Name: printable(name), State: holdfast.StateMissing}}
}

func (n *nodeReport) inTrouble() bool { return n.lacksFreshValue() || n.StalePods > 0 || n.hasProblem }

func (n *nodeReport) lacksFreshValue() bool { return n.State != holdfast.StateFresh && !n.isVirtual() }

// isVirtual reports whether the node has no value only because it is a virtual one.
func (n *nodeReport) isVirtual() bool { return n.diagnosis != nil && n.diagnosis.Virtual }

// isAbnormal reports whether a diagnosed node's kubelet fails to give stats as it should, whatever stands in for it.
func (n *nodeReport) isAbnormal() bool {
	return n.lacksFreshValue() || !n.DegradedSince.IsZero() || n.diagnosis.Cause.Info().Fault == holdfast.FaultRuntime
}

func isStale(object *metav1.PartialObjectMetadata) bool {
	return object.Annotations[holdfast.AnnotationStale] == "true"
}

// observeMetrics takes in the node's NodeMetrics, and the cells of its row.
func (n *nodeReport) observeMetrics(metrics *metav1.PartialObjectMetadata, cells client.Cells) {
	n.State, n.os, n.exporter = holdfast.StateFresh, metrics.Labels[corev1.LabelOSStable], cells.Text("Exporter")
	// The first release has no Problem column. There, only the other two show that a fresh node is not well.
	n.hasProblem = cells.Text("Problem") != "" ||
		metrics.Annotations[holdfast.AnnotationCPUUnreliable] == "true" || strings.EqualFold(cells.Text("Source"), source.Cadvisor.String())
	if isStale(metrics) {
		n.State = holdfast.StateStale
		n.Reason = printable(holdfast.Reason(metrics.Annotations[holdfast.AnnotationStaleReason]))
		n.StaleSince, _ = time.Parse(time.RFC3339, metrics.Annotations[holdfast.AnnotationStaleSince]) // zero means unknown
	}
}

func (e *examination) diagnoseAll(ctx context.Context, nodes []*nodeReport, wanted func(*nodeReport) bool) {
	var running errgroup.Group
	running.SetLimit(maxConcurrentRequests)
	for _, n := range nodes {
		if wanted(n) {
			running.Go(func() error {
				e.diagnose(ctx, n)
				return nil
			})
		}
	}
	_ = running.Wait() // none returns an error
}

// diagnose replaces what the lists showed, since the diagnosis is newer.
func (e *examination) diagnose(ctx context.Context, n *nodeReport) {
	q := e.metricsQuery("nodes")
	q.Name, q.Subresource = n.Name, "diagnosis"
	n.diagnosis, n.err = client.Get[holdfast.Diagnosis](ctx, e.client, q)
	if n.err != nil {
		return
	}
	d := n.diagnosis
	sanitize(reflect.ValueOf(d))
	n.hasProblem = d.Cause != "" || d.CPUUnreliable
	n.AffectedNode = AffectedNode{
		Name: n.Name, State: d.State, Reason: d.Reason, StaleSince: d.StaleSince, Address: d.Address, Detail: d.Detail,
		DegradedSince: d.DegradedSince, Source: d.Source, ConditionHeldBack: d.ConditionHeldBack,
	}
	for _, pod := range d.Pods {
		if pod.State != holdfast.StateMissing {
			n.StalePods++
		}
		if pod.State == holdfast.StateWithheld {
			n.WithheldPods++
		}
		if pod.LongMissing {
			n.MissingPods++
		}
	}
}

// checkClusterView finds out whether holdfast has lost its watch, which every diagnosis tells.
// If none of the nodes has one, it asks for that of any node that holdfast serves.
func (e *examination) checkClusterView(ctx context.Context, nodes []*nodeReport) {
	const subject = "holdfast's view of the cluster"
	if !slices.ContainsFunc(nodes, func(n *nodeReport) bool { return n.diagnosis != nil || n.err != nil && !isNotFound(n.err) }) {
		q := e.metricsQuery("nodes")
		q.As = client.Metadata
		served, err := client.Get[metav1.PartialObjectMetadataList](ctx, e.client, q)
		if err == nil && len(served.Items) > 0 {
			witness := newNodeReport(served.Items[0].Name)
			e.diagnose(ctx, witness)
			nodes, err = []*nodeReport{witness}, witness.err
		}
		if err != nil {
			e.unread(subject, err)
		}
	}
	// Replicas differ, so one that has lost its watch outweighs any that have not.
	at := slices.IndexFunc(nodes, func(n *nodeReport) bool { return n.diagnosis != nil && !n.diagnosis.ClusterViewLostSince.IsZero() })
	if at >= 0 {
		since := nodes[at].diagnosis.ClusterViewLostSince
		e.report.ClusterViewLostSince = since
		e.fail(subject, "out of date since "+since.UTC().Format(time.RFC3339)+", for "+span(since, e.report.Time)+", so newer pods and nodes have no metrics",
			holdfast.CauseViewOutOfDate.Info().Kubelet.Fix)
	}
}

func (e *examination) viewIsLost() bool { return !e.report.ClusterViewLostSince.IsZero() }

// isLeftOut reports whether holdfast knows nothing of a node, though its view of the cluster is current.
func (e *examination) isLeftOut(n *nodeReport) bool { return isNotFound(n.err) && !e.viewIsLost() }

// addProblem enters a node under its problem, if it has one.
func (e *examination) addProblem(n *nodeReport) {
	if !n.inTrouble() {
		return
	}
	var finding holdfast.Finding
	switch {
	case e.viewIsLost() && (isNotFound(n.err) || n.diagnosis != nil && n.diagnosis.Deleted):
		meaning := holdfast.CauseViewOutOfDate.Info().Kubelet
		finding = holdfast.Finding{Cause: holdfast.CauseViewOutOfDate, Explanation: meaning.Explanation, Fix: meaning.Fix, Detail: "holdfast has not heard of this node"}
	case n.err != nil:
		finding = holdfast.Finding{Cause: causeUndiagnosed, Explanation: "The node's diagnosis could not be read.", Fix: fixForRead(n.err), Detail: n.err.Error()}
	case n.diagnosis == nil:
		finding = holdfast.Finding{Cause: causeUndiagnosed, Explanation: "The server has no metrics for the node, and does not say why.", Fix: fixForOther}
	case n.diagnosis.Cause == "":
		finding = holdfast.Finding{Cause: causeUndiagnosed, Explanation: "holdfast names no cause.", Fix: "Ask again after one --metric-resolution."}
	default:
		finding = n.diagnosis.Finding
	}
	e.report.Problems = withNode(e.report.Problems, finding, n.AffectedNode)
}

// withNode adds a node to the problem that has its finding.
func withNode(problems []Problem, finding holdfast.Finding, node AffectedNode) []Problem {
	at := slices.IndexFunc(problems, func(known Problem) bool {
		return known.Cause == finding.Cause && known.Explanation == finding.Explanation && known.Fix == finding.Fix
	})
	if at < 0 {
		at, problems = len(problems), append(problems, Problem{Cause: finding.Cause, Explanation: finding.Explanation, Fix: finding.Fix})
	}
	node.Detail = finding.Detail
	problems[at].Nodes = append(problems[at].Nodes, node)
	return problems
}

func widestFirst(a, b Problem) int { return len(b.Nodes) - len(a.Nodes) }
