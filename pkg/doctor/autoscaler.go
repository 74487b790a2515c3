package doctor

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func autoscalerQuery(namespace, name string) query {
	return query{group: "autoscaling", version: "v2", namespace: namespace, resource: "horizontalpodautoscalers", name: name}
}

// resourceMetric is one of an HPA's metrics that comes from the metrics API.
type resourceMetric struct {
	resource corev1.ResourceName
	// container is empty if the metric is about whole pods.
	container string
	// ofRequest is set if the target is a share of the request.
	ofRequest bool
}

func resourceMetricsOf(hpa *autoscalingv2.HorizontalPodAutoscaler) (found []resourceMetric) {
	for _, metric := range hpa.Spec.Metrics {
		if m := metric.Resource; m != nil {
			found = append(found, resourceMetric{m.Name, "", m.Target.Type == autoscalingv2.UtilizationMetricType})
		} else if m := metric.ContainerResource; m != nil {
			found = append(found, resourceMetric{m.Name, m.Container, m.Target.Type == autoscalingv2.UtilizationMetricType})
		}
	}
	return found
}

// scaleOf reads the scale subresource of an HPA's target, of whatever kind that is. Its selector is how the HPA finds its pods.
func (e *examination) scaleOf(ctx context.Context, hpa *autoscalingv2.HorizontalPodAutoscaler) (*autoscalingv1.Scale, *readError) {
	target := hpa.Spec.ScaleTargetRef
	version := schema.FromAPIVersionAndKind(target.APIVersion, target.Kind)
	q := query{group: version.Group, version: version.Version}
	discovery, err := get[metav1.APIResourceList](ctx, e.client, q)
	if err != nil && err.status() == http.StatusNotFound && q.group != "" {
		// The HPA goes by group and kind, so it still works when the version is no longer served.
		if group, groupErr := get[metav1.APIGroup](ctx, e.client, query{group: q.group}); groupErr == nil {
			q.version = group.PreferredVersion.Version
			discovery, err = get[metav1.APIResourceList](ctx, e.client, q)
		}
	}
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(discovery.APIResources, func(r metav1.APIResource) bool { return r.Kind == target.Kind && !strings.Contains(r.Name, "/") })
	if at < 0 {
		return nil, &readError{q, apierrors.NewNotFound(schema.GroupResource{Group: version.Group, Resource: target.Kind}, target.Name)}
	}
	q.namespace, q.resource, q.name, q.subresource = hpa.Namespace, discovery.APIResources[at].Name, target.Name, "scale"
	return get[autoscalingv1.Scale](ctx, e.client, q)
}

// checkAutoscaler takes the steps that the HPA takes, and says at which one it fails.
func (e *examination) checkAutoscaler(ctx context.Context, namespace, name string, server server) {
	subject := "HPA " + printable(namespace+"/"+name)
	hpa, err := get[autoscalingv2.HorizontalPodAutoscaler](ctx, e.client, autoscalerQuery(namespace, name))
	if err != nil {
		e.unreadSubject(subject, err)
		return
	}
	if metrics := resourceMetricsOf(hpa); len(metrics) == 0 {
		e.pass(subject, "has no CPU or memory metric, so the metrics API plays no part in it")
	} else if pods := e.podsOfTarget(ctx, subject, hpa); len(pods) > 0 {
		e.checkRequests(subject, pods, metrics)
		e.checkValuesFor(ctx, subject, hpa, pods, server)
	}

	// The HPA's own word covers what doctor does not look into, such as a custom metric.
	for _, c := range hpa.Status.Conditions {
		if c.Status == corev1.ConditionFalse && (c.Type == autoscalingv2.AbleToScale || c.Type == autoscalingv2.ScalingActive) && c.Reason != "ScalingDisabled" {
			e.fail(subject, printable(fmt.Sprintf("its condition %s is False (%s): %s", c.Type, c.Reason, c.Message)),
				printable(fmt.Sprintf("If nothing above explains it, run: kubectl -n %s describe hpa %s", namespace, name)))
		}
	}
}

