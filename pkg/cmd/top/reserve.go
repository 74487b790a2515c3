package top

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// reservation is the requests and the limits of a pod or a container. Each is 0 where none is set.
type reservation [swap]struct{ request, limit float64 }

func (m *measures) reserve(res reservation) {
	for r := range res {
		m[r].reserve(exactly(res[r].request), exactly(res[r].limit))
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
	for r := range resourceID(len(res)) {
		res[r].request, res[r].limit = r.in(requests).value, podLevelLimit(pod, r)
		if res[r].limit == 0 {
			res[r].limit = sumOfLimits(pod, r)
		}
	}
	return res
}

// sumOfLimits is 0 if a container that keeps running has no limit, since the pod then has none either.
func sumOfLimits(pod *corev1.Pod, r resourceID) (sum float64) {
	for _, container := range lastingContainers(pod) {
		limit := ownLimit(pod, container, r)
		if limit == 0 {
			return 0
		}
		sum += limit
	}
	return sum
}

// containerReservation is reservationOf for one container. One without a limit of its own is bound by the pod's.
func containerReservation(pod *corev1.Pod, name string) (res reservation) {
	container := &corev1.Container{Name: name} // An ephemeral container has no resources.
	for _, c := range lastingContainers(pod) {
		if c.Name == name {
			container = c
		}
	}
	requests := requestsOf(&corev1.Pod{
		Spec:   corev1.PodSpec{Containers: []corev1.Container{*container}},
		Status: corev1.PodStatus{Conditions: pod.Status.Conditions, ContainerStatuses: []corev1.ContainerStatus{statusOf(pod, name)}},
	})
	for r := range resourceID(len(res)) {
		res[r].request, res[r].limit = r.in(requests).value, ownLimit(pod, container, r)
		if res[r].limit == 0 {
			res[r].limit = podLevelLimit(pod, r)
		}
	}
	return res
}

// lastingContainers returns the regular containers and the sidecars.
func lastingContainers(pod *corev1.Pod) (lasting []*corev1.Container) {
	for i := range pod.Spec.Containers {
		lasting = append(lasting, &pod.Spec.Containers[i])
	}
	for i := range pod.Spec.InitContainers {
		if c := &pod.Spec.InitContainers[i]; c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			lasting = append(lasting, c)
		}
	}
	return lasting
}

func statusOf(pod *corev1.Pod, name string) corev1.ContainerStatus {
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses} {
		if at := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == name }); at >= 0 {
			return statuses[at]
		}
	}
	return corev1.ContainerStatus{}
}

func ownLimit(pod *corev1.Pod, container *corev1.Container, r resourceID) float64 {
	return limitInForce(&container.Resources, statusOf(pod, container.Name).Resources, r)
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
