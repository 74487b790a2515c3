package doctor

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
)

type podName struct{ namespace, name string }

// harm is what a node's trouble does to one pod, as an autoscaler sees it.
type harm uint8

const (
	unharmed harm = iota
	exposed       // the autoscaler gets a fresh value, and would lose it in a wedge
	held          // it gets an old value
	lost          // it gets none
)

// harmIn is for a pod that is not fresh.
func (e *examination) harmIn(state holdfast.State) harm {
	if state == holdfast.StateStale && !e.isBeside() {
		return held
	}
	return lost
}

// lacksStandIn reports whether the HPA would lose a node's pods if its runtime hung. On Linux, holdfast has cAdvisor.
func (e *examination) lacksStandIn(n *nodeReport) bool {
	return e.isBeside() || n.os == string(corev1.Windows) && n.exporter != exporterReady
}

// losesAllPods reports whether the node's kubelet gives nothing, while autoscalers use a server that holds nothing.
func (e *examination) losesAllPods(n *nodeReport) bool {
	return e.isBeside() && n.diagnosis != nil && !e.sparesAutoscalers(n) && n.isAbnormal()
}

// sparesAutoscalers reports whether autoscalers use another server, which need not share the fault of a diagnosed node.
func (e *examination) sparesAutoscalers(n *nodeReport) bool {
	holdfastsOwn := []holdfast.Fault{holdfast.FaultTrust, holdfast.FaultPermission, holdfast.FaultConfiguration, holdfast.FaultHoldfast}
	return e.isBeside() && slices.Contains(holdfastsOwn, n.diagnosis.Cause.Info().Fault)
}

// harmedPods returns the pods on these nodes that are not served as usual, or would not be in a wedge.
func (e *examination) harmedPods(nodes []*nodeReport) map[podName]harm {
	harmed := map[podName]harm{}
	for _, n := range nodes {
		h := exposed
		if e.losesAllPods(n) {
			h = lost
		}
		for _, name := range n.exposedPods {
			harmed[name] = h
		}
		if n.diagnosis == nil || e.sparesAutoscalers(n) {
			continue
		}
		for _, pod := range n.diagnosis.Pods {
			// A pod that has only just started is Missing through nobody's fault.
			if pod.State != holdfast.StateMissing || pod.LongMissing || n.lacksFreshValue() {
				harmed[podName{pod.Namespace, pod.Name}] = e.harmIn(pod.State)
			}
		}
	}
	return harmed
}

// checkWorkloads finds the workloads and autoscalers that these nodes harm, or could. What cannot be read costs only its own part.
func (e *examination) checkWorkloads(ctx context.Context, nodes []*nodeReport) {
	harmed, wholeCluster := e.harmedPods(nodes), e.Node == "" && e.NodeSelector == ""
	if e.SkipWorkloads || len(harmed) == 0 && !wholeCluster {
		return
	}
	search := &impactSearch{examination: e, harmed: harmed, failures: map[string]error{}}
	autoscalers, err := client.List[autoscaler](ctx, e.client, autoscalerQuery("", ""))
	search.noteFailure("autoscalers", err)
	if wholeCluster {
		e.listStuck(autoscalers)
	}
	worst := map[string]harm{} // by namespace
	for pod, h := range harmed {
		worst[pod.namespace] = max(worst[pod.namespace], h)
	}
	concerned := map[string][]*autoscaler{} // by namespace
	for i := range autoscalers {
		a := &autoscalers[i]
		if !a.isOff() && (a.usesResourceMetrics() && worst[a.Namespace] > exposed || len(a.missingMirrors()) > 0) {
			concerned[a.Namespace] = append(concerned[a.Namespace], a)
		}
	}

	var running errgroup.Group
	running.SetLimit(maxConcurrentRequests)
	for namespace, h := range worst {
		if h > exposed || len(concerned[namespace]) > 0 {
			running.Go(func() error {
				search.searchNamespace(ctx, namespace, h, concerned[namespace])
				return nil
			})
		}
	}
	_ = running.Wait() // none returns an error

	for _, resource := range slices.Sorted(maps.Keys(search.failures)) {
		e.unread("Workloads", search.failures[resource])
	}
	slices.Sort(e.report.ExposedAutoscalers)
	slices.SortFunc(e.report.Workloads, worstFirst)
	slices.SortFunc(e.report.Autoscalers, func(a, b AffectedAutoscaler) int {
		return cmp.Or(worstFirst(a.Target, b.Target), cmp.Compare(a.Name, b.Name))
	})
}

