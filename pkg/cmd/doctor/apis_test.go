package doctor

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

const (
	pathOwnRegistration    = "/apis/apiregistration.k8s.io/v1/apiservices/v1.holdfast-metrics.github.io"
	pathCustomRegistration = "/apis/apiregistration.k8s.io/v1/apiservices/v1beta2.custom.metrics.k8s.io"
	pathCustom             = "/apis/custom.metrics.k8s.io/v1beta2"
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

func TestFirewallAdviceIsOnlyForATimeout(t *testing.T) {
	const from = "failing or missing response from https://192.0.2.1:10250/apis/metrics.k8s.io/v1beta1: "
	unavailable := func(service, message string) http.HandlerFunc {
		return text(fmt.Sprintf(`{"spec":{"service":{"namespace":"kube-system","name":%q}},`+
			`"status":{"conditions":[{"type":"Available","status":"False","reason":"FailedDiscoveryCheck","message":%q}]}}`, service, from+message))
	}
	for message, fix := range map[string]string{
		"bad status from https://192.0.2.1:10250/apis/metrics.k8s.io/v1beta1: 401": "front-proxy certificate",
		"bad status from https://192.0.2.1:10250/apis/metrics.k8s.io/v1beta1: 403": "system:auth-delegator",
		"bad status from https://192.0.2.1:10401/apis/metrics.k8s.io/v1beta1: 500": "its log",
		"dial tcp 192.0.2.1:10250: connect: connection refused":                    "Nothing listens",
	} {
		call(t, "", cluster{pathV1beta1: unavailable("holdfast", message)}).says(1, fix).omits("firewall")
	}
	for _, message := range []string{"context deadline exceeded", "dial tcp: i/o timeout", "request canceled (Client.Timeout exceeded while awaiting headers)"} {
		call(t, "", cluster{pathV1beta1: unavailable("holdfast", message)}).says(1, "firewalls")
	}
	call(t, "", beside(nil), cluster{pathV1beta1: unavailable("metrics-server", "bad status from it: 401")}).says(1, "front-proxy certificate")
	// The aggregator takes up to 30 s to notice.
	call(t, "", cluster{pathDiscovery: refusal(401)}).says(1, "front-proxy certificate").omits("Log in")
}
