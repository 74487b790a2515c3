package doctor

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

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

// usageMetric is one of an HPA's Resource or ContainerResource metrics, or a mirror: one of holdfast's custom metrics.
type usageMetric struct {
	usage
	isMirror bool
	// index is its place in the spec.
	index  int
	target autoscalingv2.MetricTarget
}

func (a *autoscaler) usageMetrics() (found []usageMetric) {
	for i, spec := range a.Spec.Metrics {
		if m := spec.Resource; m != nil {
			found = append(found, usageMetric{usage{m.Name, "", m.Target.AverageUtilization != nil}, false, i, m.Target})
		}
		if m := spec.ContainerResource; m != nil {
			found = append(found, usageMetric{usage{m.Name, m.Container, m.Target.AverageUtilization != nil}, false, i, m.Target})
		}
		for u, name := range mirrorNames {
			if m := spec.Pods; m != nil && m.Metric.Name == name {
				if m.Metric.Selector != nil {
					u.container = m.Metric.Selector.MatchLabels[holdfast.ContainerLabel]
				}
				found = append(found, usageMetric{u, true, i, m.Target})
			}
		}
	}
	return found
}

func (a *autoscaler) usesResourceMetrics() bool {
	return slices.ContainsFunc(a.usageMetrics(), func(m usageMetric) bool { return !m.isMirror })
}

// missingMirrors returns a mirror, with the same target, for each metric that has none yet.
func (a *autoscaler) missingMirrors() (mirrors []autoscalingv2.MetricSpec) {
	metrics := a.usageMetrics()
	for _, m := range metrics {
		if m.mirrorName() == "" || slices.ContainsFunc(metrics, func(other usageMetric) bool { return other.isMirror && other.usage == m.usage }) {
			continue
		}
		mirror := &autoscalingv2.PodsMetricSource{
			Metric: autoscalingv2.MetricIdentifier{Name: m.mirrorName()},
			Target: autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: m.target.AverageValue},
		}
		if m.ofRequest {
			mirror.Target.AverageValue = resource.NewQuantity(int64(*m.target.AverageUtilization), resource.DecimalSI)
		}
		if m.container != "" {
			mirror.Metric.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{holdfast.ContainerLabel: m.container}}
		}
		mirrors = append(mirrors, autoscalingv2.MetricSpec{Type: autoscalingv2.PodsMetricSourceType, Pods: mirror})
	}
	return mirrors
}

// patchCommand only appends. Its two tests make it fail, and change nothing, when it is
// pasted into another cluster, a second time, or after someone has changed the metrics.
func patchCommand(a *autoscaler, mirrors []autoscalingv2.MetricSpec) script {
	operations := []string{patchOperation("test", "/metadata/uid", a.UID), patchOperation("test", "/spec/metrics", a.Spec.Metrics)}
	for _, mirror := range mirrors {
		operations = append(operations, patchOperation("add", "/spec/metrics/-", mirror))
	}
	return script(fmt.Sprintf("kubectl patch hpa %s -n %s --type=json -p '[%s]'", a.Name, a.Namespace, strings.Join(operations, ",\n  ")))
}

// patchOperation escapes, in JSON's own way, whatever would end a shell's quotes or act on a terminal. A metric's name can have both.
func patchOperation[T any](op, path string, value T) string {
	encoded, _ := json.Marshal(value) // API types always marshal
	var safe strings.Builder
	for _, r := range string(encoded) {
		if r != '\'' && r < unicode.MaxASCII {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	return fmt.Sprintf(`{"op":%q,"path":%q,"value":%s}`, op, path, &safe)
}
