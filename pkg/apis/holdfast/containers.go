package holdfast

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// LastingContainers returns the containers that run for as long as their pod does: the regular ones, and the sidecars.
func LastingContainers(spec *corev1.PodSpec) []corev1.Container {
	containers := slices.Clip(spec.Containers)
	for _, container := range spec.InitContainers {
		if policy := container.RestartPolicy; policy != nil && *policy == corev1.ContainerRestartPolicyAlways {
			containers = append(containers, container)
		}
	}
	return containers
}
