//go:build cluster

package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

// wedge breaks a healthy runtime with a shell command. It returns when, and a function that heals it and waits until holdfast has noticed.
func (c *cluster) wedge(t *testing.T, breakIt, healIt string) (start time.Time, heal func()) {
	t.Helper()
	eventually(t, time.Minute, func() error {
		_, err := c.freshPod("burn")
		return errors.Join(err, c.hasCause(""))
	})
	heal = func() {
		c.shell(t, "", healIt)
		c.kubectl(t, "wait", "--for=condition=Ready", "--timeout=90s", "node/"+c.node)
		eventually(t, 90*time.Second, func() error {
			if status := c.condition(t, "status"); status != "" {
				return fmt.Errorf("after the runtime's recovery the condition is still %s", status)
			}
			return c.hasCause("")
		})
	}
	t.Cleanup(heal)
	c.shell(t, "", breakIt)
	return time.Now(), heal
}

// hasCause fails unless the node is fresh, and its diagnosis has this cause.
func (c *cluster) hasCause(want holdfast.Cause) error {
	body, err := c.tryKubectl("get", "--raw", "/apis/metrics.k8s.io/v1beta1/nodes/"+c.node+"/diagnosis")
	if err != nil {
		return err
	}
	var diagnosis holdfast.Diagnosis
	if err := json.Unmarshal([]byte(body), &diagnosis); err != nil {
		return err
	}
	if diagnosis.State != holdfast.StateFresh || diagnosis.Cause != want {
		return fmt.Errorf("want a fresh node with the cause %q, but the diagnosis is %s", want, body)
	}
	return nil
}

func setRuntimeStats(t *testing.T) string {
	t.Helper()
	return setting(t, "SET_RUNTIME_STATS", "a command that has the runtime's calls for stats hang, fail or answer, as its last argument says")
}

// testHungStats is the wedge that Kubernetes itself never notices.
func (c *cluster) testHungStats(t *testing.T) {
	setStats := setRuntimeStats(t)
	ready := func() string {
		return c.kubectl(t, "get", "node", c.node, "-o", `jsonpath={range .status.conditions[?(@.type=="Ready")]}{.status} since {.lastTransitionTime}{end}`)
	}
	wasReady := ready()
	start, heal := c.wedge(t, setStats+" hang", setStats+" answer")
	c.checkValuesStayLive(t, start)

	c.kubectl(t, "wait", "--for=condition="+holdfast.ConditionType, "--timeout=90s", "node/"+c.node)
	marked, err := time.Parse(time.RFC3339, c.condition(t, "lastTransitionTime"))
	must(t, err)
	t.Logf("the condition was set %.0f s after the hang began", marked.Sub(start).Seconds())
	if marked.Before(start.Add(time.Minute).Truncate(time.Second)) {
		t.Error("that is sooner than nodeCondition.after")
	}
	eventually(t, 30*time.Second, func() error {
		return errors.Join(c.hasCause(holdfast.CauseHung), c.hasEvent("MetricsDegraded", start), c.hasEvent("NodeConditionSet", start))
	})
	report, err := c.try("", filepath.Join(c.root, "bin/holdfast"), "doctor", "pod/burn", "-n", workloads)
	t.Log("doctor says:\n" + report)
	if err == nil {
		t.Error("doctor finds no trouble")
	}
	for _, want := range []string{string(holdfast.CauseHung), "values are live", "in trouble"} {
		if !strings.Contains(report, want) {
			t.Errorf("doctor does not say %q", want)
		}
	}

	healed := time.Now()
	heal()
	t.Logf("the condition was gone %.0f s after the hang ended", time.Since(healed).Seconds())
	eventually(t, 30*time.Second, func() error { return c.hasEvent("NodeConditionCleared", healed) })
	if now := ready(); now != wasReady || !strings.HasPrefix(now, "True") {
		t.Errorf("Ready was %s, and is now %s", wasReady, now)
	}
}

func (c *cluster) testFailingStats(t *testing.T) {
	setStats := setRuntimeStats(t)
	start, _ := c.wedge(t, setStats+" fail", setStats+" answer")
	eventually(t, time.Minute, func() error {
		pod, err := c.freshPod("burn")
		must(t, err)
		if !pod.Timestamp.After(start) {
			return errors.New("the pod has had no sample since the stats began to fail")
		}
		return c.hasCause(holdfast.CauseKubeletError)
	})
}

// testFrozenRuntime is the wedge that the kubelet notices too.
func (c *cluster) testFrozenRuntime(t *testing.T, freeze, thaw string) {
	start, _ := c.wedge(t, freeze, thaw)
	c.checkValuesStayLive(t, start)
	must(t, c.hasCause(holdfast.CauseHung))

	c.kubectl(t, "wait", "--for=condition="+holdfast.ConditionType, "--timeout=90s", "node/"+c.node)
	since := c.condition(t, "lastTransitionTime")
	// The kubelet's next write waits for a call to the runtime, which it gives up after two minutes.
	c.kubectl(t, "wait", "--for=condition=Ready=False", "--timeout=4m", "node/"+c.node)
	t.Logf("the Node was NotReady %.0f s after the freeze", time.Since(start).Seconds())
	if now := c.condition(t, "lastTransitionTime"); now != since {
		t.Errorf("the condition was there since %q, and after the kubelet's write since %q", since, now)
	}
}

// checkValuesStayLive watches the node and a pod through the start of an outage. Only cAdvisor
// can then give them values with no annotation, since an exporter's have one.
func (c *cluster) checkValuesStayLive(t *testing.T, start time.Time) {
	// A held sample would be marked after 25 s. This also leaves room for two of the kubelet's
	// refreshes, up to 20 s apart, and for the round that fetches the second.
	const outage = 65 * time.Second

	nodeTimes, podCPU := map[time.Time]bool{}, map[time.Time]float64{}
	for end := start.Add(outage); time.Now().Before(end); {
		node, nodeErr := c.freshNode()
		// The exporter is asked too if cAdvisor's first answer takes half a second, as it can on a busy machine. cAdvisor must then take over.
		onExporter := node.Annotations[holdfast.AnnotationSource] != "" && node.Annotations[holdfast.AnnotationStale] == ""
		if onExporter && time.Since(start) < 45*time.Second {
			nodeErr, end = nil, time.Now().Add(outage)
		}
		pod, podErr := c.freshPod("burn")
		if err := errors.Join(nodeErr, podErr); err != nil {
			t.Fatalf("%.0f s into the outage: %v", time.Since(start).Seconds(), err)
		}
		if node.Timestamp.After(start) && !onExporter {
			nodeTimes[node.Timestamp.Time] = true
		}
		if pod.Timestamp.After(start) {
			podCPU[pod.Timestamp.Time] = cpuOf(pod)["main"]
		}
		time.Sleep(time.Second)
	}
	rates := slices.Sorted(maps.Values(podCPU))
	t.Logf("taken during the outage: %d node samples, and pod samples of %.0f millicores", len(nodeTimes), rates)
	if len(nodeTimes) < 2 || len(rates) < 2 {
		t.Fatal("the timestamps did not keep advancing: want at least 2 samples of each")
	}
	// A busy machine can really starve the pod for one window, but nothing lifts it over its limit.
	if highest := slices.Max(rates); !withinTenth(highest, 100) {
		t.Errorf("the pod's highest rate is %.0fm, want 100m within 10%%", highest)
	}
}
