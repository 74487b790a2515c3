package doctor

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

func diagnosed(state holdfast.State, cause holdfast.Cause, fix string, pods ...holdfast.PodDiagnosis) http.HandlerFunc {
	return encoded(holdfast.Diagnosis{State: state, Finding: holdfast.Finding{Cause: cause, Fix: fix}, Pods: pods})
}

func TestNodesAreGroupedByCauseAndFix(t *testing.T) {
	const fresh, missing = holdfast.StateFresh, holdfast.StateMissing
	report := examine(t, "", cluster{
		pathNodes: items("bridged", "deleted", "excluded", "healed", "healthy", "held", "never-1", "never-2", "pods", "secret", "vague", "windows"),
		pathNodeMetrics: table(
			entry{name: "healthy"}, entry{name: "pods"}, entry{name: "bridged", problem: "RuntimeHung"},
			entry{name: "healed", annotations: stale()}, entry{name: "held", annotations: stale()}, entry{name: "secret", annotations: stale()},
			entry{name: "windows", problem: "WindowsCPUUnreliable"},
		),
		pathPodMetrics:           table(entry{name: "well", node: "healthy"}, entry{name: "ill", node: "pods", annotations: stale()}),
		pathDiagnosis("healthy"): func(http.ResponseWriter, *http.Request) { t.Error("a healthy node was diagnosed") },
		pathDiagnosis("bridged"): diagnosed(fresh, holdfast.CauseHung, "restart"),
		pathDiagnosis("deleted"): encoded(holdfast.Diagnosis{State: holdfast.StateStale, Deleted: true}),
		pathDiagnosis("healed"):  diagnosed(fresh, "", "", holdfast.PodDiagnosis{State: missing}),
		pathDiagnosis("held"):    diagnosed(holdfast.StateStale, holdfast.CauseHung, "restart"),
		pathDiagnosis("never-1"): diagnosed(missing, holdfast.CauseForbidden, "grant stats"),
		pathDiagnosis("never-2"): diagnosed(missing, holdfast.CauseForbidden, "grant metrics"),
		pathDiagnosis("pods"):    diagnosed(fresh, holdfast.CauseIncomplete, "look", holdfast.PodDiagnosis{State: holdfast.StateWithheld}),
		pathDiagnosis("secret"):  refusal(http.StatusForbidden),
		pathDiagnosis("vague"):   diagnosed(missing, "", ""),
		pathDiagnosis("windows"): diagnosed(fresh, holdfast.CauseCPUUnreliable, "grant stats"),
	})

	var got []string
	for _, problem := range report.Problems {
		line := string(problem.Cause)
		for _, node := range problem.Nodes {
			line += " " + node.Name
		}
		got = append(got, line)
	}
	expectEqual(t, []string{
		"RuntimeHung bridged held", "Forbidden never-1", "Forbidden never-2", "IncompleteAnswer pods",
		"Undiagnosed secret", "Undiagnosed vague", "WindowsCPUUnreliable windows",
	}, got)
	expectEqual(t, &NodeCounts{Fresh: 5, Stale: 2, Missing: 3, Excluded: 1}, report.Nodes)
	expectReport(t, report, Degraded, "1 left out by --node-selector", "pods  Fresh, 1 stale pod", "secret  Stale (Timeout)",
		"You lack get on nodes/diagnosis in the API group metrics.k8s.io.")
}

func TestExcludedNodeIsNoProblem(t *testing.T) {
	expectReport(t, examine(t, "", cluster{pathNodes: items("a", "b", "c")}), Healthy, "1 left out")
}

func TestDiagnosesAreBoundedInNumberAndTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, start := healthyCluster(), time.Now()
		var names []string
		var asked atomic.Int64
		for i := range 500 {
			names = append(names, fmt.Sprint("node-", i))
			c[pathDiagnosis(names[i])] = func(w http.ResponseWriter, r *http.Request) {
				asked.Add(1)
				hang(w, r)
			}
		}
		c[pathNodes] = items(names...)
		time.AfterFunc(time.Second, func() { expectEqual(t, maxConcurrentRequests, asked.Load()) })

		report := examineAt(t, &rest.Config{Host: "cluster.test", Transport: inProcess(c)}, "")
		expectEqual(t, examinationTimeout, time.Since(start))
		expectReport(t, report, Degraded, "Undiagnosed: 500 nodes", "and 485 more")
	})
}

