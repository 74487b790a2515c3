package doctor

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

// world is the namespace shop, on the Linux node a and the Windows node b. A test changes it, and then serves it.
type world struct {
	pods        []corev1.Pod
	autoscalers []*autoscalingv2.HorizontalPodAutoscaler
	// states has the pods that are not fresh.
	states map[string]holdfast.State
	// toHPA are those of them that the HPA gets.
	toHPA []string
	// warnings come with what the HPA gets.
	warnings []string
}

// newWorld has the Deployments web and pay, each with an HPA. Half of web's pods are on b, and all of pay's.
func newWorld() *world {
	w := &world{states: map[string]holdfast.State{}}
	w.deploy("pay", "b", "b")
	w.deploy("web", "a", "a", "b", "b")
	return w
}

func ownedBy(kind, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{Kind: kind, Name: name, Controller: new(true)}}
}

func requesting(milliCores int64) corev1.ResourceRequirements {
	return corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(milliCores, resource.DecimalSI)}}
}

// deploy adds a Deployment with a pod on each of the nodes, and its HPA, which has a CPU target of 50%.
func (w *world) deploy(app string, nodes ...string) {
	for i, node := range nodes {
		w.pods = append(w.pods, corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: "shop", Name: fmt.Sprint(app, "-", i), OwnerReferences: ownedBy("ReplicaSet", app+"-x"),
				Labels: map[string]string{"app": app, appsv1.DefaultDeploymentUniqueLabelKey: "x"},
			},
			Spec:   corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "app", Resources: requesting(500)}}},
			Status: corev1.PodStatus{Phase: corev1.PodRunning},
		})
	}
	w.autoscalers = append(w.autoscalers, &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: app, UID: "0123"},
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: app},
			MaxReplicas:    20,
			Metrics:        []autoscalingv2.MetricSpec{cpuTarget(50)},
		},
		Status: autoscalingv2.HorizontalPodAutoscalerStatus{
			CurrentReplicas: int32(len(nodes)), DesiredReplicas: int32(len(nodes)),
			Conditions: []autoscalingv2.HorizontalPodAutoscalerCondition{{Type: autoscalingv2.ScalingActive, Status: corev1.ConditionTrue}},
			CurrentMetrics: []autoscalingv2.MetricStatus{{
				Type:     autoscalingv2.ResourceMetricSourceType,
				Resource: &autoscalingv2.ResourceMetricStatus{Name: corev1.ResourceCPU, Current: autoscalingv2.MetricValueStatus{AverageUtilization: new(int32(48))}},
			}},
		},
	})
}

func cpuTarget(percent int32) autoscalingv2.MetricSpec {
	return autoscalingv2.MetricSpec{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{
		Name: corev1.ResourceCPU, Target: autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: &percent},
	}}
}

func cpuMirror(percent int64) autoscalingv2.MetricSpec {
	return autoscalingv2.MetricSpec{Type: autoscalingv2.PodsMetricSourceType, Pods: &autoscalingv2.PodsMetricSource{
		Metric: autoscalingv2.MetricIdentifier{Name: holdfast.CPUUtilization},
		Target: autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: resource.NewQuantity(percent, resource.DecimalSI)},
	}}
}

// aiming gives the HPA web these metrics.
func (w *world) aiming(metrics ...autoscalingv2.MetricSpec) *world {
	w.web().Spec.Metrics = metrics
	return w
}

// estimating has the HPA given web's lost pods, as holdfast does under load.
func (w *world) estimating() *world {
	w.toHPA, w.warnings = []string{"web-2", "web-3"}, []string{"2 of 4 pods: lost, and estimated from fresh siblings"}
	return w
}

func (w *world) web() *autoscalingv2.HorizontalPodAutoscaler { return w.autoscalers[1] }

// wedge stops node b. pay has no value left, and its HPA says so.
func (w *world) wedge() *world {
	w.states = map[string]holdfast.State{"pay-0": holdfast.StateWithheld, "pay-1": holdfast.StateMissing, "web-2": holdfast.StateStale, "web-3": holdfast.StateWithheld}
	w.autoscalers[0].Status.Conditions[0] = autoscalingv2.HorizontalPodAutoscalerCondition{
		Type: autoscalingv2.ScalingActive, Status: corev1.ConditionFalse, Reason: "FailedGetResourceMetric", Message: "no metrics returned",
	}
	return w
}

func (w *world) cluster() cluster {
	c := cluster{
		"/apis":                        text(`{"groups":[{"name":"apps","versions":[{"groupVersion":"apps/v1","version":"v1"}]}]}`),
		"/apis/apps/v1":                text(`{"resources":[{"name":"deployments/scale","kind":"Scale"},{"name":"deployments","kind":"Deployment"}]}`),
		"/api/v1/namespaces/shop/pods": func(out http.ResponseWriter, r *http.Request) { encoded(corev1.PodList{Items: w.selected(r)})(out, r) },
		pathShopMetrics:                w.podMetrics,
		pathPodMetrics:                 w.podMetrics,
	}
	for _, pod := range w.pods {
		c["/api/v1/namespaces/shop/pods/"+pod.Name] = encoded(pod)
	}
	var replicaSets metav1.PartialObjectMetadataList
	for _, a := range w.autoscalers {
		app := a.Spec.ScaleTargetRef.Name
		replicaSets.Items = append(replicaSets.Items, metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: app + "-x", OwnerReferences: ownedBy("Deployment", app)}})
		c["/apis/apps/v1/namespaces/shop/deployments/"+app+"/scale"] = text(`{"spec":{"replicas":2},"status":{"selector":"app=` + app + `"}}`)
		c[pathShopAutoscalers+"/"+a.Name] = encoded(a)
	}
	c["/apis/apps/v1/namespaces/shop/replicasets"] = encoded(replicaSets)
	c[pathAutoscalers] = encoded(map[string][]*autoscalingv2.HorizontalPodAutoscaler{"items": w.autoscalers})
	c[pathShopAutoscalers] = c[pathAutoscalers]
	maps.Copy(c, w.nodes())
	return c
}

