package doctor

import (
	"fmt"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
)

// autoscaler is an HPA. What it does is read from its status, and never calculated a second time:
// that would depend on its version, its controller's flags, and metrics that doctor cannot see.
type autoscaler struct {
	autoscalingv2.HorizontalPodAutoscaler
	originals, mirrors []metric
	// scale is its target's, and pods are all that the scale's selector matches. err is from reading them.
	scale *autoscalingv1.Scale
	pods  []*pod
	err   error
	// answers are those to its own queries, asked again by doctor: the one for CPU and memory, and then one for a mirror.
	answers []answer
}

// answer is what a source gives the HPA, and why.
type answer struct {
	source string
	// lacking counts the running pods that have no figure.
	lacking  int
	warnings []string
	err      error
}

func (a *autoscaler) String() string { return "HPA " + a.Namespace + "/" + a.Name }

func (a *autoscaler) target() client.Owner {
	return client.Owner{Namespace: a.Namespace, Kind: a.Spec.ScaleTargetRef.Kind, Name: a.Spec.ScaleTargetRef.Name}
}

func (a *autoscaler) measuresUsage() bool { return len(a.originals)+len(a.mirrors) > 0 }

func (a *autoscaler) running() []*pod { return filter(a.pods, (*pod).isRunning) }

func (a *autoscaler) owns(p *pod) bool { return p.workload == a.target() }

func (a *autoscaler) condition(kind autoscalingv2.HorizontalPodAutoscalerConditionType) autoscalingv2.HorizontalPodAutoscalerCondition {
	return first(a.Status.Conditions, func(c autoscalingv2.HorizontalPodAutoscalerCondition) bool { return c.Type == kind })
}

// isOff reports whether someone has scaled the target to 0, which the HPA takes for an order to leave it alone.
func (a *autoscaler) isOff() bool {
	return a.condition(autoscalingv2.ScalingActive).Reason == "ScalingDisabled"
}

func (a *autoscaler) fault(detail, fix string) []Check {
	return []Check{{a.String(), Degraded, detail, fix}}
}

// check puts the HPA's status into words.
func (a *autoscaler) check() Check {
	check := Check{Subject: a.String(), Verdict: Degraded}
	able, active := a.condition(autoscalingv2.AbleToScale), a.condition(autoscalingv2.ScalingActive)
	isPinned := a.Spec.MinReplicas != nil && *a.Spec.MinReplicas == a.Spec.MaxReplicas
	switch readings, failing := a.readings(); {
	case able.Status == corev1.ConditionFalse:
		check.Detail = "cannot scale (" + able.Reason + "): " + able.Message
	case active.Status == "":
		check.Verdict, check.Detail, check.Fix = Unknown, "has no status yet", "Ask again in 15 s. If it lasts, check kube-controller-manager."
	case a.isOff():
		check.Detail, check.Fix = "is off, because its target has 0 replicas", "Scale the target to 1 or more."
	case active.Status == corev1.ConditionFalse:
		check.Detail = "does not scale (" + active.Reason + "): " + active.Message
	case len(failing) > 0 && a.Status.CurrentReplicas > 0:
		check.Detail = "has no value for " + strings.Join(failing, " and ") + ", so it can scale up on its other metrics, but not down"
	case a.condition(autoscalingv2.ScalingLimited).Reason == "TooManyReplicas" && !isPinned:
		check.Detail = "maxReplicas holds it back at " + count(int(a.Spec.MaxReplicas), "replica") + readings
		check.Fix = "Raise its spec.maxReplicas, if the load is real."
	default:
		check.Verdict, check.Detail = Healthy, "wants "+count(int(a.Status.DesiredReplicas), "replica")+readings
	}
	return check
}

// readings compares each metric of the pods with its target, as a clause that may be empty. It also names the metrics that show <unknown>.
// Once the HPA has caught up with its spec, its status has an entry for each metric in turn, which is empty for one that failed.
func (a *autoscaler) readings() (clause string, failing []string) {
	if len(a.Status.CurrentMetrics) != len(a.Spec.Metrics) {
		return "", nil
	}
	var readings []string
	for i, status := range a.Status.CurrentMetrics {
		m, current := metricOf(a.Spec.Metrics[i]), autoscalingv2.MetricValueStatus{}
		switch {
		case status.Type == "":
			failing = append(failing, m.name)
		case status.Resource != nil:
			current = status.Resource.Current
		case status.ContainerResource != nil:
			current = status.ContainerResource.Current
		case status.Pods != nil:
			current = status.Pods.Current
		}
		if current.AverageUtilization != nil {
			readings = append(readings, fmt.Sprintf("%s at %d%% for a target of %s", m.name, *current.AverageUtilization, m.targetText()))
		} else if current.AverageValue != nil {
			readings = append(readings, fmt.Sprintf("%s at %s for a target of %s", m.name, current.AverageValue, m.targetText()))
		}
	}
	return only(len(readings) > 0, ", with "+strings.Join(readings, ", and ")), failing
}

// given says what the HPA is given now, and why.
func (a *autoscaler) given() string {
	var sentences []string
	running, lacking := len(a.running()), 0
	for _, answer := range a.answers {
		sentence := fmt.Sprintf("%s gives it figures for %d of %s", answer.source, running-answer.lacking, count(running, "running pod"))
		if lacking = answer.lacking; answer.err != nil {
			sentence = answer.source + " gives doctor no answer: " + answer.err.Error()
		}
		sentences = append(append(sentences, sentence), answer.warnings...)
	}
	return strings.Join(sentences, ". ") + "." + only(lacking == running, " It cannot scale on CPU or memory without any.") +
		only(lacking > 0 && lacking < running, " It counts the others as idle going up, and as busy going down.")
}
