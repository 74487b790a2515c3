package autoscaler

import (
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
)

// Target is one Resource or ContainerResource metric of an HPA.
type Target struct {
	Metric
	// Percent is of the pods' requests. If it is 0, Average is what each pod should use.
	Percent, Average float64
}

// targetsOf returns those of an HPA's metrics that metrics.k8s.io serves.
func targetsOf(spec *autoscalingv2.HorizontalPodAutoscalerSpec) (targets []Target) {
	add := func(metric Metric, target autoscalingv2.MetricTarget) {
		// The HPA goes by which field is set, whatever the target's type says.
		switch average := target.AverageValue; {
		case average != nil && metric.Resource == corev1.ResourceCPU:
			targets = append(targets, Target{Metric: metric, Average: float64(average.MilliValue()) * 1e6})
		case average != nil:
			targets = append(targets, Target{Metric: metric, Average: average.AsApproximateFloat64()})
		case target.AverageUtilization != nil:
			targets = append(targets, Target{Metric: metric, Percent: float64(*target.AverageUtilization)})
		}
	}
	for _, metric := range spec.Metrics {
		if m := metric.Resource; m != nil {
			add(Metric{Resource: m.Name}, m.Target)
		}
		if m := metric.ContainerResource; m != nil {
			add(Metric{Resource: m.Name, Container: m.Container}, m.Target)
		}
	}
	return targets
}

// KeepLostIfBusy follows Estimate. It leaves the lost pods in only if, with them, one of the HPA's metrics is at or
// above its target. The HPA takes the largest proposal of its metrics, so it then cannot go down. Otherwise they are
// all left out: going down, the HPA counts a pod with no value as busy. With no targets they are left out too.
func KeepLostIfBusy(pods []Pod, targets []Target, now time.Time) {
	if slices.ContainsFunc(targets, func(t Target) bool { return t.isReached(pods, now) }) {
		return
	}
	why := BelowTarget
	if len(targets) == 0 {
		why = TargetUnknown
	}
	for i := range pods {
		if p := &pods[i]; p.IsLost() && p.Given != nil {
			p.leaveOut(why)
		}
	}
}

// isReached counts the same pods as the HPA does. The HPA rounds each figure up, and so never finds less.
func (t Target) isReached(pods []Pod, now time.Time) bool {
	var used, wanted float64
	for i := range pods {
		p := &pods[i]
		if p.Given == nil || p.Terminating || t.Resource == corev1.ResourceCPU && p.isStarting(p.Given, now) {
			continue
		}
		if use, known := t.Use(p.Given); known {
			used, wanted = used+use, wanted+t.Average+t.Percent*t.Request(p.Pod)/100
		}
	}
	return wanted > 0 && used >= wanted
}
