//go:build cluster

package cluster

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

const resourcePathAnnotation = "metrics.k8s.io/resource-metrics-path"

// freshNode returns the node's metrics, and an error if they are missing or marked.
func (c *cluster) freshNode() (metrics.NodeMetrics, error) {
	node, err := get[metrics.NodeMetrics](c, nodeMetrics, c.node)
	return node, errors.Join(err, unmarked(node.ObjectMeta))
}

// testStaleNode shows that the chart's roles are enough for an outage: for Events, saved state and the HPA's targets.
func (c *cluster) testStaleNode(t *testing.T) {
	state := func() string {
		return c.kubectl(t, "-n", home, "get", "configmap", "holdfast-state", "-o", "jsonpath={.metadata.resourceVersion}")
	}
	before, start := state(), time.Now()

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
		return errors.Join(c.hasEvent("MetricsStale", start), hpaGetsHeldPods(t))
	})
}

// hasEvent fails unless the Node has had an Event with this reason since a moment.
func (c *cluster) hasEvent(reason string, since time.Time) error {
	events, err := get[corev1.EventList](c, "events", "-n", "default", "--field-selector", "reason="+reason+",involvedObject.name="+c.node)
	if err != nil {
		return err
	}
	// An Event's times are whole seconds.
	if !slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return !e.LastTimestamp.Time.Before(since.Truncate(time.Second)) }) {
		return fmt.Errorf("no %s Event since %v", reason, since)
	}
	return nil
}

// condition returns a field of holdfast's condition on the Node, or "".
func (c *cluster) condition(t *testing.T, field string) string {
	t.Helper()
	return c.kubectl(t, "get", "node", c.node, "-o", fmt.Sprintf(`jsonpath={.status.conditions[?(@.type=="%s")].%s}`, holdfast.ConditionType, field))
}

// testUninstall leaves a condition behind as a dead holdfast would. A live one would remove it from a healthy node.
// The first attempt is refused for an HPA's sake, and must change nothing.
func (c *cluster) testUninstall(t *testing.T) {
	pod := c.onlyPod(t, home)
	c.kubectl(t, "-n", home, "scale", "deployment/holdfast", "--replicas=0")
	c.kubectl(t, "-n", home, "wait", "--for=delete", "--timeout=90s", "pod/"+pod)
	c.kubectl(t, "patch", "node", c.node, "--subresource=status", "-p", `{"status": {"conditions": [{"type": "`+holdfast.ConditionType+`", "status": "True"}]}}`)

	c.kubectl(t, "-n", workloads, "patch", "hpa", "scaled", "--type=json", "-p",
		`[{"op": "add", "path": "/spec/metrics/-", "value": {"type": "Pods", "pods": {"metric": {"name": "`+holdfast.CPUUsage+`"}, "target": {"type": "AverageValue", "averageValue": "1"}}}}]`)
	_, err := c.try("", filepath.Join(c.bin, "helm"), "uninstall", "holdfast", "-n", home)
	if err == nil || !strings.Contains(err.Error(), workloads+"/scaled") || !strings.Contains(err.Error(), "never scale down") {
		t.Errorf("while an HPA uses the custom metrics, the uninstall gives %v", err)
	}
	t.Log(err)
	c.kubectl(t, "-n", workloads, "patch", "hpa", "scaled", "--type=json", "-p", `[{"op": "remove", "path": "/spec/metrics/1"}]`)

	before := c.condition(t, "status")
	c.helm(t, "uninstall", "holdfast", "-n", home)
	if after := c.condition(t, "status"); before != "True" || after != "" {
		t.Errorf("the condition was %q before uninstalling, and is %q after", before, after)
	}
}
