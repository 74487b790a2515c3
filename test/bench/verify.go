package main

import (
	"errors"
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

// tolerance leaves room for the summary's whole-second times, a second in ten at worst.
const tolerance = 0.12

// verifyPods returns an error unless the list is the workload's pods, each with its load.
func (w workload) verifyPods(list []metrics.PodMetrics) error {
	served := make(map[types.NamespacedName][]metrics.ContainerMetrics, len(list))
	for _, pod := range list {
		served[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}] = pod.Containers
	}
	if len(list) != w.pods() {
		return fmt.Errorf("served %d pods of %d", len(list), w.pods())
	}
	for i := range w.pods() {
		pod := w.pod(i, 0)
		name := types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
		if err := verifyContainers(served[name], pod.Containers); err != nil {
			return fmt.Errorf("pod %s on %s: %w", name, nodeName(w.nodeOf(i)), err)
		}
	}
	return nil
}

func verifyContainers(served []metrics.ContainerMetrics, want []kubeletsim.Container) error {
	if len(served) != len(want) {
		return fmt.Errorf("served %d containers of %d", len(served), len(want))
	}
	for _, c := range want {
		i := slices.IndexFunc(served, func(s metrics.ContainerMetrics) bool { return s.Name == c.Name })
		if i < 0 {
			return fmt.Errorf("container %s is missing", c.Name)
		}
		usage := served[i].Usage
		if err := errors.Join(near(usage, corev1.ResourceCPU, c.Load.Cores), near(usage, corev1.ResourceMemory, c.Load.Memory)); err != nil {
			return fmt.Errorf("container %s: %w", c.Name, err)
		}
	}
	return nil
}

func near(usage corev1.ResourceList, name corev1.ResourceName, want float64) error {
	quantity := usage[name]
	if got := quantity.AsApproximateFloat64(); math.Abs(got-want) > tolerance*want {
		return fmt.Errorf("%s is %.4g, and the load is %.4g", name, got, want)
	}
	return nil
}