func TestOneNode(t *testing.T) {
	tests := []struct {
		node      string
		diagnosis http.HandlerFunc
		verdict   Verdict
		phrase    string
	}{
		{"a", diagnosed(holdfast.StateFresh, "", ""), Healthy, "Fresh pods:"},
		{"a", diagnosed(holdfast.StateFresh, holdfast.CauseHung, "restart"), Degraded, "RuntimeHung: 1 node"},
		{"a", encoded(holdfast.Diagnosis{State: holdfast.StateFresh, CPUUnreliable: true}), Degraded, "CPU figure is unreliable"},
		{"a", encoded(holdfast.Diagnosis{State: holdfast.StateStale, Deleted: true}), Degraded, "has been deleted"},
		{"c", nil, Unknown, "--node-selector"},
		{"a", refusal(http.StatusForbidden), Unknown, "get on nodes/diagnosis"},
		{"node/a", nil, Unknown, "not a node's name"},
	}
	for _, test := range tests {
		expectReport(t, examine(t, test.node, cluster{pathDiagnosis(test.node): test.diagnosis}), test.verdict, test.phrase)
	}
}

func wedged(now time.Time) holdfast.Diagnosis {
	since := now.Add(-4 * time.Minute)
	return holdfast.Diagnosis{
		Node: "win-1", OS: "windows", Address: "192.0.2.7:10250", State: holdfast.StateStale, Reason: holdfast.ReasonTimeout,
		Timestamp: since.Add(-25 * time.Second), StaleSince: since, NextAttempt: now.Add(7 * time.Second),
		Finding: holdfast.Finding{Cause: holdfast.CauseHung, Explanation: "It hangs.", Fix: "Restart it.", Detail: "no answer"},
		Endpoints: []holdfast.EndpointDiagnosis{
			{Name: "resource", Path: "/metrics/resource", LastAttempt: since, LatencySeconds: 0.0123, WaitingSince: now.Add(-time.Minute)},
			{Name: "summary", Path: "/stats/summary", LastAttempt: now.Add(time.Hour), LatencySeconds: 2, Cause: holdfast.CauseForbidden, Error: "status 403", RestingUntil: now.Add(3 * time.Minute)},
			{Name: "cadvisor", Path: "/metrics/cadvisor"},
		},
		FreshPods: 1,
		Pods: []holdfast.PodDiagnosis{
			{Namespace: "shop", Name: "web", State: holdfast.StateWithheld, Reason: holdfast.ReasonTimeout, StaleSince: since},
			{Namespace: "shop", Name: "new", State: holdfast.StateMissing, Reason: holdfast.ReasonIncomplete, MissingContainers: []string{"app", "log"}},
			{Namespace: "shop", Name: "db", State: holdfast.StateMissing, Reason: holdfast.ReasonIncomplete, MissingContainers: []string{"db"}, Detail: "db: the sample has no time"},
		},
	}
}

func TestForeignTextIsMadePrintable(t *testing.T) {
	d := wedged(time.Now())
	d.ConditionHeldBack = &holdfast.HeldBack{Rule: "ManyAtOnce", Explanation: "Too many are down."}
	body, err := json.Marshal(d)
	if err != nil {
		t.Fatal(err)
	}
	// Every string but a time gets an escape character.
	hostile := regexp.MustCompile(`(:\[?")([^2]|192)`).ReplaceAllString(string(body), `$1\u001b$2`)
	report := examine(t, "a", cluster{pathDiagnosis("a"): text(hostile)})
	expectReport(t, report, Degraded, "RuntimeHung", "condition held back (ManyAtOnce)", "KubeletStatsUnavailable is held back (ManyAtOnce): Too many are down.")
	if body, err = json.Marshal(report); err != nil || strings.Contains(string(body), `\u001b`) {
		t.Errorf("the report is %s, %v", body, err)
	}
}

