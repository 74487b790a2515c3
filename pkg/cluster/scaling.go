package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

// KeepScaling gives every pod its Scaling, at about 100 bytes each. Call it before Run.
func (c *Cluster) KeepScaling() { c.keepsScaling = true }

func (c *Cluster) slimPod(pod *corev1.Pod) *Pod {
	if c.keepsScaling {
		return slimPodWithScaling(pod)
	}
	return SlimPod(pod)
}

// slimPodWithScaling counts requests as the HPA does. So they are the spec's, even while a resize in place is pending.
func slimPodWithScaling(pod *corev1.Pod) *Pod {
	slim := SlimPod(pod)
	scaling := &Scaling{ContainerRequests: make([]holdfast.Amount, len(slim.Containers))}
	slim.Scaling = scaling
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			scaling.Ready, scaling.ReadyChanged = condition.Status == corev1.ConditionTrue, condition.LastTransitionTime.Time
		}
	}

	var requests []corev1.ResourceList
	for _, container := range lastingContainers(&pod.Spec) {
		requests = append(requests, container.Resources.Requests)
		if i := slim.ContainerIndex(container.Name); i >= 0 {
			scaling.ContainerRequests[i] = total(container.Resources.Requests)
		}
	}
	if resourcehelper.IsPodLevelRequestsSet(pod) {
		requests = []corev1.ResourceList{resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})}
	}
	scaling.Requests = total(requests...)
	return slim
}

// lastingContainers returns the regular containers and the sidecars.
func lastingContainers(spec *corev1.PodSpec) []corev1.Container {
	containers := slices.Clip(spec.Containers)
	for _, container := range spec.InitContainers {
		if policy := container.RestartPolicy; policy != nil && *policy == corev1.ContainerRestartPolicyAlways {
			containers = append(containers, container)
		}
	}
	return containers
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
