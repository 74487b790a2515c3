package doctor

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

func TestWhatTheHPAIsGivenAndWhy(t *testing.T) {
	for _, args := range []string{onWeb, "", "b"} {
		call(t, args, newWorld().wedge().estimating().cluster()).says(1, "metrics.k8s.io gives it figures for 4 of 4 running pods. 2 of 4 pods: lost, and estimated from fresh siblings.\n")
		call(t, args, newWorld().wedge().cluster()).says(1, "figures for 2 of 4 running pods. It counts the others as idle going up")

		c := newWorld().wedge().aiming(cpuTarget(50), cpuMirror(50)).besideWithMirrors()
		c[pathCustom+"/namespaces/shop/pods/*/"+holdfast.CPUUtilization] = selecting("app=web",
			text(`{"items":[{"describedObject":{"name":"web-0"}},{"describedObject":{"name":"web-1"}},{"describedObject":{"name":"web-2"}},{"describedObject":{"name":"web-3"}}]}`))
		call(t, args, c).says(1, "figures for 2 of 4 running pods. holdfast_cpu_utilization gives it figures for 4 of 4 running pods.\n")
	}
}

func TestUnreadableTargetsAreNamedBeforeAnyWedge(t *testing.T) {
	w := newWorld()
	w.warnings = []string{holdfast.TargetsUnknown + ": it lacks get on */scale in all API groups"}
	for _, args := range []string{onWeb, ""} {
		call(t, args, w.cluster()).says(1, "it lacks get on */scale")
	}
	call(t, "--skip-workloads", w.cluster()).says(0)
}

func TestBesideAnotherServerOnlyWhatThatLacksHarmsAutoscalers(t *testing.T) {
	w := newWorld().wedge()
	w.toHPA = []string{"web-2", "web-3"}
	call(t, "b", w.besideAnother()).says(1, "HPA shop/pay, of").omits("HPA shop/web, of")

	// An exporter keeps b's pods live in holdfast, but not in the other server.
	c := newWorld().besideAnother()
	c[pathShopMetrics] = items("web-0", "web-1")
	call(t, onWeb, c).says(1, "figures for 2 of 4 running pods", "the other server")
	c[holdfast.Path(holdfast.Own)+"/nodes/b/diagnosis"] = diagnosed(holdfast.StateFresh, holdfast.CauseHung, "restart")
	call(t, "b", c).says(1, "HPA shop/web, of Deployment/web: 2 of 4 pods affected")
}

func TestAForeignPodIsNamed(t *testing.T) {
	w := newWorld()
	w.pods[0].Labels["app"] = "web"
	for _, args := range []string{onWeb, "-n shop", ""} {
		call(t, args, w.cluster()).says(1, "HPA shop/web: counts pod pay-0, of Deployment/pay", "app=web")
	}
	w.pods[0].Status.Phase = corev1.PodFailed
	call(t, onWeb, w.cluster()).says(0)

	// An operator's object has its pods through others, so nothing says whose they should be.
	w = newWorld()
	for i := range w.pods {
		w.pods[i].OwnerReferences = ownedBy("StatefulSet", fmt.Sprint("shard-", i))
	}
	call(t, onWeb, w.cluster()).says(0)
}

func TestWhatInAPodMisleadsTheHPA(t *testing.T) {
	for _, test := range []struct {
		change func(*corev1.Pod)
		code   int
		phrase string
	}{
		{func(p *corev1.Pod) { p.Spec.Containers[0].Resources.Requests = nil }, 1, "pod web-1 has no spec.containers[app].resources.requests.cpu"},
		{func(p *corev1.Pod) {
			p.Spec.InitContainers = []corev1.Container{{Name: "setup"}, {Name: "mesh", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}}
		}, 1, "pod web-1 has no spec.initContainers[mesh].resources.requests.cpu"},
		{func(p *corev1.Pod) { p.Spec.Containers[0].Resources = requesting(0) }, 1, "pod web-1 has 0 for resources.requests.cpu"},
		{func(p *corev1.Pod) { p.Spec.Resources = new(requesting(0)) }, 1, "pod web-1 has 0 for resources.requests.cpu"},
		{func(p *corev1.Pod) {
			p.Spec.Resources, p.Spec.Containers[0].Resources.Requests = new(requesting(500)), nil
		}, 0, "Healthy"},
		{func(p *corev1.Pod) {
			p.Spec.Resources, p.Spec.Overhead = new(requesting(500)), requesting(250).Requests
		}, 0, "pod web-1 has spec.overhead"},
		{func(p *corev1.Pod) {
			p.Status.EphemeralContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}
		}, 0, "pod web-1 runs one of its spec.ephemeralContainers"},
		{func(p *corev1.Pod) {
			p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodResizePending, Status: corev1.ConditionTrue}}
		}, 0, "pod web-1 has not been resized"},
		{func(p *corev1.Pod) {
			p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse, Reason: "ReadinessGatesNotReady"}}
		}, 0, "pod web-1 waits for its spec.readinessGates"},
	} {
		w := newWorld()
		test.change(&w.pods[3])
		call(t, onWeb, w.cluster()).says(test.code, test.phrase)
	}
	w := newWorld().aiming(autoscalingv2.MetricSpec{ContainerResource: &autoscalingv2.ContainerResourceMetricSource{Name: corev1.ResourceCPU, Container: "ap"}})
	call(t, onWeb, w.cluster()).says(1, "pod web-0 has no spec.containers[ap]")
}

