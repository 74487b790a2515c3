//go:build cluster

package cluster

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

const resourcePathAnnotation = "metrics.k8s.io/resource-metrics-path"

// freshNode returns the node's metrics, and an error if they are missing or marked.
func (c *cluster) freshNode() (metrics.NodeMetrics, error) {
	node, err := get[metrics.NodeMetrics](c, nodeMetrics, c.node)
	return node, errors.Join(err, unmarked(node.ObjectMeta))
}

// testStaleNode shows that the chart's roles are enough for what holdfast writes: Events and saved state.
func (c *cluster) testStaleNode(t *testing.T) {
	state := func() string {
		return c.kubectl(t, "-n", home, "get", "configmap", "holdfast-state", "-o", "jsonpath={.metadata.resourceVersion}")
	}
	before, start := state(), time.Now().Truncate(time.Second)

	c.kubectl(t, "annotate", "node", c.node, resourcePathAnnotation+"=/metrics/absent")
	t.Cleanup(func() {
		c.kubectl(t, "annotate", "node", c.node, resourcePathAnnotation+"-")
		eventually(t, 45*time.Second, func() error {
			_, err := c.freshNode()
			return err
		})
	})

	eventually(t, time.Minute, func() error {
		node, err := get[metrics.NodeMetrics](c, nodeMetrics, c.node)
		must(t, err)
		if node.Annotations["holdfast/stale"] != "true" {
			return errors.New("the node is not marked stale")
		}
		if state() == before {
			return errors.New("the state ConfigMap was not written")
		}
		events, err := get[corev1.EventList](c, "events", "-n", "default", "--field-selector", "reason=MetricsStale,involvedObject.name="+c.node)
		must(t, err)
		for _, event := range events.Items {
			if !event.LastTimestamp.Time.Before(start) {
				return nil
			}
		}
		return fmt.Errorf("no MetricsStale Event since %v", start)
	})
}

func (c *cluster) testFrozenRuntime(t *testing.T, freeze, thaw string) {
	// A held sample would be marked after 25 s. This also leaves room for two of the kubelet's
	// refreshes, up to 20 s apart, and for the round that fetches the second.
	const outage = 65 * time.Second

	eventually(t, time.Minute, func() error {
		_, err := c.freshPod("burn")
		return err
	})

	c.shell(t, "", freeze)
	start := time.Now()
	t.Cleanup(func() {
		c.shell(t, "", thaw)
		c.kubectl(t, "wait", "--for=condition=Ready", "--timeout=90s", "node/"+c.node)
	})
	// Without this, a FREEZE_RUNTIME that did nothing would pass.
	if _, err := c.tryKubectl("-n", workloads, "logs", "burn", "--request-timeout=3s"); err == nil {
		t.Fatal("the runtime still answers after FREEZE_RUNTIME")
	}

	nodeTimes, podCPU := map[time.Time]bool{}, map[time.Time]float64{}
	for time.Since(start) < outage {
		node, nodeErr := c.freshNode()
		pod, podErr := c.freshPod("burn")
		if err := errors.Join(nodeErr, podErr); err != nil {
			t.Fatalf("%.0f s after the freeze: %v", time.Since(start).Seconds(), err)
		}
		if node.Timestamp.After(start) {
			nodeTimes[node.Timestamp.Time] = true
		}
		if pod.Timestamp.After(start) {
			podCPU[pod.Timestamp.Time] = cpuOf(pod)["main"]
		}
		time.Sleep(time.Second)
	}
	rates := slices.Sorted(maps.Values(podCPU))
	t.Logf("taken during the freeze: %d node samples, and pod samples of %.0f millicores", len(nodeTimes), rates)
	if len(nodeTimes) < 2 || len(rates) < 2 {
		t.Fatal("the timestamps did not keep advancing: want at least 2 samples of each")
	}
	// A busy machine can really starve the pod for one window, but nothing lifts it over its limit.
	if highest := slices.Max(rates); !withinTenth(highest, 100) {
		t.Errorf("the pod's highest rate is %.0fm, want 100m within 10%%", highest)
	}

	c.kubectl(t, "wait", "--for=condition="+sample.ConditionType, "--timeout=90s", "node/"+c.node)
	since := c.condition(t, "lastTransitionTime")
	// The kubelet's next write waits for a call to the runtime, which it gives up after two minutes.
	c.kubectl(t, "wait", "--for=condition=Ready=False", "--timeout=4m", "node/"+c.node)
	if now := c.condition(t, "lastTransitionTime"); now != since {
		t.Errorf("the condition was there since %q, and after the kubelet's write since %q", since, now)
	}
}

// condition returns a field of holdfast's condition on the Node, or "".
func (c *cluster) condition(t *testing.T, field string) string {
	t.Helper()
	return c.kubectl(t, "get", "node", c.node, "-o", fmt.Sprintf(`jsonpath={.status.conditions[?(@.type=="%s")].%s}`, sample.ConditionType, field))
}

// testUninstall leaves a condition behind as a dead holdfast would. A live one would remove it from a healthy node.
func (c *cluster) testUninstall(t *testing.T) {
	if status := c.condition(t, "status"); status != "" {
		t.Errorf("after the runtime's recovery the condition is still %s", status)
	}
	pod := c.onlyPod(t, home)
	c.kubectl(t, "-n", home, "scale", "deployment/holdfast", "--replicas=0")
	c.kubectl(t, "-n", home, "wait", "--for=delete", "--timeout=90s", "pod/"+pod)
	c.kubectl(t, "patch", "node", c.node, "--subresource=status", "-p", `{"status": {"conditions": [{"type": "`+sample.ConditionType+`", "status": "True"}]}}`)
	before := c.condition(t, "status")
	c.helm(t, "uninstall", "holdfast", "-n", home)
	if after := c.condition(t, "status"); before != "True" || after != "" {
		t.Errorf("the condition was %q before uninstalling, and is %q after", before, after)
	}
}
