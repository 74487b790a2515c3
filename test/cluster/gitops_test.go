//go:build cluster

package cluster

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

const gitOpsNamespace = "holdfast-gitops"

// gitOps is a tool that keeps the cluster as the values of each release say.
type gitOps interface {
	sync(t *testing.T, release string, valueFlags []string)
	remove(t *testing.T, release string)
}

// testGitOpsSwitch follows the steps of docs/switching.md. A second holdfast plays metrics-server, whose chart has the same values.
func (c *cluster) testGitOpsSwitch(t *testing.T, tool gitOps) {
	const page, section = "docs/switching.md", "With Flux or Argo CD"
	c.namespace(t, gitOpsNamespace)
	common := filepath.Join(t.TempDir(), "values.json")
	writeJSON(t, common, values{Image: c.image, Args: c.kubeletFlags})
	valueFlags := map[string][]string{
		"metrics-server": {"-f", common, "--set", "nameOverride=metrics-server"},
		"holdfast":       {"-f", common, "--set", "nodeCondition.after=5m"},
	}
	sync := func(release string) {
		tool.sync(t, release, valueFlags[release])
		c.kubectl(t, "-n", gitOpsNamespace, "rollout", "status", "--timeout=2m", "deployment/"+release)
	}
	t.Cleanup(func() {
		for release := range valueFlags {
			tool.remove(t, release)
		}
		c.kubectl(t, "delete", "apiservice", apiService, "--ignore-not-found")
	})
	c.logOnFailure(t, gitOpsNamespace)

	sync("metrics-server")
	c.withoutGap(t, func() {
		for _, step := range c.blocksOf(t, page, section, "yaml") {
			heading, _, _ := strings.Cut(step, "\n")
			release, file := strings.TrimPrefix(heading, "# "), filepath.Join(t.TempDir(), "step.yaml")
			must(t, os.WriteFile(file, []byte(step), 0o600))
			valueFlags[release] = append(valueFlags[release], "-f", file)
			sync(release)
		}
		tool.remove(t, "metrics-server")
		c.shell(t, "", c.blocksOf(t, page, section, "sh")[0])
	})
	c.expectOnly(t, "holdfast", "metrics-server")
	c.kubectl(t, "-n", gitOpsNamespace, "wait", "--for=jsonpath={.spec.holderIdentity}", "lease/holdfast-node-condition")
}

// helmController runs Helm as Flux does, which takes over whatever object is in its way.
type helmController struct{ *cluster }

func (h helmController) sync(t *testing.T, release string, valueFlags []string) {
	t.Helper()
	h.helm(t, append([]string{"upgrade", "--install", release, "deploy/chart", "-n", gitOpsNamespace,
		"--take-ownership", "--force-conflicts", "--no-hooks"}, valueFlags...)...)
}

func (h helmController) remove(t *testing.T, release string) {
	t.Helper()
	h.helm(t, "uninstall", release, "-n", gitOpsNamespace, "--no-hooks", "--ignore-not-found")
}

// applier renders, applies and prunes as Argo CD does. So the chart has no lookups and no hooks, and its Lease is left out.
type applier struct {
	*cluster
	// applied has each release's manifests by KIND/NAME.
	applied map[string]map[string]string
}

func (a applier) sync(t *testing.T, release string, valueFlags []string) {
	t.Helper()
	rendered := a.helm(t, append([]string{"template", release, "deploy/chart", "-n", gitOpsNamespace, "--no-hooks"}, valueFlags...)...)
	wanted := map[string]string{}
	var inOrder []string
	for manifest := range strings.SplitSeq(rendered, "\n---\n") {
		var object metav1.PartialObjectMetadata
		must(t, yaml.Unmarshal([]byte(manifest), &object))
		if object.Kind != "Lease" {
			wanted[object.Kind+"/"+object.Name] = manifest
			inOrder = append(inOrder, manifest)
		}
	}
	a.shell(t, joined(inOrder), "kubectl apply --server-side --force-conflicts -f -")
	a.prune(t, release, wanted)
}

func (a applier) remove(t *testing.T, release string) {
	t.Helper()
	a.prune(t, release, nil)
}

// prune deletes what a release no longer has, but for an APIService that is marked to be left.
func (a applier) prune(t *testing.T, release string, wanted map[string]string) {
	t.Helper()
	dropped := a.applied[release]
	a.applied[release] = wanted
	maps.DeleteFunc(dropped, func(key, _ string) bool { return wanted[key] != "" })
	annotations := a.kubectl(t, "get", "apiservice", apiService, "--ignore-not-found", "-o", "jsonpath={.metadata.annotations}")
	if strings.Contains(annotations, "Prune=false") {
		delete(dropped, "APIService/"+apiService)
	}
	if len(dropped) > 0 {
		a.shell(t, joined(slices.Collect(maps.Values(dropped))), "kubectl delete -f -")
	}
}

func joined(manifests []string) string { return strings.Join(manifests, "\n---\n") }
