//go:build cluster

package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"testing"
	"time"

	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

// startNodeExporter runs the real one at the node's address, and begins a log to judge it by.
func (c *cluster) startNodeExporter(t *testing.T) *cpuLog {
	program := setting(t, "NODE_EXPORTER", "the path of node_exporter on the node, where the tests must run")
	address := c.kubectl(t, "get", "node", c.node, "-o", `jsonpath={.status.addresses[?(@.type=="InternalIP")].address}`)
	startProcess(t, program, "--web.listen-address="+address+":9100")
	return startCPULog(t)
}

// keepACoreBusy makes it likely that the exporter agrees with the kubelet, and gives it a change of load to show.
func keepACoreBusy(t *testing.T) (end func()) {
	return startProcess(t, "nice", "-n", "19", "sh", "-c", "while :; do :; done")
}

// An exporter's CPU is sampled at the kernel's ticks, and is the whole machine's. It can be a tenth of a core over
// the kubelet's, which on a quiet node is a large share. holdfast must accept it or refuse it as the kernel's figures warrant.
func (c *cluster) testQuietExporter(t *testing.T, cpu *cpuLog) {
	time.Sleep(45 * time.Second) // for three probes
	exporter := askAboutNode[holdfast.Diagnosis](t, c, c.urlOfPod(t), "/diagnosis").Exporter
	if exporter == nil {
		t.Fatal("the node has no exporter")
	}
	if !exporter.Ready {
		cpu.expectRefusalIsRight(t, exporter)
	} else if least, _ := cpu.differences(exporter.CheckedAt); least > 1.2 {
		t.Errorf("the exporter is ready to stand in, though it has always been %.1f times as far off as is allowed", least)
	}
}

// urlOfPod is for asking holdfast directly, as is needed once the only node counts as lost, and its pods as unready.
func (c *cluster) urlOfPod(t *testing.T) string {
	return "https://" + c.kubectl(t, "-n", home, "get", "pod", c.onlyPod(t, home), "-o", "jsonpath={.status.podIP}") + ":10250"
}

// startProcess runs a program until the test ends, or kill is called.
func startProcess(t *testing.T, program string, args ...string) (kill func()) {
	t.Helper()
	ctx, kill := context.WithCancel(t.Context())
	process := exec.CommandContext(ctx, program, args...)
	must(t, process.Start())
	t.Cleanup(func() { _ = process.Wait() }) // the error only says that it was killed
	return kill
}

func (c *cluster) testFrozenKubelet(t *testing.T, cpu *cpuLog, endLoad func()) {
	defer endLoad()
	freeze := setting(t, "FREEZE_KUBELET", "a command that stops the kubelet with SIGSTOP")
	thaw := setting(t, "THAW_KUBELET", "a command that resumes it")

	pod := c.urlOfPod(t)
	time.Sleep(30 * time.Second) // for the node to settle after the last step
	c.awaitNode(t, pod, "from the kubelet", func(node *metrics.NodeMetrics) bool { return !isFromExporter(node) })
	c.shell(t, "", freeze)
	t.Cleanup(func() {
		c.shell(t, "", thaw)
		c.kubectl(t, "wait", "--for=condition=Ready", "--timeout=90s", "node/"+c.node)
	})

	t.Run("the exporter stands in, or must not", func(t *testing.T) { c.testExporterStandsIn(t, pod, cpu, endLoad) })

	// The kernel still accepts connections, but no TLS handshake ends. Nothing speaks against the runtime.
	eventually(t, 90*time.Second, func() error {
		cause := askAboutNode[holdfast.Diagnosis](t, c, pod, "/diagnosis").Cause
		if status := c.condition(t, "status"); cause == holdfast.CauseHung || status != "" {
			t.Fatalf("the runtime is blamed: the cause is %s, and the condition %q", cause, status)
		}
		if cause != holdfast.CauseUnreachable {
			return fmt.Errorf("the cause is %q, want %s", cause, holdfast.CauseUnreachable)
		}
		return nil
	})
}

func (c *cluster) testExporterStandsIn(t *testing.T, pod string, cpu *cpuLog, endLoad func()) {
	var exporter *holdfast.ExporterDiagnosis
	var node *metrics.NodeMetrics
	eventually(t, 90*time.Second, func() error {
		node, exporter = askAboutNode[metrics.NodeMetrics](t, c, pod, ""), askAboutNode[holdfast.Diagnosis](t, c, pod, "/diagnosis").Exporter
		if isStale := node.Annotations[holdfast.AnnotationStale] != ""; !isFromExporter(node) && (!isStale || exporter.Cause != holdfast.CauseExporterUnreliable) {
			return fmt.Errorf("the node is marked %v, and its exporter is %+v", node.Annotations, exporter)
		}
		return nil
	})
	if !isFromExporter(node) {
		cpu.expectRefusalIsRight(t, exporter)
		return
	}
	busy := node.Usage.Cpu().MilliValue()
	endLoad()
	c.awaitNode(t, pod, "calmer by most of a core", func(node *metrics.NodeMetrics) bool {
		return isFromExporter(node) && node.Usage.Cpu().MilliValue() < busy-500
	})
}

func isFromExporter(node *metrics.NodeMetrics) bool {
	return node.Annotations[holdfast.AnnotationSource] == "node-exporter"
}

// awaitNode waits until the node's metrics are fresh and as wanted. They may be stale for a moment
// if the machine is busy. test/faults shows, on a simulated clock, that a prompt exporter leaves no gap.
func (c *cluster) awaitNode(t *testing.T, pod, wanted string, is func(*metrics.NodeMetrics) bool) {
	t.Helper()
	var node *metrics.NodeMetrics
	eventually(t, 90*time.Second, func() error {
		node = askAboutNode[metrics.NodeMetrics](t, c, pod, "")
		if node.Annotations[holdfast.AnnotationStale] != "" {
			exporter := askAboutNode[holdfast.Diagnosis](t, c, pod, "/diagnosis").Exporter
			return fmt.Errorf("the node is marked %v, and its exporter is %+v", node.Annotations, exporter)
		}
		if !is(node) {
			return fmt.Errorf("the node is not %s: %v", wanted, node)
		}
		return nil
	})
	t.Logf("%s: %dm and %dMi", wanted, node.Usage.Cpu().MilliValue(), node.Usage.Memory().Value()>>20)
}

// askAboutNode reads the node's metrics, or a subresource of them, from holdfast's pod at this URL.
func askAboutNode[T any](t *testing.T, c *cluster, pod, subresource string) *T {
	t.Helper()
	body := c.kubectl(t, "get", "--raw", "/apis/metrics.k8s.io/v1beta1/nodes/"+c.node+subresource, "--server="+pod, "--insecure-skip-tls-verify")
	answer := new(T)
	must(t, json.Unmarshal([]byte(body), answer))
	return answer
}
