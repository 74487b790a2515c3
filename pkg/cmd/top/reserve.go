package top

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

// reserve sets a pod's requests, and the limits that are in force. Requests count as for the scheduler:
// with sidecars, init containers, overhead, pod-level requests, and the larger side of a resize.
//
// Kubernetes' PodLimits would promise room that a running pod does not have. It counts a resize that is
// still pending and an init container that has ended, and it passes over a container that has no limit.
func (f *figures) reserve(pod *corev1.Pod) {
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true, InPlacePodLevelResourcesVerticalScalingEnabled: true})
	for r := range swap {
		f[r][request], f[r][limit] = exactly(r.in(requests).value), exactly(cmp.Or(podLevelLimit(pod, r), sumOfLimits(pod, r)))
	}
}

// sumOfLimits is 0 if a container that keeps running has no limit, since the pod then has none either.
func sumOfLimits(pod *corev1.Pod, r resourceID) (sum float64) {
	for _, container := range holdfast.LastingContainers(&pod.Spec) {
		own := limitInForce(&container.Resources, statusOf(pod, container.Name).Resources, r)
		if own == 0 {
			return 0
		}
		sum += own
	}
	return sum
}

// reserveContainer is reserve for one container. One without a limit of its own is bound by the pod's.
func (f *figures) reserveContainer(pod *corev1.Pod, name string) {
	alone := &corev1.Pod{Status: corev1.PodStatus{Conditions: pod.Status.Conditions, ContainerStatuses: []corev1.ContainerStatus{statusOf(pod, name)}}}
	for _, container := range holdfast.LastingContainers(&pod.Spec) { // An ephemeral container has no resources.
		if container.Name == name {
			alone.Spec.Containers = []corev1.Container{container}
		}
	}
	f.reserve(alone)
	for r := range swap {
		f[r][limit].value = cmp.Or(f[r][limit].value, podLevelLimit(pod, r))
	}
}

func statusOf(pod *corev1.Pod, name string) corev1.ContainerStatus {
	for _, status := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses, pod.Status.EphemeralContainerStatuses) {
		if status.Name == name {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

func podLevelLimit(pod *corev1.Pod, r resourceID) float64 {
	if pod.Spec.Resources == nil || !r.in(pod.Spec.Resources.Limits).known {
		return 0
	}
	return limitInForce(pod.Spec.Resources, pod.Status.Resources, r)
}

// limitInForce prefers what the kubelet says it has applied. Older kubelets do not say.
func limitInForce(spec, applied *corev1.ResourceRequirements, r resourceID) float64 {
	if applied != nil && r.in(applied.Limits).known {
		return r.in(applied.Limits).value
	}
	return r.in(spec.Limits).value
}
