package doctor

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

const pathAutoscalers = "/apis/autoscaling/v2/horizontalpodautoscalers"

// shop has three Deployments of two pods, each with an HPA. Node b has both pods of pay, and one each of web and cart.
func shop() cluster {
	c := cluster{
		pathNodeMetrics: table(entry{name: "a"}, entry{name: "b", annotations: stale()}),
		"/apis/apps/v1": text(`{"resources":[{"name":"deployments/scale","kind":"Scale"},{"name":"deployments","kind":"Deployment"}]}`),
	}
	var pods, replicaSets, autoscalers []string
	const owned = `{"metadata":{"namespace":"shop","name":"%s","labels":{"app":"%s"},"ownerReferences":[{"controller":true,"kind":"%s","name":"%s"}]}}`
	for _, app := range []string{"cart", "pay", "web"} {
		pods = append(pods, fmt.Sprintf(owned, app+"-0", app, "ReplicaSet", app+"-x"), fmt.Sprintf(owned, app+"-1", app, "ReplicaSet", app+"-x"))
		replicaSets = append(replicaSets, fmt.Sprintf(owned, app+"-x", app, "Deployment", app))
		autoscalers = append(autoscalers, fmt.Sprintf(`{"metadata":{"namespace":"shop","name":"%s-hpa"},"spec":{"metrics":[{"resource":{"name":"cpu"}}],`+
			`"scaleTargetRef":{"apiVersion":"apps/v1","kind":"Deployment","name":%[1]q}},"status":{"conditions":[%s]}}`, app, map[string]string{"pay": failing}[app]))
		c["/apis/apps/v1/namespaces/shop/deployments/"+app+"/scale"] = text(`{"status":{"selector":"app=` + app + `"}}`)
	}
	for path, list := range map[string][]string{"/api/v1/namespaces/shop/pods": pods, "/apis/apps/v1/namespaces/shop/replicasets": replicaSets, pathAutoscalers: autoscalers} {
		c[path] = text(`{"items":[` + strings.Join(list, ",") + `]}`)
	}
	pod := func(name string, state holdfast.State) holdfast.PodDiagnosis {
		return holdfast.PodDiagnosis{Namespace: "shop", Name: name, State: state}
	}
	c[pathDiagnosis("b")] = diagnosed(holdfast.StateStale, holdfast.CauseHung, "restart",
		pod("cart-0", holdfast.StateStale), pod("pay-0", holdfast.StateWithheld), pod("pay-1", holdfast.StateMissing), pod("web-0", holdfast.StateWithheld))
	return c
}

func TestImpactIsWorstFirst(t *testing.T) {
	expectReport(t, examine(t, "", shop()), Degraded, `
Affected autoscalers:
    HPA shop/pay-hpa, of Deployment/pay: 2 of 2 pods lost
      It shows <unknown>, and does not scale.
    HPA shop/web-hpa, of Deployment/web: 1 of 2 pods lost
      Without those pods, its CPU and memory metrics may ask for too few replicas under load, and too many after it.
    HPA shop/cart-hpa, of Deployment/cart: 1 of 2 pods stale
      It acts on held values, and loses those pods when their short hold ends.

Affected workloads:
    Deployment shop/pay   2 of 2 pods affected
    Deployment shop/web   1 of 2 pods affected
    Deployment shop/cart  1 of 2 pods affected
`)
}

func TestAMissingPermissionCostsOnlyItsPart(t *testing.T) {
	c := shop()
	c[pathAutoscalers] = refusal(http.StatusForbidden)
	expectReport(t, examine(t, "", c), Degraded, "You lack list on horizontalpodautoscalers", "RuntimeHung: 1 node", "Deployment shop/pay")
}

