package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

type podName struct{ namespace, name string }

// harm is what a node's trouble does to one pod, as an autoscaler sees it.
type harm uint8

const (
	unharmed harm = iota
	held          // the autoscaler gets an old value
	lost          // it gets none
)

// losesAllPods reports whether the node's kubelet gives nothing, while autoscalers use a server that holds nothing.
func (e *examination) losesAllPods(p *patient) bool {
	return e.isBeside() && p.diagnosis != nil && !p.virtual() && !e.sparesAutoscalers(p) && (p.State != sample.StateFresh || !p.DegradedSince.IsZero())
}

// sparesAutoscalers reports whether autoscalers use another server, and the node's fault is in holdfast's own way to it.
func (e *examination) sparesAutoscalers(p *patient) bool {
	return e.isBeside() && slices.Contains(holdfastsOwnCauses, p.diagnosis.Cause)
}

// holdfastsOwnCauses lie in holdfast's settings, credentials or running. Another server need not share them.
var holdfastsOwnCauses = []sample.Cause{
	sample.CauseNoAddress, sample.CauseOwnPort, sample.CauseUntrustedCertificate, sample.CauseUnauthenticated, sample.CauseNoToken,
	sample.CauseForbidden, sample.CauseTooLarge, sample.CauseStarting, sample.CauseRestored, sample.CausePaused,
}

// harmedPods returns the pods on these nodes that are not served as usual.
func (e *examination) harmedPods(patients []*patient) map[podName]harm {
	harmed := map[podName]harm{}
	for _, p := range patients {
		if p.diagnosis == nil || e.sparesAutoscalers(p) {
			continue
		}
		for _, pod := range p.diagnosis.Pods {
			switch name := (podName{pod.Namespace, pod.Name}); {
			case pod.State == sample.StateStale && !e.isBeside():
				harmed[name] = held
			case pod.State != sample.StateMissing || pod.LongMissing || p.State != sample.StateFresh && !p.virtual():
				harmed[name] = lost
			}
		}
		if e.losesAllPods(p) {
			for _, name := range p.served {
				harmed[name] = lost
			}
		}
	}
	return harmed
}

// checkImpact finds the workloads and autoscalers of the harmed pods. What cannot be read costs only its own part.
func (e *examination) checkImpact(ctx context.Context, patients []*patient) {
	harmed, namespaces := e.harmedPods(patients), map[string]bool{}
	for pod := range harmed {
		namespaces[pod.namespace] = true
	}

	var mu sync.Mutex
	var running errgroup.Group
	running.SetLimit(maxConcurrentDiagnoses)
	unread := map[string]*readError{} // by resource, so that a missing permission is named once
	for namespace := range namespaces {
		running.Go(func() error {
			found := &impact{examination: e, namespace: namespace, harmed: harmed}
			found.find(ctx)
			mu.Lock()
			defer mu.Unlock()
			e.report.Workloads, e.report.Autoscalers = append(e.report.Workloads, found.workloads...), append(e.report.Autoscalers, found.autoscalers...)
			for _, err := range found.errs {
				unread[err.query.resource] = err
			}
			return nil
		})
	}
	_ = running.Wait() // none returns an error

	for _, resource := range slices.Sorted(maps.Keys(unread)) {
		e.unread("Impact", unread[resource])
	}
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

// impact is the search of one namespace.
type impact struct {
	*examination
	namespace string
	harmed    map[podName]harm

	workloads   []AffectedWorkload
	autoscalers []AffectedAutoscaler
	errs        []*readError
}

func (i *impact) succeeded(err *readError) bool {
	if err != nil && err.status() != http.StatusNotFound {
		i.errs = append(i.errs, err)
	}
	return err == nil
}

func (i *impact) find(ctx context.Context) {
	pods, err := getAll[metav1.PartialObjectMetadata](ctx, i.client,
		query{version: "v1", namespace: i.namespace, resource: "pods", fields: "status.phase=Running", accept: acceptMetadata})
	if i.succeeded(err) {
		// The HPA ignores pods that are being deleted.
		pods = slices.DeleteFunc(pods, func(pod metav1.PartialObjectMetadata) bool { return pod.DeletionTimestamp != nil })
		i.findWorkloads(ctx, pods)
		i.findAutoscalers(ctx, pods)
	}
}

func (i *impact) findWorkloads(ctx context.Context, pods []metav1.PartialObjectMetadata) {
	type owner struct{ kind, name string }
	ownerOf := func(kind string, object *metav1.PartialObjectMetadata) owner {
		if controller := metav1.GetControllerOfNoCopy(object); controller != nil && controller.Kind != "Node" {
			return owner{controller.Kind, controller.Name}
		}
		return owner{kind, object.Name}
	}
	replicaSets, err := getAll[metav1.PartialObjectMetadata](ctx, i.client,
		query{group: "apps", version: "v1", namespace: i.namespace, resource: "replicasets", accept: acceptMetadata})
	i.succeeded(err) // without them, each ReplicaSet stands for its Deployment
	above := map[owner]owner{}
	for _, set := range replicaSets {
		above[owner{"ReplicaSet", set.Name}] = ownerOf("ReplicaSet", &set)
	}

	byOwner := map[owner]AffectedWorkload{}
	for _, pod := range pods {
		o := cmp.Or(above[ownerOf("Pod", &pod)], ownerOf("Pod", &pod))
		byOwner[o] = cmp.Or(byOwner[o], newWorkload(i.namespace, o.kind, o.name)).with(i.harmed[podName{i.namespace, pod.Name}])
	}
	for _, workload := range byOwner {
		if workload.isHarmed() {
			i.workloads = append(i.workloads, workload)
		}
	}
}

func (i *impact) findAutoscalers(ctx context.Context, pods []metav1.PartialObjectMetadata) {
	autoscalers, err := getAll[autoscalingv2.HorizontalPodAutoscaler](ctx, i.client, autoscalerQuery(i.namespace, ""))
	i.succeeded(err)
	for _, hpa := range autoscalers {
		if len(resourceMetricsOf(&hpa)) == 0 {
			continue
		}
		scale, err := i.scaleOf(ctx, &hpa)
		if !i.succeeded(err) {
			continue
		}
		selector, parseErr := labels.Parse(scale.Status.Selector)
		target := newWorkload(i.namespace, hpa.Spec.ScaleTargetRef.Kind, hpa.Spec.ScaleTargetRef.Name)
		for _, pod := range pods {
			if parseErr == nil && !selector.Empty() && selector.Matches(labels.Set(pod.Labels)) {
				target = target.with(i.harmed[podName{i.namespace, pod.Name}])
			}
		}
		if target.isHarmed() {
			i.autoscalers = append(i.autoscalers, AffectedAutoscaler{Name: printable(hpa.Name), Target: target, Effect: effectOn(target)})
		}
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
	case unharmed:
	}
	return w
}

func (w AffectedWorkload) isHarmed() bool { return w.StalePods+w.LostPods > 0 }

// effectOn follows the HPA's own arithmetic. It counts a pod that has no value as idle
// when it would scale up, and as fully busy when it would scale down.
func effectOn(target AffectedWorkload) string {
	const tolerance = 1.1 // the HPA's default
	switch rest := target.Pods - target.LostPods; {
	case rest == 0:
		return "It shows <unknown>, and can scale neither up nor down."
	case target.LostPods > 0:
		return fmt.Sprintf("It scales up only once the other pods pass %.1f times its target, and is slow to scale down.", tolerance*float64(target.Pods)/float64(rest))
	default:
		return "It acts on held values, and loses those pods when their short hold ends."
	}
}
