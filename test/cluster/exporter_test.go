//go:build cluster

package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/storage/verdict"
)

// startNodeExporter runs the real one at the node's address, if the tests run on the node and are told where it is.
//
// It also keeps a spare core busy, until endLoad is called. The exporter's figures are sampled at the kernel's ticks, and can be
// a tenth of a core over the kubelet's. On a quiet node that is too large a share, and holdfast rightly refuses them.
func (c *cluster) startNodeExporter(t *testing.T) (endLoad func()) {
	program := os.Getenv("NODE_EXPORTER")
	if program == "" {
		return func() {}
	}
	address := c.kubectl(t, "get", "node", c.node, "-o", `jsonpath={.status.addresses[?(@.type=="InternalIP")].address}`)
	startProcess(t, program, "--web.listen-address="+address+":9100")
	return startProcess(t, "nice", "-n", "19", "sh", "-c", "while :; do :; done")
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

func (c *cluster) testFrozenKubelet(t *testing.T, endLoad func()) {
	defer endLoad()
	optionalSetting(t, "NODE_EXPORTER", "the path of node_exporter, if the tests run on the node")
	freeze := optionalSetting(t, "FREEZE_KUBELET", "a command that stops the kubelet with SIGSTOP")
	thaw := optionalSetting(t, "THAW_KUBELET", "a command that resumes it")

	// holdfast is asked directly, because the only node will soon count as lost, and its pods as unready.
	pod := "https://" + c.kubectl(t, "-n", home, "get", "pod", c.onlyPod(t, home), "-o", "jsonpath={.status.podIP}") + ":10250"
	time.Sleep(30 * time.Second) // for the node to settle after the last step
	c.awaitNode(t, pod, "from the kubelet", func(node *metrics.NodeMetrics) bool { return !isFromExporter(node) })
	c.shell(t, "", freeze)
	t.Cleanup(func() {
		c.shell(t, "", thaw)
		c.kubectl(t, "wait", "--for=condition=Ready", "--timeout=90s", "node/"+c.node)
	})

	t.Run("the exporter stands in", func(t *testing.T) { c.testExporterStandsIn(t, pod, endLoad) })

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

func (c *cluster) testExporterStandsIn(t *testing.T, pod string, endLoad func()) {
	busy := c.awaitNode(t, pod, "from the exporter", isFromExporter).Usage.Cpu().MilliValue()
	endLoad()
	c.awaitNode(t, pod, "calmer by most of a core", func(node *metrics.NodeMetrics) bool {
		return isFromExporter(node) && node.Usage.Cpu().MilliValue() < busy-500
	})
}

func isFromExporter(node *metrics.NodeMetrics) bool {
	return node.Annotations[holdfast.AnnotationSource] == "node-exporter"
}

// awaitNode returns the node's metrics once they are fresh and as wanted. They may be stale for a moment
// if the machine is busy. test/faults shows, on a simulated clock, that a prompt exporter leaves no gap.
func (c *cluster) awaitNode(t *testing.T, pod, wanted string, is func(*metrics.NodeMetrics) bool) (node *metrics.NodeMetrics) {
	t.Helper()
	eventually(t, 90*time.Second, func() error {
		node = askAboutNode[metrics.NodeMetrics](t, c, pod, "")
		if node.Annotations[holdfast.AnnotationStale] != "" {
			exporter := askAboutNode[holdfast.Diagnosis](t, c, pod, "/diagnosis").Exporter
			if exporter != nil && showsOtherWork(exporter) {
				t.Skipf("the exporter sees the whole machine, which has been busy with more than this node: %s", exporter.Detail)
			}
			return fmt.Errorf("the node is marked %v, and its exporter is %+v", node.Annotations, exporter)
		}
		if !is(node) {
			return fmt.Errorf("the node is not %s: %v", wanted, node)
		}
		return nil
	})
	t.Logf("%s: %dm and %dMi", wanted, node.Usage.Cpu().MilliValue(), node.Usage.Memory().Value()>>20)
	return node
}

// showsOtherWork reports whether holdfast refuses the exporter for CPU that the kubelet
// has not counted, or because the machine has freed more memory than the node had in use.
func showsOtherWork(exporter *holdfast.ExporterDiagnosis) bool {
	return strings.Contains(exporter.Detail, verdict.DiffersFromKubelet.Text) || strings.Contains(exporter.Detail, verdict.OutOfRange.Text)
}

// askAboutNode reads the node's metrics, or a subresource of them, from holdfast's pod at this URL.
func askAboutNode[T any](t *testing.T, c *cluster, pod, subresource string) *T {
	t.Helper()
	body := c.kubectl(t, "get", "--raw", "/apis/metrics.k8s.io/v1beta1/nodes/"+c.node+subresource, "--server="+pod, "--insecure-skip-tls-verify")
	answer := new(T)
	must(t, json.Unmarshal([]byte(body), answer))
	return answer
}
