package doctor

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
)

// facts is all that one run has read. A read that failed is a fact too, and one that was not needed is zero.
// Its text is as others wrote it, and not yet safe to print.
type facts struct {
	Subject
	now time.Time

	// group is the one through which holdfast is asked, and server is what answers there. answerErr is from asking.
	group     schema.GroupVersion
	server    server
	answerErr error
	apis      map[schema.GroupVersion]*api
	service   service
	// adapter is another server that the HPA asks for custom metrics. customErr is from finding out who answers for them.
	adapter   *api
	customErr error

	// nodes are in the order of their names. witness is any other, if none of them has a diagnosis.
	nodes   []*node
	witness node
	// nodesErr is from reading Nodes.
	nodesErr, nodeMetricsErr, podMetricsErr error

	// subjectErr is from reading the pod or the autoscalers that the Subject names.
	subjectErr error
	// pods has, by namespace, the Subject's one pod, or else all that run there.
	pods        map[string][]*pod
	autoscalers []*autoscaler
	// targetsUnknown is holdfast's warning that it cannot read what HPAs aim at.
	targetsUnknown string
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

func (f *facts) servesHPA() bool { return f.server == serverHoldfast && !f.isBeside() }

// coversAllAutoscalers reports whether the Subject has all of its namespace's, and not only those with pods on some nodes.
func (f *facts) coversAllAutoscalers() bool { return f.Node == "" && f.NodeSelector == "" }

// viewLostSince is zero while holdfast's view of the cluster is current.
func (f *facts) viewLostSince() time.Time {
	return f.anyDiagnosis(func(n *node) bool { return !n.ClusterViewLostSince.IsZero() }).ClusterViewLostSince
}

// anyDiagnosis returns one that says so, if one does. Replicas differ, and that one outweighs the others.
func (f *facts) anyDiagnosis(says func(*node) bool) *node {
	return cmp.Or(first(f.nodes, says), &f.witness)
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
	// servedPods are all that holdfast has a value for.
	servedPods []podName
	// isRegistered is set if its Node was read, whose conditions these are.
	isRegistered bool
	conditions   []corev1.NodeCondition
}

// exporterKind is a node's operating system, and its exporter's state: exporterReady, a cause, or empty if none is turned on.
type exporterKind struct{ os, state string }

const exporterReady = "Ready"

func (n *node) inTrouble() bool {
	return n.lacksFreshValue() || n.hasProblem || slices.ContainsFunc(n.Pods, func(pod holdfast.PodDiagnosis) bool { return pod.State != holdfast.StateMissing })
}

func (n *node) lacksFreshValue() bool { return n.State != holdfast.StateFresh && !n.Virtual }

// isAbnormal reports whether a diagnosed node's kubelet fails to give stats as it should, whatever stands in for it.
func (n *node) isAbnormal() bool {
	return n.isDiagnosed && (n.lacksFreshValue() || !n.DegradedSince.IsZero() || n.Cause.Info().Fault == holdfast.FaultRuntime)
}

func (n *node) condition(kind corev1.NodeConditionType) corev1.NodeCondition {
	return first(n.conditions, func(c corev1.NodeCondition) bool { return c.Type == kind })
}

// pod is zero for one that is fresh.
func (n *node) pod(name podName) holdfast.PodDiagnosis {
	return first(n.Pods, func(pod holdfast.PodDiagnosis) bool { return podName{pod.Namespace, pod.Name} == name })
}

// misses reports whether a pod should have a value by now. One that has only just started is Missing through nobody's fault.
func (n *node) misses(pod holdfast.PodDiagnosis) bool {
	return pod.State == holdfast.StateMissing && (pod.LongMissing || n.lacksFreshValue())
}

type podName struct{ namespace, name string }

// pod has only metadata and a phase, unless it is the Subject's.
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

func (p *pod) condition(kind corev1.PodConditionType) corev1.PodCondition {
	return first(p.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
}

func (p *pod) isReady() bool {
	return p.DeletionTimestamp == nil && p.condition(corev1.PodReady).Status == corev1.ConditionTrue
}

func isRunning(c corev1.ContainerStatus) bool { return c.State.Running != nil }

// harmedPods returns those in the Subject's namespace, as a controller sees them: Stale while it gets the last value, and
// otherwise Missing. Another server holds nothing, and has nothing that stands in for a kubelet.
func (f *facts) harmedPods() map[podName]holdfast.State {
	harmed := map[podName]holdfast.State{}
	for _, n := range f.nodes {
		if f.isBeside() && n.isAbnormal() {
			for _, name := range n.servedPods {
				harmed[name] = holdfast.StateMissing
			}
		}
		for _, pod := range n.Pods {
			switch name := (podName{pod.Namespace, pod.Name}); {
			case f.Namespace != "" && pod.Namespace != f.Namespace:
			case pod.State == holdfast.StateStale && !f.isBeside():
				harmed[name] = holdfast.StateStale
			case pod.State != holdfast.StateMissing || n.misses(pod):
				harmed[name] = holdfast.StateMissing
			}
		}
	}
	return harmed
}

// first returns the zero value if no item matches.
func first[T any](items []T, matches func(T) bool) (item T) {
	if at := slices.IndexFunc(items, matches); at >= 0 {
		item = items[at]
	}
	return item
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

// isGone holds for an object that does not exist, or whose kind does not.
func isGone(err error) bool { return isNotFound(err) || meta.IsNoMatchError(err) }

func isNotFound(err error) bool { return client.Status(err) == http.StatusNotFound }

// isServersFault holds for an error status that is not about the caller, and so is what every client gets.
func isServersFault(err error) bool {
	return isNotFound(err) || client.Status(err) >= http.StatusInternalServerError
}
