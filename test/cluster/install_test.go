//go:build cluster

package cluster

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/cmd/doctor"
	"github.com/holdfast-metrics/holdfast/test/pki"
)

const (
	home      = "holdfast-system"
	workloads = "holdfast-workloads"

	// everyFeature has kube-apiserver verify holdfast, so that an upgrade which lost the certificate would show as a gap.
	everyFeature = "tls.type=helm,apiService.insecureSkipTLSVerify=false,apiService.v1=true,customMetrics.enabled=true,nodeCondition.after=1m"
)

// TestCluster's steps share one installation. The upgrades come first, so that the workloads settle meanwhile.
func TestCluster(t *testing.T) {
	c := connect(t)
	add := setting(t, "ADD_STATIC_POD", "a command that saves its input among the node's static pod manifests")
	remove := setting(t, "REMOVE_STATIC_POD", "a command that removes that manifest")
	freeze := setting(t, "FREEZE_RUNTIME", "a command that stops the node's container runtime with SIGSTOP")
	thaw := setting(t, "THAW_RUNTIME", "a command that resumes it")

	c.startWorkloads(t)
	c.shell(t, manifest(t, "static-pod.yaml"), add)
	t.Cleanup(func() { c.shell(t, "", remove) })

	t.Run("upgrade from the last release and back", c.testUpgradeFromRelease)
	t.Run("helm test with a wrong kubelet CA", c.testHelmTestFails)
	t.Run("switch with Flux", func(t *testing.T) { c.testGitOpsSwitch(t, helmController{c}) })
	t.Run("switch by rendering and applying", func(t *testing.T) { c.testGitOpsSwitch(t, applier{c, map[string]map[string]string{}}) })
	t.Run("metrics-server's arguments and RBAC", c.testDropIn)
	t.Run("plain manifests with two replicas", c.testTwoReplicas)
	// This comes last, when CI's other work is most likely done. Until then, an exporter sees work that the kubelet does not.
	t.Run("chart", func(t *testing.T) {
		c.namespace(t, home)
		c.kubectl(t, "label", "namespace", home, "pod-security.kubernetes.io/enforce=restricted")
		cpu := c.startNodeExporter(t)
		c.installChart(t)
		t.Run("exporter on a quiet node", func(t *testing.T) { c.testQuietExporter(t, cpu) })
		endLoad := keepACoreBusy(t)

		t.Run("rolling upgrade", c.testRollingUpgrade)
		t.Run("upgrade to a wrong kubelet CA", c.testWrongCA)
		t.Run("existing Secret", c.testExistingSecret)
		t.Run("roles", c.testRoles)
		t.Run("values", c.testValues)
		t.Run("new pods", c.testNewPods)
		t.Run("HPA", c.testHPA)
		t.Run("helm test", func(t *testing.T) { c.helmTest(t, home) })
		t.Run("small token", c.testSmallToken)
		t.Run("stale node", c.testStaleNode)
		t.Run("hung stats", c.testHungStats)
		t.Run("failing stats", c.testFailingStats)
		t.Run("frozen runtime", func(t *testing.T) { c.testFrozenRuntime(t, freeze, thaw) })
		t.Run("frozen kubelet", func(t *testing.T) { c.testFrozenKubelet(t, cpu, endLoad) })
		t.Run("uninstall", c.testUninstall)
	})
}

func manifest(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	must(t, err)
	return strings.ReplaceAll(string(text), "$BUSYBOX_IMAGE", setting(t, "BUSYBOX_IMAGE", "a busybox image that the cluster has or can pull"))
}

func (c *cluster) startWorkloads(t *testing.T) {
	t.Helper()
	c.namespace(t, workloads)
	c.shell(t, manifest(t, "workloads.yaml"), "kubectl apply -f - -n "+workloads)
}

// values are those that holdfast's chart and metrics-server's have in common.
type values struct {
	Image image    `json:"image"`
	Args  []string `json:"args"`
}

func (c *cluster) installChart(t *testing.T) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "values.json")
	writeJSON(t, file, values{Image: c.image, Args: c.kubeletFlags})
	start := time.Now()
	c.helm(t, "install", "holdfast", "deploy/chart", "-n", home, "-f", file, "--set", everyFeature+",exporters.nodePort=9100")
	t.Cleanup(func() { c.helm(t, "uninstall", "holdfast", "-n", home, "--ignore-not-found") })
	c.logOnFailure(t, home)

	c.kubectl(t, "wait", "--for=condition=Available", "--timeout=90s", "apiservice/"+apiService, "apiservice/v1.metrics.k8s.io")
	t.Logf("the API was available %.0f s after helm install", time.Since(start).Seconds())
}

