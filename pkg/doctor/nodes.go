package doctor

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

const maxConcurrentDiagnoses = 16

// patient is one node, as the lists show it and then as its diagnosis does.
type patient struct {
	AffectedNode
	// suspect marks a node that is fresh, but not in good order.
	suspect bool
	// os is from the node's label. exporter is "Ready" or a cause, or empty if none is turned on.
	os, exporter string
	// served are the node's pods that have a value. They are known only beside another server.
	served []podName

	diagnosis *sample.Diagnosis
	err       *readError // why there is no diagnosis, if one was asked for
}

func (p *patient) ill() bool {
	return p.State != sample.StateFresh && !p.virtual() || p.StalePods > 0 || p.suspect
}

// virtual reports whether the node has no value only because it is a virtual one.
func (p *patient) virtual() bool { return p.diagnosis != nil && p.diagnosis.Virtual }

func (e *examination) checkNodes(ctx context.Context, selector string, server server) {
	patients, ok := e.survey(ctx, selector)
	if !ok {
		return
	}
	if server == serverHoldfast {
		e.diagnoseIll(ctx, patients)
	}

	counts := &NodeCounts{}
	e.report.Nodes = counts
	for _, p := range patients {
		switch {
		case p.diagnosis != nil && p.diagnosis.Deleted:
			continue
		case p.State == sample.StateMissing && p.err != nil && p.err.status() == http.StatusNotFound:
			counts.Excluded++
			continue
		case p.virtual():
			counts.Virtual++
		case p.State == sample.StateMissing:
			counts.Missing++
		case p.State == sample.StateFresh:
			counts.Fresh++
		default:
			counts.Stale++
		}
		e.file(p)
	}
	slices.SortStableFunc(e.report.Problems, widestFirst)
	e.checkImpact(ctx, patients)
	e.checkExporters(ctx, patients)
}

func widestFirst(a, b Problem) int { return len(b.Nodes) - len(a.Nodes) }

// survey returns every node that the selector picks, sorted by name. It fails only if node metrics cannot be listed.
func (e *examination) survey(ctx context.Context, selector string) ([]*patient, bool) {
	byName := map[string]*patient{}
	patientNamed := func(name string) *patient {
		if byName[name] == nil {
			byName[name] = &patient{AffectedNode: AffectedNode{Name: sample.Printable(name), State: sample.StateMissing}}
		}
		return byName[name]
	}

	// Nodes come first, so that one which joins meanwhile is not taken for missing.
	nodes := query{version: "v1", resource: "nodes", accept: acceptMetadata, selector: selector}
	if err := e.client.list(ctx, nodes, func(node *metav1.ObjectMeta, _ func(string) string) { patientNamed(node.Name) }); err != nil {
		e.unread("Nodes", err)
	}

	metrics := e.metricsQuery("nodes")
	metrics.accept, metrics.selector = acceptTable, selector
	if err := e.client.list(ctx, metrics, func(node *metav1.ObjectMeta, cell func(string) string) {
		patientNamed(node.Name).observe(node, cell)
	}); err != nil {
		e.unanswered("Node metrics", err)
		return nil, false
	}

	var unplaced int
	metrics.resource, metrics.selector = "pods", ""
	if err := e.client.list(ctx, metrics, func(pod *metav1.ObjectMeta, cell func(string) string) {
		node := cell("Node")
		if p := byName[node]; p != nil && e.isBeside() {
			p.served = append(p.served, podName{pod.Namespace, pod.Name})
		}
		switch {
		case !isStale(pod), selector != "" && byName[node] == nil:
		case node == "":
			unplaced++
		default:
			patientNamed(node).StalePods++
		}
	}); err != nil {
		e.unanswered("Pod metrics", err)
	}
	if unplaced > 0 {
		e.fail("Pod metrics", fmt.Sprintf("%d stale, on nodes that the server did not name", unplaced), "Run: kubectl get podmetrics -A")
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *patient) int { return strings.Compare(a.Name, b.Name) }), true
}

func isStale(object *metav1.ObjectMeta) bool {
	return object.Annotations[sample.AnnotationStale] == "true"
}

// observe takes in the node's NodeMetrics, and the cells of its row.
func (p *patient) observe(metrics *metav1.ObjectMeta, cell func(column string) string) {
	p.State, p.os, p.exporter = sample.StateFresh, metrics.Labels[corev1.LabelOSStable], cell("Exporter")
	// The first release has no Problem column. There, only these two show that a fresh node is not well.
	p.suspect = metrics.Annotations[sample.AnnotationCPUUnreliable] == "true" || strings.EqualFold(cell("Source"), sample.Cadvisor.String())
	p.suspect = p.suspect || cell("Problem") != ""
	if isStale(metrics) {
		p.State = sample.StateStale
		p.Reason = printable(sample.Reason(metrics.Annotations[sample.AnnotationStaleReason]))
		p.StaleSince, _ = time.Parse(time.RFC3339, metrics.Annotations[sample.AnnotationStaleSince]) // zero means unknown
	}
}