const (
	pathShopMetrics     = pathDiscovery + "/namespaces/shop/pods"
	pathAutoscalers     = "/apis/autoscaling/v2/horizontalpodautoscalers"
	pathShopAutoscalers = "/apis/autoscaling/v2/namespaces/shop/horizontalpodautoscalers"
)

func (w *world) selected(r *http.Request) []corev1.Pod {
	selector, _ := labels.Parse(r.FormValue("labelSelector"))
	byField := fields.ParseSelectorOrDie(r.FormValue("fieldSelector"))
	return slices.DeleteFunc(slices.Clone(w.pods), func(pod corev1.Pod) bool {
		return !selector.Matches(labels.Set(pod.Labels)) ||
			!byField.Matches(fields.Set{"metadata.name": pod.Name, "spec.nodeName": pod.Spec.NodeName, "status.phase": string(pod.Status.Phase)})
	})
}

// podMetrics answers doctor with a table, and any other client as it would the HPA.
func (w *world) podMetrics(out http.ResponseWriter, r *http.Request) {
	var rows []entry
	var forHPA metav1.PartialObjectMetadataList
	for _, pod := range w.selected(r) {
		state := w.states[pod.Name]
		if state == "" || slices.Contains(w.toHPA, pod.Name) {
			forHPA.Items = append(forHPA.Items, metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: pod.Name}})
		}
		if row := (entry{namespace: "shop", name: pod.Name, node: pod.Spec.NodeName}); state != holdfast.StateMissing {
			if state != "" {
				row.annotations = stale()
			}
			rows = append(rows, row)
		}
	}
	if r.UserAgent() == "holdfast/doctor" {
		table(rows...)(out, r)
		return
	}
	for _, warning := range w.warnings {
		if r.FormValue("labelSelector") == "app=pay" && !strings.HasPrefix(warning, holdfast.TargetsUnknown) {
			continue
		}
		if r.UserAgent() == holdfast.AsHPA && r.FormValue("limit") == "" {
			out.Header().Add("Warning", fmt.Sprintf("299 - %q", warning))
		}
	}
	encoded(forHPA)(out, r)
}

func (w *world) nodes() cluster {
	now := time.Now()
	b, row := holdfast.Diagnosis{Node: "b", OS: "windows", State: holdfast.StateFresh}, entry{name: "b", os: "windows"}
	if len(w.states) > 0 {
		b, row.annotations = wedged(now), stale()
		b.Node, b.Pods, b.FreshPods = "b", nil, 0
		b.ConditionHeldBack = &holdfast.HeldBack{Rule: "ManyAtOnce", Explanation: "Too many are down."}
		b.Capacity = holdfast.Amount{MilliCores: 4000, MemoryBytes: 16 << 30}
		busy := holdfast.Amount{MilliCores: 3880, MemoryBytes: 15 << 30}
		b.History = []holdfast.HistoryPoint{{Time: now.Add(-9 * time.Minute)}, {Time: now.Add(-5 * time.Minute), Amount: busy}}
		b.LargestPods = []holdfast.PodAmount{{Namespace: "shop", Name: "pay-0", Amount: holdfast.Amount{MilliCores: 240, MemoryBytes: 9 << 30}}}
		b.Outages = []holdfast.Outage{{Start: b.StaleSince, Cause: holdfast.CauseHung, Usage: busy, LargestPods: b.LargestPods}}
	}
	for _, name := range slices.Sorted(maps.Keys(w.states)) {
		b.Pods = append(b.Pods, holdfast.PodDiagnosis{
			Namespace: "shop", Name: name, State: w.states[name], Reason: holdfast.ReasonTimeout, StaleSince: b.StaleSince, LongMissing: w.states[name] == holdfast.StateMissing,
		})
	}
	return cluster{
		pathNodeMetrics:    table(entry{name: "a", os: "linux"}, row),
		pathDiagnosis("b"): encoded(b),
		pathNodes + "/b":   encoded(nodeThatIs("b", corev1.ConditionTrue, "KubeletReady")),
	}
}

func nodeThatIs(name string, ready corev1.ConditionStatus, reason string) corev1.Node {
	return corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{
		{Type: corev1.NodeReady, Status: ready, Reason: reason, LastTransitionTime: metav1.NewTime(time.Now().Add(-time.Hour))},
	}}}
}

// withCustomMetrics has holdfast serve them too.
func withCustomMetrics(c cluster) cluster {
	c[pathCustomRegistration] = registration("holdfast", "")
	c[pathCustomGroup] = text(`{"preferredVersion":{"version":"v1beta2"}}`)
	c[pathCustom] = text(`{"resources":[{"name":"pods/holdfast_cpu_usage"}]}`)
	return c
}

const pathCustomGroup = "/apis/custom.metrics.k8s.io"

// besideAnother is the world beside a server that has only the pods which are fresh.
func (w *world) besideAnother() cluster {
	c := beside(w.cluster())
	c[pathShopMetrics] = w.podMetrics
	return c
}
