package doctor

import (
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

const (
	pathOwnRegistration    = "/apis/apiregistration.k8s.io/v1/apiservices/v1.holdfast-metrics.github.io"
	pathCustomRegistration = "/apis/apiregistration.k8s.io/v1/apiservices/v1beta2.custom.metrics.k8s.io"
	pathCustom             = "/apis/custom.metrics.k8s.io/v1beta2"
	pathWeb                = "/apis/autoscaling/v2/namespaces/shop/horizontalpodautoscalers/web"

	// Conditions of an HPA.
	active  = `{"type":"ScalingActive","status":"True"}`
	failing = `{"type":"ScalingActive","status":"False","reason":"FailedGetResourceMetric","message":"words"}`
)

func examineSubject(t *testing.T, subject Subject, changes cluster) *Report {
	t.Helper()
	return judge(gather(t.Context(), connect(t, serve(t, changes)), subject))
}

// beside moves holdfast's answers to its own group, and gives the standard one to another server.
func beside(changes cluster) cluster {
	moved := cluster{pathOwnRegistration: registration("holdfast", "")}
	for _, c := range []cluster{healthyCluster(), changes} {
		for path, handler := range c {
			moved[strings.Replace(path, pathDiscovery, holdfast.Path(holdfast.Own), 1)] = handler
		}
	}
	moved[pathV1beta1], moved[pathDiscovery], moved[pathNodeMetrics] = registration("metrics-server", ""), text(`{"resources":[{"name":"nodes"}]}`), items("a")
	return moved
}

func TestBesideAnotherServerADeadHoldfastIsNamed(t *testing.T) {
	// The aggregator refuses in plain text.
	down := func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "service unavailable", http.StatusServiceUnavailable)
	}
	c := beside(cluster{pathDiscovery: down, pathOwnRegistration: registration("holdfast", "MissingEndpoints")})
	expectReport(t, examine(t, "", c), Degraded, "APIService v1.holdfast-metrics.github.io", "MissingEndpoints")
}

func TestBesideAnotherServerOnlyAKubeletsFaultHarmsAutoscalers(t *testing.T) {
	for cause, want := range map[holdfast.Cause]int{holdfast.CauseHung: 1, holdfast.CauseUntrustedCertificate: 0, holdfast.CauseForbidden: 0} {
		for _, node := range []string{"", "b"} {
			c := shop()
			c[pathDiagnosis("b")] = diagnosed(holdfast.StateStale, cause, "mend it")
			c[pathPodMetrics] = table(entry{namespace: "shop", name: "pay-0", node: "b"})
			if report := examine(t, node, beside(c)); len(report.Autoscalers) != want {
				t.Errorf("for %s, doctor %s should name %d autoscalers:\n%s", cause, node, want, report.Text())
			}
		}
	}
}

// webShop has the HPA web with the given target version and conditions, and its one pod on node b.
func webShop(version, conditions string) cluster {
	const pod = `{"metadata":{"namespace":"shop","name":"web-0"},"spec":{"nodeName":"b"},"status":{"phase":"Running"}}`
	c := shop()
	c["/apis/apps"] = text(`{"preferredVersion":{"version":"v1"}}`)
	c["/apis/apps/v1/namespaces/shop/deployments/web/scale"] = text(`{"spec":{"replicas":1},"status":{"selector":"app=web"}}`)
	c["/api/v1/namespaces/shop/pods"], c["/api/v1/namespaces/shop/pods/web-0"] = text(`{"items":[`+pod+`]}`), text(pod)
	c[pathDiagnosis("b")] = diagnosed(holdfast.StateFresh, "", "")
	c[pathWeb] = text(`{"metadata":{"namespace":"shop","name":"web"},"status":{"conditions":[` + conditions + `]},` +
		`"spec":{"metrics":[{"resource":{"name":"cpu"}}],"scaleTargetRef":{"apiVersion":"` + version + `","kind":"Deployment","name":"web"}}}`)
	return c
}

func TestAWorkingAutoscalerIsHealthy(t *testing.T) {
	for _, c := range []cluster{webShop("apps/v1beta2", active), webShop("apps/v1", active+`,{"type":"ScaledToZero","status":"False"}`)} {
		expectReport(t, examineSubject(t, Subject{Namespace: "shop", Autoscaler: "web"}, c), Healthy, "holdfast has values for the 1 running pod")
	}
}

func TestAPodOnADeletedNodeIsNotFresh(t *testing.T) {
	c := webShop("apps/v1", "")
	c[pathDiagnosis("b")] = encoded(holdfast.Diagnosis{State: holdfast.StateMissing, Deleted: true})
	expectReport(t, examineSubject(t, Subject{Namespace: "shop", Pod: "web-0"}, c), Degraded, "its node b is deleted")
}