func (e *examination) diagnoseIll(ctx context.Context, patients []*patient) {
	var running sync.WaitGroup
	slots := make(chan struct{}, maxConcurrentDiagnoses)
	for _, p := range patients {
		if p.ill() {
			slots <- struct{}{}
			running.Go(func() {
				e.diagnose(ctx, p)
				<-slots
			})
		}
	}
	running.Wait()
}

// diagnose replaces what the lists showed, since the diagnosis is newer.
func (e *examination) diagnose(ctx context.Context, p *patient) {
	q := e.metricsQuery("nodes")
	q.name, q.subresource = p.Name, "diagnosis"
	if p.diagnosis, p.err = get[sample.Diagnosis](ctx, e.client, q); p.err != nil {
		return
	}
	d := p.diagnosis
	sanitize(d)
	p.suspect = d.Cause != "" || d.CPUUnreliable
	p.AffectedNode = AffectedNode{Name: p.Name, State: d.State, Reason: d.Reason, StaleSince: d.StaleSince, Address: d.Address, Detail: d.Detail}
	p.DegradedSince, p.Source = d.DegradedSince, d.Source
	for _, pod := range d.Pods {
		if pod.State != sample.StateMissing {
			p.StalePods++
		}
		if pod.State == sample.StateWithheld {
			p.WithheldPods++
		}
		if pod.LongMissing {
			p.MissingPods++
		}
	}
}

// file enters an ill node under its problem.
func (e *examination) file(p *patient) {
	if !p.ill() {
		return
	}
	finding, node := p.finding(), p.AffectedNode
	node.Detail = finding.Detail
	e.report.Problems = withNode(e.report.Problems, finding, node)
}

// withNode adds a node to the problem that has its finding.
func withNode(problems []Problem, finding sample.Finding, node AffectedNode) []Problem {
	at := slices.IndexFunc(problems, func(known Problem) bool {
		return known.Cause == finding.Cause && known.Explanation == finding.Explanation && known.Fix == finding.Fix
	})
	if at < 0 {
		at, problems = len(problems), append(problems, Problem{Cause: finding.Cause, Explanation: finding.Explanation, Fix: finding.Fix})
	}
	problems[at].Nodes = append(problems[at].Nodes, node)
	return problems
}

func (p *patient) finding() sample.Finding {
	switch {
	case p.err != nil:
		return sample.Finding{Cause: causeUndiagnosed, Explanation: "The node's diagnosis could not be read.", Fix: p.err.fix(), Detail: p.err.detail()}
	case p.diagnosis == nil:
		return sample.Finding{Cause: causeUndiagnosed, Explanation: "The server has no metrics for the node, and does not say why.", Fix: fixForOther}
	case p.diagnosis.Cause == "":
		return sample.Finding{Cause: causeUndiagnosed, Explanation: "holdfast names no cause.", Fix: "Ask again after one --metric-resolution."}
	default:
		return p.diagnosis.Finding
	}
}

// checkNode examines one node in full, whether or not it looks ill.
func (e *examination) checkNode(ctx context.Context, name string) {
	p := &patient{AffectedNode: AffectedNode{Name: sample.Printable(name)}}
	subject := "Node " + p.Name
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		e.cannotTell(subject, "not a node's name", "Take the name from: kubectl get nodes")
		return
	}
	e.diagnose(ctx, p)
	switch {
	case p.err == nil:
		e.report.Diagnosis = p.diagnosis
		e.file(p)
		e.checkReady(ctx, name)
		e.findServed(ctx, p)
		e.checkImpact(ctx, []*patient{p})
		e.hintAtExporter(p.diagnosis)
	case p.err.status() == http.StatusNotFound:
		e.cannotTell(subject, "unknown to holdfast", "Check the name, and whether holdfast's --node-selector leaves the node out.")
	default:
		e.unanswered(subject, p.err)
	}
}

// findServed is for one node what survey does for all: it finds the pods that only holdfast still has values for.
func (e *examination) findServed(ctx context.Context, p *patient) {
	if !e.losesAllPods(p) {
		return
	}
	pods := e.metricsQuery("pods")
	pods.accept, pods.fields = acceptTable, "spec.nodeName="+p.Name
	if err := e.client.list(ctx, pods, func(pod *metav1.ObjectMeta, _ func(string) string) {
		p.served = append(p.served, podName{pod.Namespace, pod.Name})
	}); err != nil {
		e.unanswered("Pod metrics", err)
	}
}

// checkReady shows what Kubernetes itself makes of the node. A wedged one often stays Ready.
func (e *examination) checkReady(ctx context.Context, name string) {
	node, err := get[corev1.Node](ctx, e.client, query{version: "v1", resource: "nodes", name: name})
	if err != nil {
		e.skipped("the Node's conditions", err)
		return
	}
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady || c.Type == sample.ConditionType {
			e.report.NodeConditions = append(e.report.NodeConditions, NodeCondition{
				Type: string(c.Type), Status: printable(string(c.Status)), Reason: printable(c.Reason), Since: c.LastTransitionTime.Time,
			})
		}
	}
}
