package doctor

import (
	"fmt"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

// usage is what a metric of CPU or memory measures.
type usage struct {
	resource corev1.ResourceName
	// container is empty for whole pods.
	container string
	// ofRequest is set for a share of the request.
	ofRequest bool
}

// mirrorNames has the custom metric that mirrors each usage of whole pods.
var mirrorNames = map[usage]string{
	{resource: corev1.ResourceCPU}:                     holdfast.CPUUsage,
	{resource: corev1.ResourceMemory}:                  holdfast.MemoryUsage,
	{resource: corev1.ResourceCPU, ofRequest: true}:    holdfast.CPUUtilization,
	{resource: corev1.ResourceMemory, ofRequest: true}: holdfast.MemoryUtilization,
}

func (u usage) mirrorName() string { return mirrorNames[usage{u.resource, "", u.ofRequest}] }

// metric is one of an HPA's. It has a usage only if it is a Resource or ContainerResource metric,
// which is called an original, or one of holdfast's custom metrics, which is called a mirror.
type metric struct {
	name string
	usage
	isMirror bool
	// target is set only for a metric of the pods. It is in percent for a share of the request.
	target resource.Quantity
}

func metricOf(spec autoscalingv2.MetricSpec) (m metric) {
	var target autoscalingv2.MetricTarget
	switch {
	case spec.Resource != nil:
		m.name, m.resource, target = string(spec.Resource.Name), spec.Resource.Name, spec.Resource.Target
	case spec.ContainerResource != nil:
		m.resource, m.container, target = spec.ContainerResource.Name, spec.ContainerResource.Container, spec.ContainerResource.Target
		m.name = string(m.resource) + " of container " + m.container
	case spec.Pods != nil:
		m.name, target = spec.Pods.Metric.Name, spec.Pods.Target
		for u, name := range mirrorNames {
			if name == m.name {
				m.usage, m.isMirror = u, true
			}
		}
		if selector, err := metav1.LabelSelectorAsSelector(spec.Pods.Metric.Selector); err == nil {
			m.container, _ = selector.RequiresExactMatch(holdfast.ContainerLabel)
		}
	case spec.Object != nil:
		m.name = spec.Object.Metric.Name
	case spec.External != nil:
		m.name = spec.External.Metric.Name
	}
	// The HPA goes by which field is set, whatever the target's type says.
	if target.AverageValue != nil {
		m.target = *target.AverageValue
	} else if target.AverageUtilization != nil {
		m.ofRequest, m.target = true, *resource.NewQuantity(int64(*target.AverageUtilization), resource.DecimalSI)
	}
	return m
}

func (m metric) targetText() string { return m.target.String() + only(m.ofRequest && !m.isMirror, "%") }

func usageMetrics(specs []autoscalingv2.MetricSpec) (originals, mirrors []metric) {
	for _, spec := range specs {
		if m := metricOf(spec); m.isMirror {
			mirrors = append(mirrors, m)
		} else if m.mirrorName() != "" {
			originals = append(originals, m)
		}
	}
	return originals, mirrors
}

func (m metric) measuresSameAs(other metric) bool {
	return m.resource == other.resource && m.container == other.container
}

func (m metric) agreesWith(other metric) bool {
	return m.usage == other.usage && m.target.Equal(other.target)
}

func (m metric) asMirror() autoscalingv2.MetricSpec {
	id := autoscalingv2.MetricIdentifier{Name: m.mirrorName()}
	if m.container != "" {
		id.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{holdfast.ContainerLabel: m.container}}
	}
	target := autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: &m.target}
	return autoscalingv2.MetricSpec{Type: autoscalingv2.PodsMetricSourceType, Pods: &autoscalingv2.PodsMetricSource{Metric: id, Target: target}}
}

func (m metric) asOriginal() autoscalingv2.MetricSpec {
	target := m.asMirror().Pods.Target
	if m.ofRequest {
		target = autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: new(int32(m.target.Value()))}
	}
	if m.container == "" {
		return autoscalingv2.MetricSpec{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{Name: m.resource, Target: target}}
	}
	source := &autoscalingv2.ContainerResourceMetricSource{Name: m.resource, Container: m.container, Target: target}
	return autoscalingv2.MetricSpec{Type: autoscalingv2.ContainerResourceMetricSourceType, ContainerResource: source}
}

// withoutMirrors turns a mirror that has no original into one. An HPA left with no metric would aim at 80% of CPU.
func (a *autoscaler) withoutMirrors() (specs []autoscalingv2.MetricSpec) {
	for _, spec := range a.Spec.Metrics {
		if m := metricOf(spec); !m.isMirror {
			specs = append(specs, spec)
		} else if !slices.ContainsFunc(a.originals, m.measuresSameAs) {
			specs = append(specs, m.asOriginal())
		}
	}
	return specs
}

// withMirrors has one mirror for each original, with its target.
func (a *autoscaler) withMirrors() []autoscalingv2.MetricSpec {
	specs := a.withoutMirrors()
	originals, _ := usageMetrics(specs)
	for _, m := range originals {
		specs = append(specs, m.asMirror())
	}
	return specs
}

// isMirrored reports whether withMirrors would change nothing but the order.
func (a *autoscaler) isMirrored() bool {
	lacksMirror := func(m metric) bool { return !slices.ContainsFunc(a.mirrors, m.agreesWith) }
	return len(a.mirrors) == len(a.originals) && !slices.ContainsFunc(a.originals, lacksMirror)
}

// drift describes the first mirror whose original now has another target, or is empty.
func (a *autoscaler) drift() string {
	for _, m := range a.mirrors {
		if original := first(a.originals, m.measuresSameAs); original.resource != "" && !slices.ContainsFunc(a.originals, m.agreesWith) {
			return fmt.Sprintf("%s has a target of %s, but %s has one of %s, and the larger proposal wins", m.name, m.targetText(), original.name, original.targetText())
		}
	}
	return ""
}
