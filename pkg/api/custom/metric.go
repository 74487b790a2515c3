package custom

import (
	"cmp"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/holdfast-metrics/holdfast/pkg/api/autoscaler"
	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

// metric is one of the things that can be asked of a pod.
type metric struct {
	autoscaler.Metric
	name string
	// ofRequest is set for a percentage of the request. Other metrics count nanocores or bytes.
	ofRequest bool
}

func allMetrics() []metric {
	cpu, memory := autoscaler.Metric{Resource: corev1.ResourceCPU}, autoscaler.Metric{Resource: corev1.ResourceMemory}
	return []metric{
		{cpu, holdfast.CPUUsage, false},
		{cpu, holdfast.CPUUtilization, true},
		{memory, holdfast.MemoryUsage, false},
		{memory, holdfast.MemoryUtilization, true},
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

// percent rounds down, as the HPA does. It adds up thousandths in an int64, and a request of one byte must not overflow that.
func percent(use, request float64) float64 { return min(math.Floor(100*use/request), math.MaxInt32) }

// matchResourceMetric lowers percentages until the HPA makes no more of them than of its Resource metric. There it divides total use
// by total requests and rounds that down, but of these it takes a plain mean, and a hair above the tolerance is one more replica.
func (m metric) matchResourceMetric(figures []figure, pods []autoscaler.Pod) {
	var counted []*figure
	var sum, used, requested, allRequested, all float64
	for i := range figures {
		if f := &figures[i]; !f.pod.Terminating {
			use, _ := m.Use(f.pod.Given)
			counted, sum, used, requested = append(counted, f), sum+f.value, used+use, requested+m.Request(f.pod.Pod)
		}
	}
	for i := range pods { // going up, the HPA works it out again with the other pods as idle
		if !pods[i].Terminating {
			allRequested, all = allRequested+m.Request(pods[i].Pod), all+1
		}
	}
	if len(counted) == 0 {
		return
	}
	slices.SortStableFunc(counted, func(a, b *figure) int { return cmp.Compare(a.value, b.value) })
	// Each gives up an equal share, or all that it has. Where requests are alike, that is a point or so.
	excess := max(sum-min(percent(used, requested)*float64(len(counted)), percent(used, allRequested)*all), 0)
	for i, f := range counted {
		share := min(math.Floor(excess/float64(len(counted)-i)), f.value)
		f.value, excess = f.value-share, excess-share
	}
}

func (m metric) quantity(value float64) resource.Quantity {
	switch {
	case m.ofRequest:
		return *resource.NewQuantity(int64(value), resource.DecimalSI)
	case m.Resource == corev1.ResourceCPU:
		return *resource.NewScaledQuantity(int64(value), resource.Nano)
	default:
		return *resource.NewQuantity(int64(value), resource.BinarySI)
	}
}
