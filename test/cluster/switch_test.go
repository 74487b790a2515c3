//go:build cluster

package cluster

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// TestSwitch runs the commands of docs/switching.md as they are written there. With Helm, they take holdfast from
// beside metrics-server to replacing it, and back to beside.
func TestSwitch(t *testing.T) {
	source := peerSource(t)
	c := connect(t)
	peer := c.load(t, "PEER_IMAGE", "peer-archive", "bin/metrics-server.tar")

	c.startWorkloads(t)
	dir := t.TempDir()
	c.copyDeploy(t, dir)

	t.Run("Helm", func(t *testing.T) {
		c.logOnFailure(t, "kube-system")
		must(t, os.CopyFS(filepath.Join(dir, "metrics-server"), os.DirFS(filepath.Join(source, "charts/metrics-server"))))
		writeJSON(t, filepath.Join(dir, "metrics-server-values.yaml"), values{Image: peer, Args: c.kubeletFlags})
		// Each further APIService is one that must not be left behind.
		writeJSON(t, filepath.Join(dir, "holdfast-values.yaml"), struct {
			values
			APIService    map[string]bool `json:"apiService"`
			CustomMetrics map[string]bool `json:"customMetrics"`
		}{values{Image: c.image, Args: c.kubeletFlags}, map[string]bool{"v1": true}, map[string]bool{"enabled": true}})

		c.shell(t, "", "cd '"+dir+"'; helm install metrics-server ./metrics-server -n kube-system -f metrics-server-values.yaml")
		t.Cleanup(func() {
			c.helm(t, "uninstall", "holdfast", "metrics-server", "-n", "kube-system", "--ignore-not-found", "--wait")
			c.kubectl(t, "delete", "apiservice", apiService, "--ignore-not-found")
		})
		c.follow(t, dir, "To holdfast with Helm", 0)
		c.expectOnly(t, "holdfast", "metrics-server")
		c.follow(t, dir, "Back with Helm", 0)
		c.testBeside(t)
		c.follow(t, dir, "Back with Helm", 1)
		c.expectOnly(t, "metrics-server", "holdfast")
	})

	t.Run("kubectl", func(t *testing.T) {
		c.logOnFailure(t, "kube-system")
		components := filepath.Join(dir, "components.yaml")
		must(t, os.WriteFile(components, []byte(c.peerManifests(t, source, peer)), 0o600))

		c.kubectl(t, "apply", "-f", components)
		t.Cleanup(func() {
			c.kubectl(t, "delete", "-k", filepath.Join(dir, "deploy"), "--ignore-not-found")
			c.kubectl(t, "delete", "-f", components, "--ignore-not-found")
		})
		c.follow(t, dir, "To holdfast with kubectl", 0)
		c.expectOnly(t, "holdfast", "metrics-server")
		c.follow(t, dir, "Back with kubectl", 0)
		c.expectOnly(t, "metrics-server", "holdfast")
	})
}

// peerSource returns the folder that has metrics-server's chart and manifests.
func peerSource(t *testing.T) string {
	t.Helper()
	source := setting(t, "METRICS_SERVER_SOURCE", "a checkout of metrics-server at the version in test/bench/peer, whose chart and manifests this test installs")
	if !filepath.IsAbs(source) {
		source = filepath.Join("../..", source) // make runs in the repository's root, and the test in its own folder
	}
	for _, part := range []string{"charts/metrics-server", "manifests"} {
		if _, err := os.Stat(filepath.Join(source, part)); err != nil {
			t.Fatalf("METRICS_SERVER_SOURCE is not a checkout of metrics-server: %v", err)
		}
	}
	return source
}

// peerManifests renders metrics-server's released manifests for this cluster.
func (c *cluster) peerManifests(t *testing.T, source string, peer image) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.CopyFS(filepath.Join(dir, "manifests"), os.DirFS(filepath.Join(source, "manifests"))))
	kustomization := fmt.Sprintf("resources: [manifests/overlays/release]\nimages: [{name: .*metrics-server, newName: %q, newTag: %q}]\npatches:\n%s",
		peer.Repository, peer.Tag, c.flagPatches())
	must(t, os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(kustomization), 0o600))
	return c.kubectl(t, "kustomize", dir)
}

// follow runs a shell block of a section of the procedure in dir. There must be no gap.
func (c *cluster) follow(t *testing.T, dir, section string, block int) {
	t.Helper()
	t.Log(section)
	c.withoutGap(t, func() { c.shell(t, "", "cd '"+dir+"'\n"+c.blocksOf(t, "docs/switching.md", section, "sh")[block]) })
}

