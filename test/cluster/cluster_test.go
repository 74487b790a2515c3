//go:build cluster

// Package cluster tests the built image on a real kubelet, with the helm and kubectl commands that
// an operator would type. It takes over the one-node cluster that KUBECONFIG names.
// docs/testing.md lists its settings.
package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const (
	apiService = "v1beta1.metrics.k8s.io"
	// commandTimeout is longer than any --timeout given to a command, whose own message says more.
	commandTimeout = 5 * time.Minute
)

// cluster runs commands against the cluster under test.
type cluster struct {
	root string   // the repository, and the working directory of every command
	env  []string // has the chosen helm and kubectl first on its PATH
	bin  string   // holds links to those two
	node string

	image        image
	kubeletFlags []string // what any metrics server needs to reach this cluster's kubelet
}

type image struct {
	Repository string `json:"repository"`
	Tag        string `json:"tag"`
}

// values names the image for helm's --set.
func (i image) values() string { return "image.repository=" + i.Repository + ",image.tag=" + i.Tag }

// connect checks that the cluster is one to experiment on, and loads holdfast's image into it.
func connect(t *testing.T) *cluster {
	t.Helper()
	// Never the default kubeconfig, which may well be production.
	setting(t, "KUBECONFIG", "the kubeconfig of a throwaway cluster")
	root, err := filepath.Abs("../..")
	must(t, err)
	c := &cluster{root: root, bin: t.TempDir(), kubeletFlags: strings.Fields(os.Getenv("KUBELET_FLAGS"))}
	for _, tool := range []string{"helm", "kubectl"} {
		must(t, os.Symlink(c.run(t, "", filepath.Join(root, "hack/tool.sh"), tool), filepath.Join(c.bin, tool)))
	}
	c.env = append(os.Environ(), "PATH="+c.bin+string(os.PathListSeparator)+os.Getenv("PATH"))

	nodes := strings.Fields(c.kubectl(t, "get", "nodes", "-o", "jsonpath={.items[*].metadata.name}"))
	if len(nodes) != 1 {
		t.Fatalf("the cluster has %d nodes: these tests need a throwaway cluster of one", len(nodes))
	}
	c.node = nodes[0]
	if c.kubectl(t, "get", "apiservice", apiService, "--ignore-not-found") != "" {
		t.Fatalf("the cluster already has the APIService %s, which these tests would replace: remove its server first", apiService)
	}
	c.image = c.load(t, "IMAGE", "image-archive", "bin/holdfast.tar")
	return c
}

// load imports the archive that a make target builds, and returns the image that the variable names.
func (c *cluster) load(t *testing.T, variable, target, archive string) image {
	t.Helper()
	name := setting(t, variable, "the name of the image in "+archive)
	colon := strings.LastIndex(name, ":")
	if colon <= strings.LastIndex(name, "/") {
		t.Fatalf("%s=%s has no tag", variable, name)
	}
	if _, err := c.try("", "test", "-f", archive); err != nil {
		t.Fatalf("%v: run 'make %s' first", err, target)
	}
	c.shell(t, "", setting(t, "LOAD_IMAGE", "a command that loads the image archive given as its last argument")+" "+archive)
	return image{Repository: name[:colon], Tag: name[colon+1:]}
}

func setting(t *testing.T, name, meaning string) string {
	t.Helper()
	value := os.Getenv(name)
	if value == "" {
		t.Fatalf("set %s to %s", name, meaning)
	}
	return value
}

// try returns a command's output. It does not use the test's context, which is over before cleanups run.
func (c *cluster) try(stdin, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = c.root, c.env
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	cmd.WaitDelay = time.Second
	err := cmd.Run()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s%s", filepath.Base(program), strings.Join(args, " "), err, &stdout, &stderr)
	}
	return strings.TrimSpace(stdout.String()), err
}

func (c *cluster) run(t *testing.T, stdin, program string, args ...string) string {
	t.Helper()
	out, err := c.try(stdin, program, args...)
	must(t, err)
	return out
}

func (c *cluster) shell(t *testing.T, stdin, script string) {
	t.Helper()
	c.run(t, stdin, "bash", "-euo", "pipefail", "-c", script)
}

func (c *cluster) helm(t *testing.T, args ...string) string {
	t.Helper()
	return c.run(t, "", filepath.Join(c.bin, "helm"), args...)
}

func (c *cluster) tryKubectl(args ...string) (string, error) {
	return c.try("", filepath.Join(c.bin, "kubectl"), args...)
}

func (c *cluster) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	out, err := c.tryKubectl(args...)
	must(t, err)
	return out
}

// get decodes what `kubectl get` returns for the arguments.
func get[T any](c *cluster, args ...string) (T, error) {
	var object T
	out, err := c.tryKubectl(append([]string{"get", "-o", "json"}, args...)...)
	if err != nil {
		return object, err
	}
	err = json.Unmarshal([]byte(out), &object)
	return object, err
}

// namespace creates one for the length of the test. Its deletion waits on the metrics API, so create
// it before installing any server: it is then deleted after that server is gone.
func (c *cluster) namespace(t *testing.T, name string) {
	t.Helper()
	c.kubectl(t, "create", "namespace", name)
	t.Cleanup(func() { c.kubectl(t, "delete", "namespace", name, "--timeout=2m") })
	c.kubectl(t, "-n", name, "wait", "--for=create", "serviceaccount/default")
}

// logOnFailure prints the state of a namespace's pods if the test fails.
func (c *cluster) logOnFailure(t *testing.T, namespace string) {
	t.Cleanup(func() {
		if !t.Failed() {
			return
		}
		for _, args := range [][]string{{"get", "pods,events"}, {"logs", "-l", "app.kubernetes.io/name=holdfast", "--prefix", "--tail=40"}} {
			out, err := c.tryKubectl(append(args, "-n", namespace, "--request-timeout=10s")...)
			if err != nil {
				out = err.Error()
			}
			t.Log("\n" + out)
		}
	})
}

// blocksOf returns the blocks of code in one language under a heading of a page. There is at least one.
func (c *cluster) blocksOf(t *testing.T, page, heading, language string) []string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(c.root, page))
	must(t, err)
	_, section, _ := strings.Cut(string(text), "## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	blocks := strings.Split(section, "```"+language+"\n")[1:]
	if len(blocks) == 0 {
		t.Fatalf("%s has no %s block under %q", page, language, heading)
	}
	for i := range blocks {
		blocks[i], _, _ = strings.Cut(blocks[i], "```")
	}
	return blocks
}

// eventually polls check each second until it passes, and fails the test with its last error.
func eventually(t *testing.T, within time.Duration, check func() error) {
	t.Helper()
	deadline := time.Now().Add(within)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("still after %v: %v", within, err)
		}
		time.Sleep(time.Second)
	}
}

// writeJSON writes a file for helm or kustomize, which both read JSON as YAML.
func writeJSON[T any](t *testing.T, path string, content T) {
	t.Helper()
	data, err := json.Marshal(content)
	must(t, err)
	must(t, os.WriteFile(path, data, 0o600))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