// podsOfTarget returns the pods that the HPA looks at. If there are none, it records why.
func (e *examination) podsOfTarget(ctx context.Context, subject string, hpa *autoscalingv2.HorizontalPodAutoscaler) []corev1.Pod {
	target := printable(hpa.Spec.ScaleTargetRef.Kind + "/" + hpa.Spec.ScaleTargetRef.Name)
	scale, err := e.scaleOf(ctx, hpa)
	switch {
	case err != nil && err.status() == http.StatusNotFound:
		e.fail(subject, "its target "+target+" does not exist, or cannot be scaled", "Correct the apiVersion, kind and name in its scaleTargetRef.")
	case err != nil:
		e.unread(subject, err)
	case scale.Spec.Replicas == 0:
		e.fail(subject, target+" has 0 replicas, which turns autoscaling off", "Scale it to 1 or more.")
	case scale.Status.Selector == "":
		e.fail(subject, target+" gives no selector for its pods", "Set labelSelectorPath in the scale subresource of its CustomResourceDefinition.")
	default:
		pods, err := getAll[corev1.Pod](ctx, e.client, query{version: "v1", namespace: hpa.Namespace, resource: "pods", selector: scale.Status.Selector})
		pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
			return pod.DeletionTimestamp != nil || pod.Status.Phase != corev1.PodRunning
		})
		if err != nil {
			e.unread(subject, err)
		} else if len(pods) == 0 {
			e.fail(subject, target+" has no running pod", printable(fmt.Sprintf("Run: kubectl -n %s get pods -l '%s'", hpa.Namespace, scale.Status.Selector)))
		}
		return pods
	}
	return nil
}

// checkRequests names the first pod that spoils each metric. One such pod is enough for the HPA to show <unknown>.
func (e *examination) checkRequests(subject string, pods []corev1.Pod, metrics []resourceMetric) {
	for _, metric := range metrics {
		for i := range pods {
			pod := &pods[i]
			if metric.container != "" && !slices.ContainsFunc(lastingContainers(pod), func(c corev1.Container) bool { return c.Name == metric.container }) {
				e.fail(subject, printable("pod "+pod.Name+" has no container "+metric.container), "Correct the container's name in the HPA's metric.")
				break
			}
			if names := lackingRequest(pod, metric); metric.ofRequest && len(names) > 0 {
				e.fail(subject, printable(fmt.Sprintf("missing request: pod %s requests no %s for container %s, so it has no utilization", pod.Name, metric.resource, strings.Join(names, ", "))),
					printable(fmt.Sprintf("Set resources.requests.%s on every container, sidecars too, or give the HPA an AverageValue target.", metric.resource)))
				break
			}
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

// lackingRequest returns the containers that count towards the metric, and do not request its resource.
func lackingRequest(pod *corev1.Pod, metric resourceMetric) (names []string) {
	requests := func(r *corev1.ResourceRequirements) bool {
		_, found := r.Requests[metric.resource]
		return found
	}
	if metric.container == "" && pod.Spec.Resources != nil && requests(pod.Spec.Resources) {
		return nil
	}
	for _, c := range lastingContainers(pod) {
		if (metric.container == "" || metric.container == c.Name) && !requests(&c.Resources) {
			names = append(names, c.Name)
		}
	}
	return names
}

func (e *examination) checkValuesFor(ctx context.Context, subject string, hpa *autoscalingv2.HorizontalPodAutoscaler, pods []corev1.Pod, server server) {
	if server != serverHoldfast {
		return
	}
	needsMemory := slices.ContainsFunc(resourceMetricsOf(hpa), func(m resourceMetric) bool { return m.resource == corev1.ResourceMemory })
	target := newWorkload(hpa.Namespace, hpa.Spec.ScaleTargetRef.Kind, hpa.Spec.ScaleTargetRef.Name)
	harmed, known := e.examinePods(ctx, pods, needsMemory)
	for _, pod := range pods {
		target = target.with(harmed[podName{pod.Namespace, pod.Name}])
	}
	if target.isHarmed() {
		e.report.Autoscalers = append(e.report.Autoscalers, AffectedAutoscaler{Name: printable(hpa.Name), Target: target, Effect: effectOn(target)})
	} else if known {
		e.pass(subject, fmt.Sprintf("holdfast has values for the %s of %s/%s", count(target.Pods, "running pod"), target.Kind, target.Name))
	}
}
