package top

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

// reservation is the requests and the limits of a pod or a container. Each is 0 where none is set.
type reservation [swap]struct{ request, limit float64 }

func (f *figures) reserve(res reservation) {
	for r := range res {
		f[r][request], f[r][limit] = exactly(res[r].request), exactly(res[r].limit)
	}
}

// requestsOf counts as the scheduler does: with sidecars, init containers, overhead, pod-level requests, and the larger side of a resize.
func requestsOf(pod *corev1.Pod) corev1.ResourceList {
	return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true, InPlacePodLevelResourcesVerticalScalingEnabled: true})
}

// reservationOf returns a pod's requests, and the limits that are in force.
//
// Kubernetes' PodLimits would promise room that a running pod does not have. It counts a resize that is
// still pending and an init container that has ended, and it passes over a container that has no limit.
func reservationOf(pod *corev1.Pod) (res reservation) {
	requests := requestsOf(pod)
	for r := range swap {
		res[r].request, res[r].limit = r.in(requests).value, cmp.Or(podLevelLimit(pod, r), sumOfLimits(pod, r))
	}
	return res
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

// containerReservation is reservationOf for one container. One without a limit of its own is bound by the pod's.
func containerReservation(pod *corev1.Pod, name string) reservation {
	alone := &corev1.Pod{Status: corev1.PodStatus{Conditions: pod.Status.Conditions, ContainerStatuses: []corev1.ContainerStatus{statusOf(pod, name)}}}
	for _, container := range holdfast.LastingContainers(&pod.Spec) { // An ephemeral container has no resources.
		if container.Name == name {
			alone.Spec.Containers = []corev1.Container{container}
		}
	}
	res := reservationOf(alone)
	for r := range swap {
		res[r].limit = cmp.Or(res[r].limit, podLevelLimit(pod, r))
	}
	return res
}

func statusesOf(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses, pod.Status.EphemeralContainerStatuses)
}

func statusOf(pod *corev1.Pod, name string) corev1.ContainerStatus {
	for _, status := range statusesOf(pod) {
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
