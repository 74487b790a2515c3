package doctor

import (
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

const (
	onWeb   = "hpa/web -n shop"
	aPatch  = "kubectl patch"
	anyYAML = "kind: HorizontalPodAutoscaler"
)

func (w *world) besideWithMirrors() cluster { return withCustomMetrics(w.besideAnother()) }

// adapter is another server for custom metrics, at the version that the HPA then prefers.
func adapter() cluster {
	return cluster{
		pathCustomGroup: text(`{"preferredVersion":{"version":"v1beta1"}}`),
		"/apis/apiregistration.k8s.io/v1/apiservices/v1beta1.custom.metrics.k8s.io": registration("prometheus-adapter", ""),
	}
}

func TestWhereHoldfastServesTheHPANoMirrorIsOffered(t *testing.T) {
	for _, args := range []string{onWeb, ""} {
		call(t, args, withCustomMetrics(newWorld().cluster())).says(0).omits(aPatch, "Hint", "would stall")
		call(t, args, newWorld().cluster()).says(0).omits("Hint")
		call(t, args, withCustomMetrics(newWorld().aiming(cpuTarget(50), cpuMirror(50)).cluster())).says(0, "can go", "--hpa-yaml=remove").omits(aPatch)
	}
	call(t, "--hpa-yaml=add", withCustomMetrics(newWorld().cluster())).says(2, "no custom metric").omits(anyYAML)
}

func TestAManagedAutoscalerGetsNoPatch(t *testing.T) {
	helm := map[string]string{"meta.helm.sh/release-name": "shop"}
	for phrase, meta := range map[string]metav1.ObjectMeta{
		"Helm manages":    {Annotations: helm},
		"Flux manages":    {Annotations: helm, Labels: map[string]string{"helm.toolkit.fluxcd.io/name": "shop"}},
		"Argo CD manages": {Annotations: map[string]string{"argocd.argoproj.io/tracking-id": "shop"}},
		"Argo CD":         {ManagedFields: []metav1.ManagedFieldsEntry{{Manager: "argocd-controller"}}},
		"KEDA owns":       {Annotations: helm, OwnerReferences: ownedBy("ScaledObject", "web")}, // KEDA copies annotations
		"Kafka owns":      {OwnerReferences: ownedBy("Kafka", "web")},
	} {
		w := newWorld()
		meta.Namespace, meta.Name = "shop", "web"
		w.web().ObjectMeta = meta
		for _, got := range []outcome{call(t, onWeb, w.besideWithMirrors()).says(0), call(t, onWeb+" --hpa-yaml=add", w.besideWithMirrors())} {
			if got.says(got.code, phrase).omits(aPatch); strings.HasSuffix(phrase, "owns") {
				got.says(got.code, "cannot be done").omits(anyYAML)
			} else {
				got.says(got.code, anyYAML, "name: holdfast_cpu_utilization")
			}
		}
	}
}

// metricsIn returns the metrics of each HPA in a stream of YAML.
func metricsIn(got outcome) map[string][]autoscalingv2.MetricSpec {
	metrics := map[string][]autoscalingv2.MetricSpec{}
	for _, document := range strings.Split(got.text, "---\n")[1:] {
		var a autoscalingv2.HorizontalPodAutoscaler
		if err := yaml.UnmarshalStrict([]byte(document), &a); err != nil {
			got.t.Fatalf("%v in:\n%s", err, document)
		}
		metrics[a.Namespace+"/"+a.Name] = a.Spec.Metrics
	}
	return metrics
}

func TestYAMLForAllAutoscalers(t *testing.T) {
	type specs = []autoscalingv2.MetricSpec
	bytes := autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: new(resource.MustParse("500Mi"))}
	memory := autoscalingv2.MetricSpec{Type: "ContainerResource", ContainerResource: &autoscalingv2.ContainerResourceMetricSource{Name: corev1.ResourceMemory, Container: "app", Target: bytes}}
	memoryMirror := autoscalingv2.MetricSpec{Type: "Pods", Pods: &autoscalingv2.PodsMetricSource{Target: bytes, Metric: autoscalingv2.MetricIdentifier{
		Name: "holdfast_memory_usage", Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"container": "app"}},
	}}}
	byExpression := *memoryMirror.DeepCopy()
	byExpression.Pods.Metric.Selector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "container", Operator: "In", Values: []string{"app"}}}}
	queue := autoscalingv2.MetricSpec{Type: "External", External: &autoscalingv2.ExternalMetricSource{Metric: autoscalingv2.MetricIdentifier{Name: "queue"}, Target: bytes}}
	for name, test := range map[string]struct{ has, added, removed specs }{
		"untouched":     {specs{cpuTarget(50), queue, memory}, specs{cpuTarget(50), queue, memory, cpuMirror(50), memoryMirror}, nil},
		"in step":       {specs{cpuMirror(50), cpuTarget(50)}, nil, specs{cpuTarget(50)}},
		"an expression": {specs{memory, byExpression}, nil, specs{memory}},
		"drifted":       {specs{cpuTarget(80), cpuMirror(50)}, specs{cpuTarget(80), cpuMirror(80)}, specs{cpuTarget(80)}},
		"mirrors alone": {specs{cpuMirror(60), memoryMirror}, specs{cpuTarget(60), memory, cpuMirror(60), memoryMirror}, specs{cpuTarget(60), memory}},
		"no usage":      {specs{queue}, nil, nil},
	} {
		t.Run(name, func(t *testing.T) {
			c := newWorld().aiming(test.has...).besideWithMirrors()
			added := metricsIn(call(t, "--hpa-yaml=add", c).says(1))
			expectEqual(t, specs{cpuTarget(50), cpuMirror(50)}, added["shop/pay"])
			expectEqual(t, test.added, added["shop/web"])

			// An uninstall's Job may only list HPAs, and stops the uninstall unless it exits with 0.
			onlyHPAs := cluster{pathAutoscalers: c[pathAutoscalers]}
			for path := range healthyCluster() {
				onlyHPAs[path] = func(http.ResponseWriter, *http.Request) { t.Errorf("%s was read", path) }
			}
			expectEqual(t, test.removed, metricsIn(call(t, "--hpa-yaml=remove", onlyHPAs).says(min(len(test.removed), 1)))["shop/web"])
		})
	}
	call(t, "--hpa-yaml=remove", cluster{pathAutoscalers: refusal(403)}).says(2, "You lack list on horizontalpodautoscalers")
	call(t, "", newWorld().besideWithMirrors()).says(0, "a wedge would stall:\n    shop/pay\n    shop/web\n", "holdfast doctor --hpa-yaml=add")
}

