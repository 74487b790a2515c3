package doctor

import (
	"net/http"
	"strings"
	"testing"

	"github.com/holdfast-metrics/holdfast/internal/serve/apigroup"
	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

const pathOwnRegistration = "/apis/apiregistration.k8s.io/v1/apiservices/v1.holdfast-metrics.github.io"

func examineSubject(t *testing.T, subject Subject, changes cluster) *Report {
	t.Helper()
	report, err := ExamineSubject(t.Context(), serve(t, changes), subject)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// beside moves holdfast's answers to its own group, and gives the standard one to another server.
func beside(changes cluster) cluster {
	moved := cluster{pathOwnRegistration: registration("holdfast", "")}
	for _, c := range []cluster{healthyCluster(), changes} {
		for path, handler := range c {
			moved[strings.Replace(path, pathDiscovery, apigroup.Path(apigroup.Own), 1)] = handler
		}
	}
	moved[pathDiscovery] = text(`{"resources":[{"name":"nodes"}]}`)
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
	for cause, want := range map[sample.Cause]int{sample.CauseHung: 1, sample.CauseUntrustedCertificate: 0, sample.CauseForbidden: 0} {
		for _, node := range []string{"", "b"} {
			c := shop()
			c[pathDiagnosis("b")] = diagnosed(sample.StateStale, cause, "mend it")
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
	c[pathDiagnosis("b")] = diagnosed(sample.StateFresh, "", "")
	c[pathAutoscalers+"/web"] = text(`{"metadata":{"namespace":"shop","name":"web"},"status":{"conditions":[` + conditions + `]},` +
		`"spec":{"metrics":[{"resource":{"name":"cpu"}}],"scaleTargetRef":{"apiVersion":"` + version + `","kind":"Deployment","name":"web"}}}`)
	return c
}

func TestAWorkingAutoscalerIsHealthy(t *testing.T) {
	for _, c := range []cluster{webShop("apps/v1beta2", ""), webShop("apps/v1", `{"type":"ScaledToZero","status":"False"}`)} {
		expectReport(t, examineSubject(t, Subject{Namespace: "shop", Autoscaler: "web"}, c), Healthy, "holdfast has values for the 1 running pod")
	}
}

func TestAPodOnADeletedNodeIsNotFresh(t *testing.T) {
	c := webShop("apps/v1", "")
	c[pathDiagnosis("b")] = encoded(sample.Diagnosis{State: sample.StateMissing, Deleted: true})
	expectReport(t, examineSubject(t, Subject{Namespace: "shop", Pod: "web-0"}, c), Degraded, "its node b is deleted")
}
