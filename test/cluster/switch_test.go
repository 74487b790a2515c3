//go:build cluster

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// TestSwitch runs the commands of docs/switching.md as they are written there.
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
		// The v1 APIService is the one that must not be left behind.
		type apiServiceValues struct {
			V1 bool `json:"v1"`
		}
		writeJSON(t, filepath.Join(dir, "holdfast-values.yaml"), struct {
			values
			APIService apiServiceValues `json:"apiService"`
		}{values{Image: c.image, Args: c.kubeletFlags}, apiServiceValues{V1: true}})

		c.shell(t, "", "cd '"+dir+"'; helm install metrics-server ./metrics-server -n kube-system -f metrics-server-values.yaml")
		t.Cleanup(func() {
			c.helm(t, "uninstall", "holdfast", "metrics-server", "-n", "kube-system", "--ignore-not-found", "--wait")
			c.kubectl(t, "delete", "apiservice", apiService, "--ignore-not-found")
		})
		c.follow(t, dir, "To holdfast with Helm", "holdfast", "metrics-server")
		c.follow(t, dir, "Back with Helm", "metrics-server", "holdfast")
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
		c.follow(t, dir, "To holdfast with kubectl", "holdfast", "metrics-server")
		c.follow(t, dir, "Back with kubectl", "metrics-server", "holdfast")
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

// follow runs one section of the procedure in dir. With no gap, the API must end up with the server
// named to, and nothing may remain of the one named from.
func (c *cluster) follow(t *testing.T, dir, section, to, from string) {
	t.Helper()
	t.Log(section)
	c.withoutGap(t, func() {
		c.shell(t, "", "cd '"+dir+"'\n"+c.commandsOf(t, section))
		eventually(t, time.Minute, func() error {
			const kinds = "apiservices,deployments,pods,services,serviceaccounts,configmaps,secrets,roles,rolebindings,clusterroles,clusterrolebindings"
			for name := range strings.FieldsSeq(c.kubectl(t, "get", kinds, "-A", "-o", "name")) {
				if strings.Contains(name, from) {
					return fmt.Errorf("%s is left behind", name)
				}
			}
			return nil
		})
	})

	servers := strings.Fields(c.kubectl(t, "get", "apiservices", "-o", `jsonpath={.items[?(@.spec.group=="metrics.k8s.io")].spec.service.name}`))
	if len(servers) == 0 || slices.ContainsFunc(servers, func(name string) bool { return name != to }) {
		t.Fatalf("the metrics APIServices point at %v, want only %s", servers, to)
	}
	// A mark left from the switch would make a later uninstall leave a dead APIService.
	if policy := c.kubectl(t, "get", "apiservice", apiService, "-o", `jsonpath={.metadata.annotations.helm\.sh/resource-policy}`); policy != "" {
		t.Errorf("the APIService still has the resource policy %q", policy)
	}
	// Both servers extend the view role, and removing one must not take the other's share.
	c.kubectl(t, "create", "rolebinding", "viewer", "-n", workloads, "--clusterrole", "view", "--user", "viewer")
	defer c.kubectl(t, "delete", "rolebinding", "viewer", "-n", workloads)
	eventually(t, 30*time.Second, func() error {
		_, err := c.tryKubectl("top", "pod", "burn", "-n", workloads, "--as", "viewer")
		return err
	})
}

// commandsOf returns the first shell block under a heading of docs/switching.md.
func (c *cluster) commandsOf(t *testing.T, heading string) string {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(c.root, "docs/switching.md"))
	must(t, err)
	_, section, _ := strings.Cut(string(page), "# "+heading+"\n")
	_, block, _ := strings.Cut(section, "```sh\n")
	commands, _, found := strings.Cut(block, "```")
	if !found {
		t.Fatalf("docs/switching.md has no commands under %q", heading)
	}
	return commands
}
