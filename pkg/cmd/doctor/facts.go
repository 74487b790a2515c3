package doctor

import (
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
)

// facts is all that one run has read. A read that failed is a fact too, and one that was not needed is zero.
// Its text is as others wrote it, and not yet safe to print.
type facts struct {
	Subject
	now time.Time

	// group is the one through which holdfast is asked, and server is what answers there.
	group   schema.GroupVersion
	server  server
	apis    map[schema.GroupVersion]*api
	service service
	custom  customMetrics

	// nodes are in the order of their names. witness is any other, if none of them has a diagnosis.
	nodes   []*node
	witness node
	// nodesErr is from reading Nodes.
	nodesErr, nodeMetricsErr, podMetricsErr error
	// unplaced counts stale pods whose node the server did not name.
	unplaced int

	// subjectErr is from reading the pod or the autoscaler that the Subject names.
	subjectErr error
	// pods are the Subject's, or else those that run in the namespaces that the nodes' trouble reaches.
	pods        []*pod
	autoscalers []*autoscaler
	// workloadErrs has one failure for each resource, so that a missing permission is named once.
	workloadErrs map[string]error
}

// server is what answers at a metrics API's address.
type server int

const (
	serverUnknown server = iota // kube-apiserver itself does not answer
	serverDown
	serverHoldfast
	serverOther
)

// isBeside reports whether the HPA's CPU and memory come from another server.
func (f *facts) isBeside() bool { return f.group != holdfast.Standard }

// viewLostSince is zero while holdfast's view of the cluster is current.
func (f *facts) viewLostSince() time.Time {
	return f.anyDiagnosis(func(n *node) bool { return !n.ClusterViewLostSince.IsZero() }).ClusterViewLostSince
}

// anyDiagnosis returns an empty one if none says so. Replicas differ, so one that does outweighs those that do not.
func (f *facts) anyDiagnosis(says func(*node) bool) *node {
	if at := slices.IndexFunc(f.nodes, says); at >= 0 {
		return f.nodes[at]
	}
	return &f.witness
}

type node struct {
	name string
	// Diagnosis has only what the lists of metrics show, unless isDiagnosed. err is why that failed.
	holdfast.Diagnosis
	isDiagnosed bool
	err         error
	// hasProblem can be set for a fresh node too.
	hasProblem bool
	exporter   exporterKind
	// servedPods are all that holdfast has a value for. They are kept only where a wedge would take them from the HPA.
	servedPods []podName
	// isRegistered is set if its Node was read, whose conditions these are.
	isRegistered bool
	conditions   []corev1.NodeCondition
}

// exporterKind is a node's operating system, and its exporter's state: exporterReady, a cause, or empty if none is turned on.
type exporterKind struct{ os, state string }

const exporterReady = "Ready"

func newNode(name string) *node {
	return &node{name: name, Diagnosis: holdfast.Diagnosis{State: holdfast.StateMissing}}
}

func (n *node) inTrouble() bool {
	return n.lacksFreshValue() || n.hasProblem || slices.ContainsFunc(n.Pods, func(pod holdfast.PodDiagnosis) bool { return pod.State != holdfast.StateMissing })
}

func (n *node) lacksFreshValue() bool { return n.State != holdfast.StateFresh && !n.Virtual }

// isAbnormal reports whether a diagnosed node's kubelet fails to give stats as it should, whatever stands in for it.
func (n *node) isAbnormal() bool {
	return n.isDiagnosed && (n.lacksFreshValue() || !n.DegradedSince.IsZero() || n.Cause.Info().Fault == holdfast.FaultRuntime)
}

// conditionThatIs returns nil unless the Node has the condition with one of these statuses.
func (n *node) conditionThatIs(kind corev1.NodeConditionType, statuses ...corev1.ConditionStatus) *corev1.NodeCondition {
	for _, c := range n.conditions {
		if c.Type == kind && slices.Contains(statuses, c.Status) {
			return &c
		}
	}
	return nil
}

type podName struct{ namespace, name string }

// pod has only metadata, unless it is the Subject's.
type pod struct {
	corev1.Pod
	// workload is its Deployment or the like, or the pod itself if it has no owner.
	workload client.Owner
}

func (p *pod) key() podName { return podName{p.Namespace, p.Name} }

// isRunning leaves out a pod that is being deleted, as the HPA does.
func (p *pod) isRunning() bool {
	return p.DeletionTimestamp == nil && p.Status.Phase == corev1.PodRunning
}

// harm is what a node's trouble does to one pod, as an autoscaler sees it.
type harm uint8

const (
	unharmed harm = iota
	exposed       // the autoscaler gets a fresh value, and would lose it in a wedge
	held          // its last value is still held for controllers
	lost          // they get no value that was measured
)

// harmIn is for a pod that is not fresh.
func (f *facts) harmIn(state holdfast.State) harm {
	if state == holdfast.StateStale && !f.isBeside() {
		return held
	}
	return lost
}

// losesAllPods reports whether the node's kubelet gives nothing, while autoscalers use a server that holds nothing.
func (f *facts) losesAllPods(n *node) bool {
	return f.isBeside() && n.isAbnormal() && !f.sparesAutoscalers(n)
}

// sparesAutoscalers reports whether autoscalers use another server, which need not share the node's fault.
func (f *facts) sparesAutoscalers(n *node) bool {
	holdfastsOwn := []holdfast.Fault{holdfast.FaultTrust, holdfast.FaultPermission, holdfast.FaultConfiguration, holdfast.FaultHoldfast}
	return f.isBeside() && slices.Contains(holdfastsOwn, n.Cause.Info().Fault)
}

// harmedPods returns the pods on the nodes that are not served as usual, or would not be in a wedge.
func (f *facts) harmedPods() map[podName]harm {
	harmed := map[podName]harm{}
	for _, n := range f.nodes {
		for _, name := range n.servedPods {
			harmed[name] = exposed
			if f.losesAllPods(n) {
				harmed[name] = lost
			}
		}
		for _, pod := range n.Pods {
			if !f.sparesAutoscalers(n) && (pod.State != holdfast.StateMissing || n.misses(pod)) {
				harmed[podName{pod.Namespace, pod.Name}] = f.harmIn(pod.State)
			}
		}
	}
	return harmed
}

// misses reports whether a pod should have a value by now. One that has only just started is Missing through nobody's fault.
func (n *node) misses(pod holdfast.PodDiagnosis) bool {
	return pod.State == holdfast.StateMissing && (pod.LongMissing || n.lacksFreshValue())
}

func isStale(metrics *metav1.PartialObjectMetadata) bool {
	return metrics.Annotations[holdfast.AnnotationStale] == "true"
}

func isNotFound(err error) bool { return client.Status(err) == http.StatusNotFound }

// isServersFault holds for an error status that is not about the caller, and so is what every client gets.
func isServersFault(err error) bool {
	return isNotFound(err) || client.Status(err) >= http.StatusInternalServerError
}
