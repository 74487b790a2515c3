package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
)

func autoscalerQuery(namespace, name string) client.Query {
	return client.Query{Group: "autoscaling", Version: "v2", Namespace: namespace, Resource: "horizontalpodautoscalers", Name: name}
}

// scaleOf reads the scale subresource of an HPA's target, of whatever kind that is. Its selector is how the HPA finds its pods.
func (e *examination) scaleOf(ctx context.Context, a *autoscaler) (*autoscalingv1.Scale, error) {
	target := a.Spec.ScaleTargetRef
	version := schema.FromAPIVersionAndKind(target.APIVersion, target.Kind)
	q := client.Query{Group: version.Group, Version: version.Version}
	discovery, err := client.Get[metav1.APIResourceList](ctx, e.client, q)
	if isNotFound(err) && q.Group != "" {
		// The HPA goes by group and kind, so it still works when the version is no longer served.
		if group, groupErr := client.Get[metav1.APIGroup](ctx, e.client, client.Query{Group: q.Group}); groupErr == nil {
			q.Version = group.PreferredVersion.Version
			discovery, err = client.Get[metav1.APIResourceList](ctx, e.client, q)
		}
	}
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(discovery.APIResources, func(r metav1.APIResource) bool { return r.Kind == target.Kind && !strings.Contains(r.Name, "/") })
	if at < 0 {
		return nil, q.Failed(apierrors.NewNotFound(schema.GroupResource{Group: version.Group, Resource: target.Kind}, target.Name))
	}
	q.Namespace, q.Resource, q.Name, q.Subresource = a.Namespace, discovery.APIResources[at].Name, target.Name, "scale"
	return client.Get[autoscalingv1.Scale](ctx, e.client, q)
}

// checkAutoscaler gives the HPA's own word, and then looks at its pods for the reasons.
func (e *examination) checkAutoscaler(ctx context.Context) {
	a, err := client.Get[autoscaler](ctx, e.client, autoscalerQuery(e.Namespace, e.Autoscaler))
	if err != nil {
		e.unreadSubject("HPA "+printable(e.Namespace+"/"+e.Autoscaler), err)
		return
	}
	status := a.check()
	if status.Fix == "" && status.Verdict == Degraded {
		status.Fix = printable("If nothing else here explains it, run: kubectl -n " + a.Namespace + " describe hpa " + a.Name)
	}
	e.report.Checks = append(e.report.Checks, status)

	metrics := a.usageMetrics()
	if len(metrics) == 0 {
		e.hint("The HPA has no CPU or memory metric, so holdfast plays no part in it.")
		return
	}
	pods := e.podsOfTarget(ctx, status.Subject, a)
	for _, metric := range metrics {
		// The HPA knows best which requests it needs. But it does not tell of a pod that a mirror leaves out.
		if metric.isMirror || !a.hasValueFor(metric.index) {
			e.checkRequests(status.Subject, pods, metric)
		}
	}
	if e.server == serverHoldfast {
		e.checkValuesFor(ctx, status.Subject, a, slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !isRunning(pod) }))
	}
	e.offerMirrors(ctx, a)
}

// isRunning leaves out a pod that is being deleted, as the HPA does.
func isRunning(pod corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning
}

// podsOfTarget returns the pods that the HPA looks at. If none of them runs though one should, it records why.
func (e *examination) podsOfTarget(ctx context.Context, subject string, a *autoscaler) []corev1.Pod {
	target := printable(a.Spec.ScaleTargetRef.Kind + "/" + a.Spec.ScaleTargetRef.Name)
	scale, err := e.scaleOf(ctx, a)
	switch {
	case isNotFound(err):
		e.fail(subject, "its target "+target+" does not exist, or cannot be scaled", "Correct the apiVersion, kind and name in its scaleTargetRef.")
	case err != nil:
		e.unread(subject, err)
	case scale.Spec.Replicas == 0: // Only the HPA's status tells whether that is its own doing.
	case scale.Status.Selector == "":
		e.fail(subject, target+" gives no selector for its pods", "Set labelSelectorPath in the scale subresource of its CustomResourceDefinition.")
	default:
		pods, err := client.List[corev1.Pod](ctx, e.client, client.Query{Version: "v1", Namespace: a.Namespace, Resource: "pods", Labels: scale.Status.Selector})
		if err != nil {
			e.unread(subject, err)
		} else if !slices.ContainsFunc(pods, isRunning) {
			e.fail(subject, target+" has no running pod", printable(fmt.Sprintf("Run: kubectl -n %s get pods -l '%s'", a.Namespace, scale.Status.Selector)))
		}
		return pods
	}
	return nil
}

