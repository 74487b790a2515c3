//go:build cluster

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// editKustomization rewrites the kustomization in dir.
func editKustomization(t *testing.T, dir string, edit func(string) string) {
	t.Helper()
	path := filepath.Join(dir, "kustomization.yaml")
	text, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, []byte(edit(string(text))), 0o600))
}

// flagPatches returns the items of a kustomization's patches that add the cluster's kubelet flags to a Deployment.
func (c *cluster) flagPatches() string {
	var items strings.Builder
	for _, flag := range c.kubeletFlags {
		fmt.Fprintf(&items, "  - target: {kind: Deployment}\n    patch: |\n      - {op: add, path: /spec/template/spec/containers/0/args/-, value: %q}\n", flag)
	}
	return items.String()
}

// copyDeploy copies deploy/ into dir, and edits its kustomization for this cluster as an operator would.
func (c *cluster) copyDeploy(t *testing.T, dir string) (deploy string) {
	t.Helper()
	deploy = filepath.Join(dir, "deploy")
	must(t, os.CopyFS(deploy, os.DirFS(filepath.Join(c.root, "deploy"))))
	editKustomization(t, deploy, func(text string) string {
		image := fmt.Sprintf("newName: %q\n    newTag: %q", c.image.Repository, c.image.Tag)
		return regexp.MustCompile(`newName: .*\n.*newTag: .*`).ReplaceAllLiteralString(text, image) + "patches:\n" + c.flagPatches()
	})
	return deploy
}

func (c *cluster) testTwoReplicas(t *testing.T) {
	deploy := c.copyDeploy(t, t.TempDir())
	editKustomization(t, deploy, func(text string) string { return strings.Replace(text, "holdfast.yaml", "holdfast-ha.yaml", 1) })
	c.kubectl(t, "apply", "-k", deploy)
	t.Cleanup(func() { c.kubectl(t, "delete", "-k", deploy, "--cascade=foreground") })
	c.logOnFailure(t, "kube-system")

	checkState := c.markState(t, "kube-system")
	c.kubectl(t, "apply", "-k", deploy)
	checkState()

	c.kubectl(t, "-n", "kube-system", "wait", "--for=jsonpath={.status.disruptionsAllowed}=1", "--timeout=1m", "poddisruptionbudget/holdfast")
	c.withoutGap(t, func() {
		pod := c.kubectl(t, "-n", "kube-system", "get", "pods", "-l", "app.kubernetes.io/name=holdfast", "-o", "jsonpath={.items[0].metadata.name}")
		c.kubectl(t, "-n", "kube-system", "delete", "pod", pod)
	})
}

// testDropIn runs the plain manifests with their arguments and roles cut down to metrics-server's.
func (c *cluster) testDropIn(t *testing.T) {
	dir := t.TempDir()
	c.copyDeploy(t, dir)
	overlay := filepath.Join(dir, "drop-in")
	must(t, os.CopyFS(overlay, os.DirFS("testdata/drop-in")))
	editKustomization(t, overlay, func(text string) string { return text + c.flagPatches() })

	c.kubectl(t, "apply", "-k", overlay)
	t.Cleanup(func() { c.kubectl(t, "delete", "-k", overlay, "--cascade=foreground") })
	c.logOnFailure(t, "kube-system")

	for _, request := range []string{"get nodes --subresource=stats", "create events -n default", "get configmap/holdfast-state -n kube-system"} {
		args := append([]string{"auth", "can-i", "--as", "system:serviceaccount:kube-system:holdfast"}, strings.Fields(request)...)
		// The exit status only repeats the answer.
		if answer, _ := c.tryKubectl(args...); answer != "no" {
			t.Fatalf("can holdfast %s? %q, but metrics-server cannot", request, answer)
		}
	}
	eventually(t, time.Minute, c.top)
	c.testValues(t)
	eventually(t, 30*time.Second, func() error { return c.targetsAre(t, "kube-system", unknown) })
}