// asEditor refuses all that is outside the namespace shop.
func asEditor() cluster {
	c := cluster{}
	for _, path := range []string{pathV1beta1, pathNodes, pathNodes + "/b", pathNodeMetrics, pathPodMetrics, pathDiagnosis("a"), pathDiagnosis("b"), pathAutoscalers} {
		c[path] = refusal(http.StatusForbidden)
	}
	return c
}

func TestOneNamespacesEditorIsToldWhichPodsAreLost(t *testing.T) {
	wedged := newWorld().wedge().cluster()
	call(t, onWeb, wedged, asEditor()).says(1, "Pod shop/web-2: Stale (Timeout) on node b", "Pod shop/web-3: Stale", "2 of 4 pods affected", "nodes/diagnosis")
	call(t, "pod/pay-1 -n shop", wedged, asEditor()).says(1, "Pod shop/pay-1: Missing on node b")
	call(t, "-n shop", wedged, asEditor()).says(1, "Deployment shop/web  2 of 4 pods affected")
	call(t, onWeb, newWorld().cluster(), asEditor()).says(0, "figures for 4 of 4")
}

func TestANamespaceNarrowsTheWorkloads(t *testing.T) {
	c := newWorld().wedge().cluster()
	c["/apis/autoscaling/v2/namespaces/quiet/horizontalpodautoscalers"], c[pathDiscovery+"/namespaces/quiet/pods"] = items(), items()
	for _, args := range []string{"", "b "} {
		call(t, args+"-n shop", c).says(1, "RuntimeHung", "Deployment shop/web", "HPA shop/web")
		call(t, args+"-n quiet", c).says(1, "RuntimeHung").omits("Deployment", "HPA shop")
	}
}

// counted counts the requests to a cluster's paths.
func counted(c cluster, requests *atomic.Int64) cluster {
	for path, handler := range c {
		c[path] = func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			handler(w, r)
		}
	}
	return c
}

func TestAutoscalersWithNoPodOnANodeCostItsExaminationNothing(t *testing.T) {
	var few, many atomic.Int64
	w := newWorld().wedge()
	call(t, "b", counted(w.cluster(), &few)).says(1, "HPA shop/web")
	for i := range 250 {
		w.deploy(fmt.Sprint("app", i), "a")
	}
	call(t, "b", counted(w.cluster(), &many)).says(1, "HPA shop/web")
	expectEqual(t, few.Load(), many.Swap(0))

	c := w.cluster()
	c["/apis/apps/v1/namespaces/shop/replicasets"] = items()
	call(t, "b", counted(c, &many)).says(1, "HPA shop/web")
	expectEqual(t, few.Load(), many.Load())
}

func TestAMissingPermissionCostsOnlyItsPart(t *testing.T) {
	for path, phrases := range map[string][]string{
		pathAutoscalers: {"You lack list on horizontalpodautoscalers", "Deployment shop/pay"},
		"/apis/apps/v1/namespaces/shop/replicasets":           {"You lack list on replicasets", "Deployment shop/pay ", "HPA shop/web, of"},
		"/apis/apps/v1/namespaces/shop/deployments/pay/scale": {"You lack get on deployments/scale", "HPA shop/web, of"},
	} {
		call(t, "", newWorld().wedge().cluster(), cluster{path: refusal(http.StatusForbidden)}).says(1, append(phrases, "RuntimeHung: 1 node")...)
	}
}

func TestAWorkingAutoscalerIsHealthy(t *testing.T) {
	w := newWorld()
	w.web().Spec.ScaleTargetRef.APIVersion = "apps/v1beta2" // which is no longer served
	w.web().Status.Conditions = append(w.web().Status.Conditions, autoscalingv2.HorizontalPodAutoscalerCondition{Type: "ScaledToZero", Status: corev1.ConditionFalse})
	w.pods[3].DeletionTimestamp = new(metav1.Now())
	for _, args := range []string{onWeb, "hpa web -n shop", "hpas/web -n shop", "HorizontalPodAutoscaler.v2.autoscaling/web -n shop -o JSON"} {
		call(t, args, w.cluster()).says(0, "figures for 3 of 3 running pods")
	}
	w.web().Spec.ScaleTargetRef.Kind = "Deploymnet"
	call(t, onWeb, w.cluster()).says(1, "Deploymnet/web does not exist")
}

func TestAStuckAutoscalerIsAFaultUnlessWorkloadsAreSkipped(t *testing.T) {
	w := newWorld().wedge()
	w.states = nil
	call(t, "", w.cluster()).says(1, "HPA shop/pay: does not scale (FailedGetResourceMetric)", "holdfast doctor hpa/pay -n shop")
	call(t, "--skip-workloads", w.cluster()).says(0)
}
