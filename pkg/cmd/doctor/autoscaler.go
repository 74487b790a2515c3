package doctor

import (
	"fmt"
	"slices"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
)

// autoscaler is an HPA. What it does is read from its status, and never calculated a second time:
// that would depend on its version, its controller's flags, and metrics that doctor cannot see.
type autoscaler struct {
	autoscalingv2.HorizontalPodAutoscaler
	// scale is its target's, and pods are all that the scale's selector matches. err is from reading them.
	scale *autoscalingv1.Scale
	pods  []*pod
	err   error
}

func (a *autoscaler) String() string { return "HPA " + a.Namespace + "/" + a.Name }

func (a *autoscaler) running() []*pod {
	return slices.DeleteFunc(slices.Clone(a.pods), func(p *pod) bool { return !p.isRunning() })
}

// condition returns the zero condition if the HPA has none of that type.
func (a *autoscaler) condition(kind autoscalingv2.HorizontalPodAutoscalerConditionType) autoscalingv2.HorizontalPodAutoscalerCondition {
	for _, c := range a.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return autoscalingv2.HorizontalPodAutoscalerCondition{}
}

// isOff reports whether someone has scaled the target to 0, which the HPA takes for an order to leave it alone.
func (a *autoscaler) isOff() bool {
	return a.condition(autoscalingv2.ScalingActive).Reason == "ScalingDisabled"
}

// current returns the metrics' values in the spec's order, with an empty one for each that failed.
// It is nil until the HPA has caught up with its spec.
func (a *autoscaler) current() []autoscalingv2.MetricStatus {
	if len(a.Status.CurrentMetrics) != len(a.Spec.Metrics) {
		return nil
	}
	return a.Status.CurrentMetrics
}

// hasValueFor reports whether the status shows a value for the spec's metric at an index.
func (a *autoscaler) hasValueFor(index int) bool {
	return a.current() != nil && a.current()[index].Type != ""
}

// failingMetrics names the metrics for which the HPA shows <unknown>. Without replicas, that is to be expected.
func (a *autoscaler) failingMetrics() string {
	var names []string
	for i := range a.current() {
		if !a.hasValueFor(i) && a.Status.CurrentReplicas > 0 {
			names = append(names, metricName(a.Spec.Metrics[i]))
		}
	}
	return strings.Join(names, " and ")
}

// check puts the HPA's status into words.
func (a *autoscaler) check() Check {
	check := Check{Subject: a.String(), Verdict: Degraded}
	able, active := a.condition(autoscalingv2.AbleToScale), a.condition(autoscalingv2.ScalingActive)
	isPinned := a.Spec.MinReplicas != nil && *a.Spec.MinReplicas == a.Spec.MaxReplicas
	switch {
	case able.Status == corev1.ConditionFalse:
		check.Detail = "cannot scale (" + able.Reason + "): " + able.Message
	case active.Status == "":
		check.Verdict, check.Detail, check.Fix = Unknown, "has no status yet", "Ask again in 15 s. If it lasts, check kube-controller-manager."
	case a.isOff():
		check.Detail, check.Fix = "is off, because its target has 0 replicas", "Scale the target to 1 or more."
	case active.Status == corev1.ConditionFalse:
		check.Detail = "does not scale (" + active.Reason + "): " + active.Message
	case a.failingMetrics() != "":
		check.Detail = "has no value for " + a.failingMetrics() + onlyUp
	case a.condition(autoscalingv2.ScalingLimited).Reason == "TooManyReplicas" && !isPinned:
		check.Detail = fmt.Sprintf("maxReplicas holds it back at %s%s", count(int(a.Spec.MaxReplicas), "replica"), a.readings())
		check.Fix = "Raise its spec.maxReplicas, if the load is real."
	default:
		check.Verdict, check.Detail = Healthy, "wants "+count(int(a.Status.DesiredReplicas), "replica")+a.readings()
	}
	return check
}

const onlyUp = ", so it can scale up on its other metrics, but not down"

// effect says what it costs the HPA that some of its target's pods are held or lost.
func (a *autoscaler) effect(target AffectedWorkload) string {
	switch {
	case a.condition(autoscalingv2.ScalingActive).Status == corev1.ConditionFalse:
		return "It shows <unknown>, and does not scale."
	case a.failingMetrics() != "":
		return "It has no value for " + a.failingMetrics() + onlyUp + "."
	case target.LostPods == 0:
		return "It acts on held values, and loses those pods when their short hold ends."
	case len(a.missingMirrors()) == 0:
		return "It also has holdfast's metrics, which estimate those pods from the others."
	default:
		return "Without those pods, its CPU and memory metrics may ask for too few replicas under load, and too many after it."
	}
}

// readings compares each metric of the pods with its target, as a clause that may be empty.
func (a *autoscaler) readings() string {
	var readings []string
	for i, status := range a.current() {
		var current autoscalingv2.MetricValueStatus
		var target autoscalingv2.MetricTarget
		spec := a.Spec.Metrics[i]
		switch {
		case status.Resource != nil && spec.Resource != nil:
			current, target = status.Resource.Current, spec.Resource.Target
		case status.ContainerResource != nil && spec.ContainerResource != nil:
			current, target = status.ContainerResource.Current, spec.ContainerResource.Target
		case status.Pods != nil && spec.Pods != nil:
			current, target = status.Pods.Current, spec.Pods.Target
		}
		if current.AverageUtilization != nil && target.AverageUtilization != nil {
			readings = append(readings, fmt.Sprintf("%s at %d%% for a target of %d%%", metricName(spec), *current.AverageUtilization, *target.AverageUtilization))
		} else if current.AverageValue != nil && target.AverageValue != nil {
			readings = append(readings, fmt.Sprintf("%s at %s for a target of %s", metricName(spec), current.AverageValue, target.AverageValue))
		}
	}
	if len(readings) == 0 {
		return ""
	}
	return ", with " + strings.Join(readings, ", and ")
}

func metricName(spec autoscalingv2.MetricSpec) string {
	switch {
	case spec.Resource != nil:
		return string(spec.Resource.Name)
	case spec.ContainerResource != nil:
		return string(spec.ContainerResource.Name) + " of container " + spec.ContainerResource.Container
	case spec.Pods != nil:
		return spec.Pods.Metric.Name
	case spec.Object != nil:
		return spec.Object.Metric.Name
	case spec.External != nil:
		return spec.External.Metric.Name
	default:
		return string(spec.Type)
	}
}

func doctorCommand(namespace, name string) string {
	return "holdfast doctor hpa/" + name + " -n " + namespace
}
