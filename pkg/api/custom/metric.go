package custom

import (
	"fmt"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// metric is one of the things that can be asked of a pod.
type metric struct {
	name     string
	resource corev1.ResourceName
	// ofRequest is set for a percentage of the request. Other metrics count nanocores or bytes.
	ofRequest bool
	// container is empty for the whole pod.
	container string
}

func allMetrics() []metric {
	return []metric{
		{name: holdfast.CPUUsage, resource: corev1.ResourceCPU},
		{name: holdfast.CPUUtilization, resource: corev1.ResourceCPU, ofRequest: true},
		{name: holdfast.MemoryUsage, resource: corev1.ResourceMemory},
		{name: holdfast.MemoryUtilization, resource: corev1.ResourceMemory, ofRequest: true},
	}
}

func findMetric(name string) (metric, error) {
	var names []string
	for _, m := range allMetrics() {
		if m.name == name {
			return m, nil
		}
		names = append(names, m.name)
	}
	return metric{}, notFound("holdfast has no metric %q, only %s", name, strings.Join(names, ", "))
}

// unit returns how many nanocores or bytes make 1 of the metric for this pod. The error says why the pod cannot have the metric.
func (m metric) unit(pod *cluster.Pod) (float64, error) {
	requests := pod.Scaling.Requests
	if m.container != "" {
		requests = holdfast.Amount{}
		if i := pod.ContainerIndex(m.container); i >= 0 {
			requests = pod.Scaling.ContainerRequests[i]
		} else if len(pod.Containers) > 0 {
			return 0, fmt.Errorf("has no container %q", m.container)
		}
	}
	requested := float64(requests.MemoryBytes)
	if m.resource == corev1.ResourceCPU {
		requested = float64(requests.MilliCores) * 1e6
	}
	switch {
	case !m.ofRequest:
		return 1, nil
	case requested <= 0:
		return 0, fmt.Errorf("lacks a %s request", m.resource)
	default:
		return requested / 100, nil
	}
}

// use returns the nanocores or bytes in a value, if it has them.
func (m metric) use(value *storage.Value) (use float64, known bool) {
	counts := func(usage storage.Usage) bool { return m.container == "" || usage.Name == m.container }
	if m.resource == corev1.ResourceMemory && value.MemoryUnreliable || !slices.ContainsFunc(value.Usage, counts) {
		return 0, false
	}
	for _, usage := range value.Usage {
		switch {
		case !counts(usage):
		case m.resource == corev1.ResourceCPU:
			use += float64(usage.NanoCores)
		default:
			use += float64(usage.MemoryBytes)
		}
	}
	return use, true
}

// quantity rounds a percentage down, as the HPA does its own. A hair above the target would otherwise be one more replica.
func (m metric) quantity(figure float64) resource.Quantity {
	// The HPA adds up thousandths in an int64, and a request of one byte must not overflow that.
	const maxPercent = math.MaxInt32
	switch {
	case m.ofRequest:
		return *resource.NewQuantity(int64(min(figure, maxPercent)), resource.DecimalSI)
	case m.resource == corev1.ResourceCPU:
		return *resource.NewScaledQuantity(int64(figure), resource.Nano)
	default:
		return *resource.NewQuantity(int64(figure), resource.BinarySI)
	}
}