// worstFirst orders by the share of the pods that is lost, and then by their number.
func worstFirst(a, b AffectedWorkload) int {
	return cmp.Or(b.LostPods*a.Pods-a.LostPods*b.Pods, b.LostPods-a.LostPods, b.StalePods-a.StalePods,
		cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
}

// impactSearch searches several namespaces at once.
type impactSearch struct {
	*examination
	harmed map[podName]harm

	mu sync.Mutex // guards the report too
	// failures has one failure for each resource, so that a missing permission is named once.
	failures map[string]error
}

func (s *impactSearch) noteFailure(resource string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil && !isNotFound(err) {
		s.failures[resource] = err
	}
}

func (s *impactSearch) searchNamespace(ctx context.Context, namespace string, worst harm, autoscalers []*autoscaler) {
	pods, err := client.List[metav1.PartialObjectMetadata](ctx, s.client,
		client.Query{Version: "v1", Namespace: namespace, Resource: "pods", Fields: "status.phase=Running", As: client.Metadata})
	if err != nil {
		s.noteFailure("pods", err)
		return
	}
	// The HPA ignores pods that are being deleted.
	pods = slices.DeleteFunc(pods, func(pod metav1.PartialObjectMetadata) bool { return pod.DeletionTimestamp != nil })
	if worst > exposed {
		s.addWorkloads(ctx, namespace, pods)
	}
	for _, a := range autoscalers {
		s.addAutoscaler(ctx, a, pods)
	}
}

func (s *impactSearch) addWorkloads(ctx context.Context, namespace string, pods []metav1.PartialObjectMetadata) {
	type owner struct{ kind, name string }
	ownerOf := func(kind string, object *metav1.PartialObjectMetadata) owner {
		if controller := metav1.GetControllerOfNoCopy(object); controller != nil && controller.Kind != "Node" {
			return owner{controller.Kind, controller.Name}
		}
		return owner{kind, object.Name}
	}
	replicaSets, err := client.List[metav1.PartialObjectMetadata](ctx, s.client,
		client.Query{Group: "apps", Version: "v1", Namespace: namespace, Resource: "replicasets", As: client.Metadata})
	s.noteFailure("replicasets", err) // without them, each ReplicaSet stands for its Deployment
	above := map[owner]owner{}
	for _, set := range replicaSets {
		above[owner{"ReplicaSet", set.Name}] = ownerOf("ReplicaSet", &set)
	}

	byOwner := map[owner]AffectedWorkload{}
	for _, pod := range pods {
		o := cmp.Or(above[ownerOf("Pod", &pod)], ownerOf("Pod", &pod))
		byOwner[o] = cmp.Or(byOwner[o], newWorkload(namespace, o.kind, o.name)).with(s.harmed[podName{namespace, pod.Name}])
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, workload := range byOwner {
		if workload.isHarmed() {
			s.report.Workloads = append(s.report.Workloads, workload)
		}
	}
}

func (s *impactSearch) addAutoscaler(ctx context.Context, a *autoscaler, pods []metav1.PartialObjectMetadata) {
	scale, err := s.scaleOf(ctx, a)
	if err != nil {
		s.noteFailure("scale", err)
		return
	}
	selector, err := labels.Parse(scale.Status.Selector)
	if err != nil || selector.Empty() {
		return // The HPA's own status says so.
	}
	target, worst := a.target(), unharmed
	for _, pod := range pods {
		if selector.Matches(labels.Set(pod.Labels)) {
			h := s.harmed[podName{a.Namespace, pod.Name}]
			target, worst = target.with(h), max(worst, h)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if target.isHarmed() {
		s.report.Autoscalers = append(s.report.Autoscalers, a.affected(target))
	}
	if worst != unharmed && len(a.missingMirrors()) > 0 {
		s.report.ExposedAutoscalers = append(s.report.ExposedAutoscalers, printable(a.Namespace+"/"+a.Name))
	}
}

func newWorkload(namespace, kind, name string) AffectedWorkload {
	return AffectedWorkload{Namespace: printable(namespace), Kind: printable(kind), Name: printable(name)}
}

// with counts one more pod.
func (w AffectedWorkload) with(h harm) AffectedWorkload {
	w.Pods++
	switch h {
	case held:
		w.StalePods++
	case lost:
		w.LostPods++
	case unharmed, exposed:
	}
	return w
}

func (w AffectedWorkload) isHarmed() bool { return w.StalePods+w.LostPods > 0 }