func TestOnlyAStalledRolloutIsAFault(t *testing.T) {
	const unready = `E1225 readiness.go:93] "Staying unready" err="another server answers for the API, and this one has no fresh value: node a, for one (%s): Words." cause="%[1]s"`
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	for _, test := range []struct {
		age     time.Duration
		state   corev1.ContainerState
		log     http.HandlerFunc
		verdict Verdict
		phrase  string
	}{
		{time.Minute, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}}, nil, Healthy, "ContainerCreating"},
		{time.Second, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}}, nil, Degraded, "Rollout: stalled"},
		{time.Minute, running, text(fmt.Sprintf(unready, holdfast.CauseStarting)), Healthy, ": Unready"},
		{time.Second, running, text(fmt.Sprintf(unready, holdfast.CauseForbidden)), Degraded, "node a, for one (Forbidden): Words.\n"},
		{time.Second, running, text(`{"msg":"Staying unready","cause":"Forbidden","err":"has no fresh value: Words."}`), Degraded, "value: Words.\n"},
		{time.Second, running, text(`err="has no fresh value: an older release says Forbidden"`), Healthy, "an older release says"},
		{4 * time.Minute, running, refusal(http.StatusForbidden), Degraded, "With get on pods/log"},
	} {
		pod := corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "new", CreationTimestamp: metav1.NewTime(time.Now().Add(-test.age))},
			Status:     corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{State: test.state}}},
		}
		expectReport(t, examine(t, "", cluster{pathPods: pods(pod), pathPods + "/new/log": test.log}), test.verdict, test.phrase)
	}
	expectReport(t, examine(t, "", cluster{
		"/apis/apps/v1/namespaces/kube-system/deployments": text(`{"items":[{"status":{"conditions":[{"type":"ReplicaFailure","status":"True","message":"exceeded quota"}]}}]}`),
	}), Degraded, "no pod can be made: exceeded quota")
}

func TestTheRecordIsDrawnInASCIIOrInBlocks(t *testing.T) {
	now := time.Date(2026, 12, 25, 3, 0, 0, 0, time.UTC)
	d := &holdfast.Diagnosis{Capacity: holdfast.Amount{MilliCores: 4000, MemoryBytes: 16 << 30}}
	for i, milliCores := range []int64{0, 1000, 2000, 3880} {
		d.History = append(d.History, holdfast.HistoryPoint{Time: now.Add(time.Duration(i-9) * time.Minute), Amount: holdfast.Amount{MilliCores: milliCores, MemoryBytes: 15 << 30}})
	}
	d.Outages = []holdfast.Outage{{
		Start: now.Add(-time.Hour), End: now.Add(-50 * time.Minute), Cause: holdfast.CauseHung, Usage: d.History[3].Amount,
		LargestPods: []holdfast.PodAmount{{Namespace: "shop", Name: "db", Amount: holdfast.Amount{MilliCores: 5, MemoryBytes: 9 << 30}}},
	}}
	report := &Report{Time: now, Diagnosis: d}
	expectReport(t, report, "", "Usage over 3m, until 6m ago:\n  CPU     _:=#  3880m (97%)\n  Memory  ####  15360Mi (93%)\n",
		"2026-12-25T02:00:00Z  10m     RuntimeHung  3880m (97%)  15360Mi (93%)  shop/db (5m, 9216Mi)")
	if text := report.text(blockLevels); !strings.Contains(text, "CPU     ▁▃▅█  3880m") {
		t.Errorf("the text for UTF-8 is:\n%s", text)
	}
}

func TestOnlyAnAutoscalerWithNoStandInIsExposed(t *testing.T) {
	for _, test := range []struct {
		node   entry
		beside bool
		want   []string
	}{
		{entry{os: "linux"}, false, nil},
		{entry{os: "windows", exporter: exporterReady}, false, nil},
		{entry{os: "windows"}, false, []string{"shop/web-hpa"}},
		{entry{os: "linux"}, true, []string{"shop/web-hpa"}},
	} {
		c := shop()
		test.node.name = "a"
		c[pathNodes], c[pathNodeMetrics], c[pathPodMetrics] = items("a"), table(test.node), table(entry{namespace: "shop", name: "web-0", node: "a"})
		if test.beside {
			c = beside(c)
		}
		report := examineSubject(t, Subject{NodeSelector: "some"}, c)
		expectReport(t, report, Healthy)
		expectEqual(t, test.want, report.ExposedAutoscalers)
	}
}

func TestAStuckAutoscalerIsAFaultUnlessWorkloadsAreSkipped(t *testing.T) {
	c := cluster{pathAutoscalers: shop()[pathAutoscalers]}
	expectReport(t, examine(t, "", c), Degraded, "HPA shop/pay-hpa: does not scale (FailedGetResourceMetric): words", "holdfast doctor hpa/pay-hpa -n shop")
	expectReport(t, examineSubject(t, Subject{SkipWorkloads: true}, c), Healthy)
}