// servers returns the name of the Service behind each APIService that has one.
func (c *cluster) servers(t *testing.T) map[string]string {
	t.Helper()
	servers := map[string]string{}
	for pair := range strings.FieldsSeq(c.kubectl(t, "get", "apiservices", "-o", `jsonpath={range .items[?(@.spec.service)]}{.metadata.name}={.spec.service.name} {end}`)) {
		name, service, _ := strings.Cut(pair, "=")
		servers[name] = service
	}
	return servers
}

// testBeside examines a holdfast that has every API but v1beta1.
func (c *cluster) testBeside(t *testing.T) {
	t.Helper()
	want := map[string]string{
		apiService: "metrics-server", "v1.metrics.k8s.io": "holdfast", "v1.holdfast-metrics.github.io": "holdfast", "v1beta2.custom.metrics.k8s.io": "holdfast",
	}
	if diff := cmp.Diff(want, c.servers(t)); diff != "" {
		t.Fatalf("the Services behind the APIServices (-want +got):\n%s", diff)
	}
	if version := c.kubectl(t, "get", "nodemetrics", c.node, "--cache-dir", t.TempDir(), "-o", "jsonpath={.apiVersion}"); version != "metrics.k8s.io/v1" {
		t.Errorf("discovery prefers %s, so kubectl top would not ask holdfast", version)
	}
	c.asViewer(t, "get", "--raw", "/apis/custom.metrics.k8s.io/v1beta2/namespaces/"+workloads+"/pods/burn/holdfast_cpu_usage")
	c.withoutGap(t, func() {
		c.helm(t, "upgrade", "holdfast", "deploy/chart", "-n", "kube-system", "--reuse-values", "--set", "commonLabels.revision=beside", "--wait")
		c.helmTest(t, "kube-system")
	})

	c.kubectl(t, "-n", "kube-system", "scale", "deployment/metrics-server", "--replicas=0")
	c.kubectl(t, "wait", "--for=condition=Available=False", "--timeout=1m", "apiservice/"+apiService)
	out, err := c.try("", filepath.Join(c.bin, "helm"), "test", "holdfast", "-n", "kube-system", "--logs")
	if err == nil || !strings.Contains(out, "kube-system/metrics-server") {
		t.Errorf("with metrics-server down, helm test gives %v, and:\n%s", err, out)
	}
	c.kubectl(t, "-n", "kube-system", "scale", "deployment/metrics-server", "--replicas=1")
	c.kubectl(t, "wait", "--for=condition=Available", "--timeout=2m", "apiservice/"+apiService)
}

// asViewer waits until a kubectl command works for a user who has the view role in the workloads' namespace.
func (c *cluster) asViewer(t *testing.T, args ...string) {
	t.Helper()
	c.kubectl(t, "create", "rolebinding", "viewer", "-n", workloads, "--clusterrole", "view", "--user", "viewer")
	defer c.kubectl(t, "delete", "rolebinding", "viewer", "-n", workloads)
	eventually(t, 30*time.Second, func() error {
		_, err := c.tryKubectl(append(args, "--as", "viewer")...)
		return err
	})
}

// expectOnly checks that the API is with the server named to, and that nothing remains of the one named from.
func (c *cluster) expectOnly(t *testing.T, to, from string) {
	t.Helper()
	c.withoutGap(t, func() {
		eventually(t, time.Minute, func() error {
			const kinds = "apiservices,deployments,jobs,pods,services,serviceaccounts,configmaps,secrets,roles,rolebindings,clusterroles,clusterrolebindings"
			for name := range strings.FieldsSeq(c.kubectl(t, "get", kinds, "-A", "-o", "name")) {
				if strings.Contains(name, from) {
					return fmt.Errorf("%s is left behind", name)
				}
			}
			return nil
		})
	})

	servers := c.servers(t)
	if servers[apiService] != to || slices.Contains(slices.Collect(maps.Values(servers)), from) {
		t.Fatalf("the APIServices lead to %v, want only %s", servers, to)
	}
	// A mark left from the switch would make a later uninstall leave a dead APIService.
	if policy := c.kubectl(t, "get", "apiservice", apiService, "-o", `jsonpath={.metadata.annotations.helm\.sh/resource-policy}`); policy != "" {
		t.Errorf("the APIService still has the resource policy %q", policy)
	}
	// Both servers extend the view role, and removing one must not take the other's share.
	c.asViewer(t, "top", "pod", "burn", "-n", workloads)
}