func TestDriftIsNamedWithItsFix(t *testing.T) {
	const drift = "holdfast_cpu_utilization has a target of 50, but cpu has one of 80%"
	w := newWorld().aiming(cpuTarget(80), cpuMirror(50))
	call(t, onWeb, w.besideWithMirrors()).says(1, drift, aPatch, `"averageValue":"80"`)
	call(t, "", w.besideWithMirrors()).says(1, drift, "--hpa-yaml=add")
	call(t, onWeb, withCustomMetrics(w.cluster())).says(1, drift, "--hpa-yaml=remove").omits(aPatch)
}

func TestNothingIsOfferedUnlessTheHPAWouldGetMirrors(t *testing.T) {
	for phrase, changes := range map[string]cluster{
		"v1beta1.custom.metrics.k8s.io, at Service kube-system/prometheus-adapter": adapter(),
		"v1beta2.custom.metrics.k8s.io, at Service kube-system/stackdriver": {
			pathCustom: text(`{"resources":[{"name":"pods/qps"}]}`), pathCustomRegistration: registration("stackdriver", ""),
		},
		"customMetrics.enabled": {pathCustomGroup: nil, pathCustom: nil, pathCustomRegistration: nil},
		"does not answer":       {pathCustom: refusal(503), pathCustomRegistration: nil},
	} {
		c := newWorld().besideWithMirrors()
		call(t, onWeb, c, changes).says(0, phrase).omits(aPatch, anyYAML, "--hpa-yaml")
		call(t, "", c, changes).says(0, phrase).omits("--hpa-yaml")
		call(t, "--hpa-yaml=add", c, changes).says(2, phrase).omits(anyYAML)
	}
}

func TestAMirrorThatNobodyServesIsToBeTakenOut(t *testing.T) {
	w := newWorld().aiming(cpuTarget(50), cpuMirror(50))
	for name, changes := range map[string][]cluster{
		"turned off":          {w.besideAnother()},
		"another adapter":     {w.besideWithMirrors(), adapter()},
		"uninstalled":         {w.cluster(), {pathDiscovery: text(`{}`)}},
		"no server is left":   {w.cluster(), {pathV1beta1: nil, pathDiscovery: nil, pathShopMetrics: nil}},
		"off, where replaced": {w.cluster()},
	} {
		t.Run(name, func(t *testing.T) {
			call(t, "", changes...).says(1, "HPA shop/web: never scales down", "--hpa-yaml=remove")
			call(t, onWeb, changes...).says(1, "never scales down", aPatch, `"averageUtilization":50}}}]}]'`).omits("customMetrics.enabled")
		})
	}
	call(t, onWeb, w.besideWithMirrors(), cluster{pathCustomGroup: refusal(403)}).says(2, "You lack").omits("never scales down")
}

func TestAnAutoscalerWithMirrorsAloneIsWarned(t *testing.T) {
	call(t, onWeb, newWorld().aiming(cpuMirror(50)).besideWithMirrors()).says(0, "no Resource metric beside it", aPatch)
}

func TestAMetricsNameStaysTextInThePatch(t *testing.T) {
	const name = "it's $(x)\x7f\u009b\u202e\U0001F600"
	operation := patchOperation("test", "/", name)
	var decoded struct{ Value string }
	if err := json.Unmarshal([]byte(operation), &decoded); err != nil || decoded.Value != name || !regexp.MustCompile(`^[ -&(-~]+$`).MatchString(operation) {
		t.Errorf("the operation is %q: %v", operation, err)
	}
}

func TestAnOwnersKindStaysInItsComment(t *testing.T) {
	w := newWorld()
	w.web().OwnerReferences = ownedBy("X\nkind: Secret", "web")
	call(t, onWeb+" --hpa-yaml=add", w.besideWithMirrors()).says(1, "cannot be done").omits("\nkind: Secret")
}
