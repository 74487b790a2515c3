package cluster

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

// setRequests counts them as the HPA does. So they are the spec's, even while a resize in place is pending.
func setRequests(slim *Pod, pod *corev1.Pod) {
	var requests []corev1.ResourceList
	for _, container := range holdfast.LastingContainers(&pod.Spec) {
		requests = append(requests, container.Resources.Requests)
		if i := slim.ContainerIndex(container.Name); i >= 0 {
			slim.Containers[i].Requests = total(container.Resources.Requests)
		}
	}
	if resourcehelper.IsPodLevelRequestsSet(pod) {
		requests = []corev1.ResourceList{resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})}
	}
	slim.Requests = total(requests...)
}

// total adds up requests. A resource that any of them lacks has no total, and gives 0.
func total(requests ...corev1.ResourceList) holdfast.Amount {
	sum := func(name corev1.ResourceName, scale resource.Scale) (sum int64) {
		for _, list := range requests {
			quantity, stated := list[name]
			if !stated {
				return 0
			}
			sum += quantity.ScaledValue(scale)
		}
		return sum
	}
	return holdfast.Amount{MilliCores: sum(corev1.ResourceCPU, resource.Milli), MemoryBytes: sum(corev1.ResourceMemory, 0)}
}