// testExistingSecret needs a cluster because the chart looks the CA up in it.
func (c *cluster) testExistingSecret(t *testing.T) {
	want := c.kubectl(t, "-n", home, "get", "secret", "holdfast-tls", "-o", `jsonpath={.data.tls\.crt}`)
	got := c.helm(t, "upgrade", "holdfast", "deploy/chart", "-n", home, "--reuse-values", "--dry-run=server",
		"--set", "tls.type=existingSecret,tls.existingSecret.name=holdfast-tls")
	if !strings.Contains(got, "caBundle: "+want+"\n") {
		t.Errorf("the APIService does not trust the Secret's certificate:\n%s", got)
	}
}

func (c *cluster) testRoles(t *testing.T) {
	for user, role := range map[string]string{"viewer": "view", "operator": "holdfast-doctor"} {
		c.kubectl(t, "create", "clusterrolebinding", "holdfast-test-"+user, "--clusterrole", role, "--user", user)
		t.Cleanup(func() { c.kubectl(t, "delete", "clusterrolebinding", "holdfast-test-"+user) })
	}
	diagnosis := "/apis/metrics.k8s.io/v1beta1/nodes/" + c.node + "/diagnosis"
	eventually(t, 45*time.Second, func() error {
		_, top := c.tryKubectl("top", "pod", "burn", "-n", workloads, "--as", "viewer")
		_, raw := c.tryKubectl("get", "--raw", diagnosis, "--as", "operator")
		// The exit status says nothing here, since the HPA is at its maxReplicas on purpose.
		out, _ := c.try("", filepath.Join(c.root, "bin/holdfast"), "doctor", "-o", "json", "--as", "operator")
		var report doctor.Report
		must(t, json.Unmarshal([]byte(out), &report))
		if len(report.Problems) > 0 || slices.ContainsFunc(report.Checks, func(check doctor.Check) bool { return check.Verdict != doctor.Healthy }) {
			return errors.New("doctor reports " + out)
		}
		return errors.Join(top, raw)
	})
	if _, err := c.tryKubectl("get", "--raw", diagnosis, "--as", "viewer"); err == nil || !strings.Contains(err.Error(), "Forbidden") {
		t.Errorf("reading the diagnosis with the view role: got %v, want Forbidden", err)
	}
}

// helmTest expects `helm test` to pass, to print doctor's report once, to lack no permission, and to leave no pod.
func (c *cluster) helmTest(t *testing.T, namespace string) {
	t.Helper()
	out := c.helm(t, "test", "holdfast", "-n", namespace, "--logs")
	if strings.Count(out, "Verdict:") != 1 || strings.Contains(out, "holdfast-doctor") { // doctor names that role when it is refused
		t.Errorf("helm test should print one report, and be refused nothing:\n%s", out)
	}
	if pod := c.kubectl(t, "-n", namespace, "get", "pod", "holdfast-test", "--ignore-not-found"); pod != "" {
		t.Errorf("helm test left its pod:\n%s", pod)
	}
}

// testHelmTestFails installs a holdfast that becomes ready, since there is no other server, and can read no kubelet.
func (c *cluster) testHelmTestFails(t *testing.T) {
	const namespace = "holdfast-distrustful"
	c.namespace(t, namespace)
	c.kubectl(t, "-n", namespace, "create", "configmap", "wrong", "--from-literal=ca.crt="+string(pki.NewAuthority("stranger").CertificatePEM()))
	c.helm(t, "install", "holdfast", "deploy/chart", "-n", namespace, "--wait", "--set", c.image.values()+",kubelet.certificateAuthority.configMap=wrong")
	t.Cleanup(func() { c.helm(t, "uninstall", "holdfast", "-n", namespace) })

	if out, err := c.try("", filepath.Join(c.bin, "helm"), "test", "holdfast", "-n", namespace, "--logs"); err == nil || !strings.Contains(out, "UntrustedCertificate") {
		t.Errorf("helm test gives %v, and:\n%s", err, out)
	}
}

// testSmallToken has holdfast ask for a path that is forbidden, because the kubelet then says whom it took holdfast for.
func (c *cluster) testSmallToken(t *testing.T) {
	const account = "holdfast-kubelet"
	c.kubectl(t, "annotate", "node", c.node, resourcePathAnnotation+"=/pods")
	defer c.kubectl(t, "annotate", "node", c.node, resourcePathAnnotation+"-")
	eventually(t, 30*time.Second, func() error {
		diagnosis := c.kubectl(t, "get", "--raw", "/apis/metrics.k8s.io/v1beta1/nodes/"+c.node+"/diagnosis")
		if !strings.Contains(diagnosis, "user=system:serviceaccount:"+home+":"+account) {
			return errors.New(diagnosis)
		}
		return nil
	})

	server, token := c.kubectl(t, "config", "view", "--minify", "-o", "jsonpath={.clusters[0].cluster.server}"), c.kubectl(t, "-n", home, "create", "token", account)
	_, err := c.tryKubectl("get", "pods", "-A", "--kubeconfig=/dev/null", "--server="+server, "--insecure-skip-tls-verify", "--token="+token)
	if err == nil || !strings.Contains(err.Error(), `cannot list resource "pods"`) {
		t.Errorf("listing pods with the kubelets' token gives %v", err)
	}
}