// checkRequests names the first pod that lacks what a metric needs.
func (e *examination) checkRequests(subject string, pods []corev1.Pod, metric usageMetric) {
	outcome := "so it has no utilization"
	if metric.isMirror {
		outcome = "so " + metric.mirrorName() + " leaves it out"
	}
	for i := range pods {
		pod := &pods[i]
		if metric.isMirror && !isRunning(*pod) {
			continue
		}
		if metric.container != "" && !slices.ContainsFunc(lastingContainers(pod), func(c corev1.Container) bool { return c.Name == metric.container }) {
			e.fail(subject, printable("pod "+pod.Name+" has no container "+metric.container), "Correct the container's name in the HPA's metric.")
			return
		}
		if names := lackingRequest(pod, metric.usage); metric.ofRequest && names != "" {
			e.fail(subject, printable(fmt.Sprintf("missing request: pod %s requests no %s for container %s, %s", pod.Name, metric.resource, names, outcome)),
				printable(fmt.Sprintf("Set resources.requests.%s on every container, sidecars too, or give the HPA an AverageValue target.", metric.resource)))
			return
		}
	}
}

// lastingContainers are the regular containers and the sidecars.
func lastingContainers(pod *corev1.Pod) []corev1.Container {
	sidecars := slices.DeleteFunc(slices.Clone(pod.Spec.InitContainers), func(c corev1.Container) bool {
		return c.RestartPolicy == nil || *c.RestartPolicy != corev1.ContainerRestartPolicyAlways
	})
	return slices.Concat(pod.Spec.Containers, sidecars)
}

// lackingRequest names the containers that count towards a usage, and do not request its resource.
// In a pod with any request of its own, the HPA needs only a total.
func lackingRequest(pod *corev1.Pod, u usage) string {
	_, hasTotal := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})[u.resource]
	if u.container == "" && resourcehelper.IsPodLevelRequestsSet(pod) && hasTotal {
		return ""
	}
	var names []string
	for _, c := range lastingContainers(pod) {
		if _, requests := c.Resources.Requests[u.resource]; !requests && (u.container == "" || u.container == c.Name) {
			names = append(names, c.Name)
		}
	}
	return strings.Join(names, ", ")
}

// checkValuesFor says what holdfast has for an HPA's running pods.
func (e *examination) checkValuesFor(ctx context.Context, subject string, a *autoscaler, pods []corev1.Pod) {
	if len(pods) == 0 {
		return
	}
	needsMemory := slices.ContainsFunc(a.usageMetrics(), func(m usageMetric) bool { return m.resource == corev1.ResourceMemory })
	harmed, allWell := e.examinePods(ctx, pods, needsMemory)
	target := a.target()
	for _, pod := range pods {
		target = target.with(harmed[podName{pod.Namespace, pod.Name}])
	}
	if target.isHarmed() {
		e.report.Autoscalers = append(e.report.Autoscalers, a.affected(target))
	} else if allWell {
		e.pass(subject, fmt.Sprintf("holdfast has values for the %s of %s/%s", count(target.Pods, "running pod"), target.Kind, target.Name))
	}
}

func (a *autoscaler) target() AffectedWorkload {
	return newWorkload(a.Namespace, a.Spec.ScaleTargetRef.Kind, a.Spec.ScaleTargetRef.Name)
}

func (a *autoscaler) affected(target AffectedWorkload) AffectedAutoscaler {
	return AffectedAutoscaler{Name: printable(a.Name), Target: target, Effect: a.effect(target)}
}