func TestALostViewBlamesNoNode(t *testing.T) {
	since := time.Now().Add(-10 * time.Minute)
	c := newWorld().cluster()
	c[pathPodMetrics], c[pathShopMetrics] = table(), table()
	c[pathNodes], c[pathNodeMetrics] = items("a", "b", "new"), table(entry{name: "a"}, entry{name: "b"}, entry{name: "deleted", annotations: stale()})
	c[pathDiagnosis("a")] = encoded(holdfast.Diagnosis{State: holdfast.StateFresh, ClusterViewLostSince: since})
	c[pathDiagnosis("b")] = c[pathDiagnosis("a")]
	c[pathDiagnosis("deleted")] = encoded(holdfast.Diagnosis{
		State: holdfast.StateStale, ClusterViewLostSince: since, Finding: holdfast.Finding{Cause: holdfast.CauseConnectionRefused, Fix: "restart"},
	})
	for _, subject := range []Subject{{}, {Node: "a"}, {Node: "new"}, {Namespace: "shop", Pod: "web-0"}, {Namespace: "shop", Autoscaler: "web"}} {
		report := examineSubject(t, subject, c)
		expectReport(t, report, Degraded, "out of date since "+since.UTC().Format(time.RFC3339))
		expectSilence(t, report, "restart\n", "--node-selector", "fresh, from node", "ok      HPA shop/web: metrics")
	}
}

func TestEachRefusedExporterThatIsShownHasItsOwnReason(t *testing.T) {
	c, rows, asked := cluster{}, []entry{}, atomic.Int64{}
	for i := range 2 * maxListed {
		name := fmt.Sprint("node-", 10+i)
		rows = append(rows, entry{name: name, exporter: string(holdfast.CauseWrongNode)})
		c[pathDiagnosis(name)] = func(w http.ResponseWriter, r *http.Request) {
			asked.Add(1)
			encoded(holdfast.Diagnosis{State: holdfast.StateFresh, Exporter: &holdfast.ExporterDiagnosis{
				CheckedAt: time.Now().Add(-630 * time.Second), Finding: holdfast.Finding{Cause: holdfast.CauseWrongNode, Fix: "look", Detail: "not " + name},
			}})(w, r)
		}
	}
	c[pathNodes], c[pathNodeMetrics] = items(), table(rows...)
	expectReport(t, examine(t, "", c), Healthy, "WrongNode: 30 nodes", "node-24  Fresh, exporter checked 10m ago  not node-24")
	expectEqual(t, maxListed, asked.Load())
}