func TestWhoHasEachAPI(t *testing.T) {
	ours, theirs := registration("holdfast", ""), registration("metrics-server", "")
	const deletion = "kubectl delete apiservice v1.metrics.k8s.io"
	for name, test := range map[string]struct {
		beside  bool
		changes cluster
		verdict Verdict
		phrase  string
	}{
		"beside":                     {true, nil, Healthy, "v1beta1.metrics.k8s.io: available, at Service kube-system/metrics-server"},
		"beside, with v1":            {true, cluster{pathV1: ours, pathV1Discovery: text(`{}`)}, Healthy, "holdfast serves kubectl top from 1.37 on"},
		"beside nothing":             {true, cluster{pathV1beta1: nil}, Degraded, "v1beta1.metrics.k8s.io: does not exist"},
		"beside one scaled to 0":     {true, cluster{pathV1beta1: registration("metrics-server", "MissingEndpoints")}, Degraded, "unavailable, at Service kube-system/metrics-server"},
		"beside one that just died":  {true, cluster{pathNodeMetrics: refusal(503)}, Degraded, "fails, at Service kube-system/metrics-server"},
		"beside one with no values":  {true, cluster{pathNodeMetrics: items()}, Degraded, "metrics for no node"},
		"another's v1":               {false, cluster{pathV1: theirs, pathV1Discovery + "/nodes": items("a")}, Healthy, "From 1.37 on, kubectl top uses another server"},
		"another's v1, gone":         {false, cluster{pathV1: registration("metrics-server", "ServiceNotFound")}, Degraded, "describe service metrics-server"},
		"another's v1beta1, gone":    {false, cluster{pathV1beta1: registration("metrics-server", "ServiceNotFound")}, Degraded, "kube-system/metrics-server: does not exist"},
		"v1 left behind":             {false, cluster{pathV1beta1: nil, pathV1: registration("holdfast", "ServiceNotFound")}, Degraded, deletion},
		"v1 after an image swap":     {false, cluster{pathV1: registration("holdfast", "FailedDiscoveryCheck")}, Degraded, "take it out of the release"},
		"custom metrics, not served": {false, cluster{pathCustomRegistration: ours}, Degraded, "v1beta2.custom.metrics.k8s.io: fails"},
		"another's custom metrics":   {false, cluster{pathCustomRegistration: registration("adapter", "MissingEndpoints")}, Healthy, "served by holdfast"},
	} {
		t.Run(name, func(t *testing.T) {
			c := cluster{}
			if test.beside {
				c = beside(nil)
			}
			maps.Copy(c, test.changes)
			report := examine(t, "", c)
			expectReport(t, report, test.verdict, test.phrase)
			if test.phrase != deletion {
				expectSilence(t, report, "delete")
			}
		})
	}
}

func TestThePatchNeedsHoldfastsCustomMetrics(t *testing.T) {
	for phrase, changes := range map[string]cluster{
		"First set the chart's customMetrics.enabled": nil,
		"another server has custom.metrics.k8s.io,":   {pathCustom: text(`{"resources":[{"name":"pods/qps"}]}`)},
		"and only one can":                            {"/apis/custom.metrics.k8s.io": text(`{}`)},
		"does not answer":                             {pathCustom: refusal(503)},
	} {
		c := webShop("apps/v1", active)
		maps.Copy(c, changes)
		report := examineSubject(t, Subject{Namespace: "shop", Autoscaler: "web"}, c)
		expectReport(t, report, Healthy, phrase)
		expectSilence(t, report, "kubectl patch")
	}
}

func TestAMetricsNameStaysTextInThePatch(t *testing.T) {
	const name = "it's $(x)\x7f\u009b\u202e\U0001F600"
	operation := patchOperation("test", "/", name)
	var decoded struct{ Value string }
	if err := json.Unmarshal([]byte(operation), &decoded); err != nil || decoded.Value != name || !regexp.MustCompile(`^[ -&(-~]+$`).MatchString(operation) {
		t.Errorf("the operation is %q: %v", operation, err)
	}
}

func TestAnAutoscalerWithMirrorsAloneIsWarned(t *testing.T) {
	c := webShop("apps/v1", active)
	c[pathWeb] = text(`{"metadata":{"namespace":"shop","name":"web"},"status":{"conditions":[` + active + `]},"spec":{"metrics":[{"pods":{"metric":{"name":"holdfast_cpu_usage"}}}],` +
		`"scaleTargetRef":{"apiVersion":"apps/v1","kind":"Deployment","name":"web"}}}`)
	expectReport(t, examineSubject(t, Subject{Namespace: "shop", Autoscaler: "web"}, c), Healthy, "Give it a Resource metric")
}
