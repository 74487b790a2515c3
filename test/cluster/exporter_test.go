//go:build cluster

package cluster

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// startNodeExporter runs the real one at the node's address, if the tests run on the node and are told where it is.
func (c *cluster) startNodeExporter(t *testing.T) {
	if program := os.Getenv("NODE_EXPORTER"); program != "" {
		address := c.kubectl(t, "get", "node", c.node, "-o", `jsonpath={.status.addresses[?(@.type=="InternalIP")].address}`)
		exporter := exec.CommandContext(t.Context(), program, "--web.listen-address="+address+":9100")
		must(t, exporter.Start())
		t.Cleanup(func() { _ = exporter.Wait() }) // the end of the test kills it
	}
}

func (c *cluster) testFrozenKubelet(t *testing.T) {
	optionalSetting(t, "NODE_EXPORTER", "the path of node_exporter, if the tests run on the node")
	freeze := optionalSetting(t, "FREEZE_KUBELET", "a command that stops the kubelet with SIGSTOP")
	thaw := optionalSetting(t, "THAW_KUBELET", "a command that resumes it")

	// holdfast is asked directly, because the only node will soon count as lost, and its pods as unready.
	pod := "https://" + c.kubectl(t, "-n", home, "get", "pod", c.onlyPod(t, home), "-o", "jsonpath={.status.podIP}") + ":10250"
	ask := func(subresource string) []byte {
		return []byte(c.kubectl(t, "get", "--raw", "/apis/metrics.k8s.io/v1beta1/nodes/"+c.node+subresource, "--server="+pod, "--insecure-skip-tls-verify"))
	}
	diagnose := func() (diagnosis sample.Diagnosis) {
		must(t, json.Unmarshal(ask("/diagnosis"), &diagnosis))
		return diagnosis
	}
	var node metrics.NodeMetrics
	awaitNode := func(wanted string, is func() bool) {
		eventually(t, 90*time.Second, func() error {
			node = metrics.NodeMetrics{}
			body := ask("")
			must(t, json.Unmarshal(body, &node))
			if node.Annotations[sample.AnnotationStale] != "" {
				t.Fatalf("the node is marked %v", node.Annotations)
			}
			if !is() {
				return fmt.Errorf("the node is not %s: %s", wanted, body)
			}
			return nil
		})
		t.Logf("%s: %dm and %dMi", wanted, node.Usage.Cpu().MilliValue(), node.Usage.Memory().Value()>>20)
	}
	fromExporter := func() bool { return node.Annotations[sample.AnnotationSource] == "node-exporter" }

	time.Sleep(30 * time.Second) // for the node to settle after the last step
	awaitNode("from the kubelet", func() bool { return !fromExporter() })
	eventually(t, 2*time.Minute, func() error {
		if exporter := diagnose().Exporter; exporter == nil || !exporter.Ready {
			return fmt.Errorf("the exporter is not ready, which is right if the machine is busy with more than this node: %+v", exporter)
		}
		return nil
	})
	c.shell(t, "", freeze)
	t.Cleanup(func() {
		c.shell(t, "", thaw)
		c.kubectl(t, "wait", "--for=condition=Ready", "--timeout=90s", "node/"+c.node)
	})
	awaitNode("from the exporter", fromExporter)

	calm, burner := node.Usage.Cpu().MilliValue(), exec.CommandContext(t.Context(), "sh", "-c", "while :; do :; done")
	must(t, burner.Start())
	t.Cleanup(func() { _ = burner.Wait() }) // the end of the test kills it
	awaitNode("busier by most of a core", func() bool { return fromExporter() && node.Usage.Cpu().MilliValue() > calm+500 })

	// The kernel still accepts connections, but no TLS handshake ends. Nothing speaks against the runtime.
	eventually(t, time.Minute, func() error {
		diagnosis := diagnose()
		if status := c.condition(t, "status"); diagnosis.Cause == sample.CauseHung || status != "" {
			t.Fatalf("the runtime is blamed: the cause is %s, and the condition %q", diagnosis.Cause, status)
		}
		if diagnosis.Cause != sample.CauseUnreachable {
			return fmt.Errorf("the cause is %q, want %s", diagnosis.Cause, sample.CauseUnreachable)
		}
		return nil
	})
}