func TestAConditionWithNoHoldfastBehindIt(t *testing.T) {
	hung := diagnosed(holdfast.StateStale, holdfast.CauseHung, "restart")
	recovered := func(ago time.Duration) http.HandlerFunc {
		return encoded(holdfast.Diagnosis{State: holdfast.StateFresh, Outages: []holdfast.Outage{{End: time.Now().Add(-ago)}}})
	}
	for name, test := range map[string]struct {
		heartbeatAge time.Duration
		changes      cluster
		evidence     string
	}{
		"backed":         {5 * time.Minute, cluster{pathDiagnosis("b"): hung}, ""},
		"being rebooted": {0, cluster{pathDiagnosis("b"): diagnosed(holdfast.StateMissing, holdfast.CauseUnreachable, "")}, ""},
		"on cAdvisor":    {0, cluster{pathDiagnosis("b"): diagnosed(holdfast.StateFresh, holdfast.CauseHung, "")}, ""},
		"just recovered": {0, cluster{pathDiagnosis("b"): recovered(10 * time.Second)}, ""},
		"not readable":   {0, cluster{pathDiagnosis("b"): refusal(http.StatusForbidden)}, ""},
		"turned off":     {8 * time.Minute, cluster{pathDiagnosis("b"): hung}, "no holdfast has renewed it for over 7m"},
		"recovered":      {0, cluster{pathDiagnosis("b"): recovered(2 * time.Minute)}, "the node gives stats"},
		"left out":       {0, cluster{pathNodeMetrics: table(entry{name: "a"})}, "--node-selector leaves the node out"},
		"uninstalled":    {0, cluster{pathV1beta1: nil}, "holdfast does not answer"},
		"replaced":       {0, cluster{pathDiscovery: text(`{}`)}, "holdfast does not answer"},
	} {
		t.Run(name, func(t *testing.T) {
			b := corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "b"}, Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{
				{Type: holdfast.ConditionType, Status: corev1.ConditionTrue, LastHeartbeatTime: metav1.NewTime(time.Now().Add(-test.heartbeatAge))},
			}}}
			test.changes[pathNodes], test.changes[pathNodes+"/b"] = encoded(corev1.NodeList{Items: []corev1.Node{b}}), encoded(b)
			for _, node := range []string{"", "b"} {
				if report := examine(t, node, test.changes); test.evidence == "" {
					expectSilence(t, report, "clear-node-condition")
				} else {
					expectReport(t, report, Degraded, test.evidence, "holdfast clear-node-condition b\n")
				}
			}
		})
	}
}

func TestAPodOnADeletedNodeIsNotFresh(t *testing.T) {
	gone := cluster{pathDiagnosis("b"): encoded(holdfast.Diagnosis{State: holdfast.StateMissing, Deleted: true})}
	call(t, "pod/web-3 -n shop", newWorld().cluster(), gone).says(1, "its node b is deleted")
}

func TestNotReadyComesFirst(t *testing.T) {
	gone := nodeThatIs("b", corev1.ConditionUnknown, "NodeStatusUnknown")
	c := newWorld().wedge().cluster()
	c[pathNodes], c[pathNodes+"/b"] = encoded(corev1.NodeList{Items: []corev1.Node{gone}}), encoded(gone)
	for _, args := range []string{"", "b", onWeb} {
		call(t, args, c).says(1, "NotReady, and RuntimeHung: 1 node\n  Cause: The Node is NotReady. It hangs.\n  Fix:   Restart it.")
		for _, cause := range []holdfast.Cause{holdfast.CauseUnreachable, holdfast.CauseNoAnswer} {
			advice := holdfast.Finding{Cause: cause, Fix: "Open the firewall."}
			for _, exporter := range []*holdfast.ExporterDiagnosis{nil, {Finding: advice}} {
				silent := encoded(holdfast.Diagnosis{OS: "windows", State: holdfast.StateStale, Finding: advice, Exporter: exporter})
				call(t, args, c, cluster{pathDiagnosis("b"): silent}).says(1, "\nNotReady, and "+string(cause), "machine").omits("firewall", "windows_exporter")
			}
		}
	}
}

func TestAConditionWithNoLeaderIsAFault(t *testing.T) {
	leaderless := cluster{pathDiagnosis("a"): encoded(holdfast.Diagnosis{State: holdfast.StateFresh, ConditionLeaderless: "Grant it the Lease."})}
	for _, args := range []string{"--skip-workloads", "a"} {
		call(t, args, leaderless).says(1, holdfast.ConditionType+": is turned on, but no replica writes it", "Grant it the Lease.")
	}
}

func TestPodsThatAreMissingAfterARestartAreCounted(t *testing.T) {
	var pods []holdfast.PodDiagnosis
	for _, state := range slices.Concat(slices.Repeat([]holdfast.State{holdfast.StateStale}, 3), slices.Repeat([]holdfast.State{holdfast.StateMissing}, 7)) {
		pods = append(pods, holdfast.PodDiagnosis{State: state})
	}
	call(t, "a --skip-workloads", cluster{pathDiagnosis("a"): diagnosed(holdfast.StateStale, holdfast.CauseRestored, "", pods...)}).says(1, "3 stale pods, 7 pods with no value")
}
