//go:build cluster

package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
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
	c.awaitProbes(t, c.urlOfPod(t), cpu)
}

// awaitProbes waits until the kernel's figures warrant what holdfast says of the exporter. One probe can mislead it:
// the first may come before the kubelet has a rate, and any other just as the load changes.
func (c *cluster) awaitProbes(t *testing.T, pod string, cpu *cpuLog) {
	t.Helper()
	eventually(t, 3*time.Minute, func() error {
		exporter := askAboutNode[holdfast.Diagnosis](t, c, pod, "/diagnosis").Exporter
		if exporter == nil {
			t.Fatal("the node has no exporter")
		}
		if !exporter.Ready {
			return cpu.explainRefusal(t, exporter)
		}
		if least, _ := cpu.extremes(offTheCgroup); least > 1.2 {
			return fmt.Errorf("the exporter is ready to stand in, though it has always been %.1f times as far off as is allowed", least)
		}
		return nil
	})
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
	eventually(t, 90*time.Second, func() error {
		if marks := askAboutNode[metrics.NodeMetrics](t, c, pod, "").Annotations; marks[holdfast.AnnotationStale]+marks[holdfast.AnnotationSource] != "" {
			return fmt.Errorf("the node is not fresh from its kubelet: %v", marks)
		}
		return nil
	})
	c.awaitProbes(t, pod, cpu)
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
	if standsIn := c.awaitExporter(t, pod, cpu, time.Time{}); standsIn {
		endLoad()
		c.awaitExporter(t, pod, cpu, time.Now())
	}
}

// awaitExporter waits until the exporter gives the node a fresh figure for a time after since, or is refused. The kernel's
// figures must bear out either, whatever else the machine is doing. The node may be stale for a moment if that is much.
// test/faults shows, on a simulated clock, that a prompt exporter leaves no gap.
func (c *cluster) awaitExporter(t *testing.T, pod string, cpu *cpuLog, since time.Time) (standsIn bool) {
	t.Helper()
	eventually(t, 90*time.Second, func() error {
		node := askAboutNode[metrics.NodeMetrics](t, c, pod, "")
		if node.Annotations[holdfast.AnnotationStale] != "" {
			return cpu.explainRefusal(t, askAboutNode[holdfast.Diagnosis](t, c, pod, "/diagnosis").Exporter)
		}
		from := node.Timestamp.Add(-node.Window.Duration)
		if node.Annotations[holdfast.AnnotationSource] != "node-exporter" || from.Before(since) {
			return fmt.Errorf("the node's figure is for the time from %s, and is marked %v", from, node.Annotations)
		}
		got, want := node.Usage.Cpu().AsApproximateFloat64(), cpu.cores(from, node.Timestamp.Time)
		if standsIn = math.Abs(got-want) <= 0.2; !standsIn { // the timestamp is in whole seconds
			return fmt.Errorf("the node has %.3f cores, and the kernel counts %.3f", got, want)
		}
		t.Logf("from the exporter: %.3f cores, where the kernel counts %.3f", got, want)
		return nil
	})
	return standsIn
}

// askAboutNode reads the node's metrics, or a subresource of them, from holdfast's pod at this URL.
func askAboutNode[T any](t *testing.T, c *cluster, pod, subresource string) *T {
	t.Helper()
	body := c.kubectl(t, "get", "--raw", "/apis/metrics.k8s.io/v1beta1/nodes/"+c.node+subresource, "--server="+pod, "--insecure-skip-tls-verify")
	answer := new(T)
	must(t, json.Unmarshal([]byte(body), answer))
	return answer
}
