//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
	"github.com/holdfast-metrics/holdfast/test/testbed"
)

// The load of a standard node and of a standard pod.
const (
	nodeMilliCores = 1000
	podMilliCores  = 300
)

// fixture is one test's share of a cluster: a namespace, and the nodes that carry its label.
type fixture struct {
	t   *testing.T
	bed *testbed.Bed
	// id is the namespace, the value of the nodes' "test" label, and the start of their names.
	id string
	// private keeps the nodes from the shared holdfast.
	private bool
	// interactive and controller read through the aggregator.
	interactive, controller client
}

// newFixture returns a fixture on the shared cluster, for a test that runs in parallel.
func newFixture(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	return fixtureOn(t, sharedBed)
}

// newPrivateFixture is newFixture for a test that starts replicas of its own.
func newPrivateFixture(t *testing.T) *fixture {
	t.Helper()
	f := newFixture(t)
	f.private = true
	return f
}

// newClusterFixture starts a control plane for a test that the others could not live with.
func newClusterFixture(t *testing.T, bed *testbed.Bed) *fixture {
	t.Helper()
	t.Parallel()
	must(t, bed.Start(t.Context()))
	t.Cleanup(func() { must(t, bed.Stop()) })
	return fixtureOn(t, bed)
}

func fixtureOn(t *testing.T, bed *testbed.Bed) *fixture {
	t.Helper()
	// The time keeps the runs of `go test -count` apart.
	f := &fixture{t: t, bed: bed, id: fmt.Sprintf("t%08x", crc32.ChecksumIEEE(fmt.Append(nil, t.Name(), time.Now())))}
	f.interactive, f.controller = f.client(bed.Config, interactiveAgent), f.client(bed.Config, controllerAgent)
	t.Cleanup(func() {
		if t.Failed() && bed == sharedBed && !f.private {
			f.showLog(sharedHoldfast, f.id)
		}
	})
	return f
}

// selector picks the test's nodes.
func (f *fixture) selector() string { return "test=" + f.id }

// pod returns a standard pod, which uses 200m + 100m and 64Mi + 32Mi.
func (f *fixture) pod(name string) kubeletsim.Pod {
	return kubeletsim.Pod{Namespace: f.id, Name: name, Age: time.Hour, Containers: []kubeletsim.Container{
		{Name: "app", Load: kubeletsim.Load{Cores: 0.2, Memory: 64 * kubeletsim.MiB}},
		{Name: "proxy", Load: kubeletsim.Load{Cores: 0.1, Memory: 32 * kubeletsim.MiB}},
	}}
}

// linux and windows add a standard node, with a standard pod of the given name.
func (f *fixture) linux(name string) *testbed.Node {
	f.t.Helper()
	return f.addNode(kubeletsim.Node{Name: name, Pods: []kubeletsim.Pod{f.pod(name)}})
}

func (f *fixture) windows(name string) *testbed.Node {
	f.t.Helper()
	return f.addNode(kubeletsim.Node{Name: name, Windows: true, Pods: []kubeletsim.Pod{f.pod(name)}})
}

func (f *fixture) addNode(spec kubeletsim.Node) *testbed.Node {
	f.t.Helper()
	node := f.serveKubelet(spec)
	must(f.t, node.Register(f.t.Context()))
	return node
}

// serveKubelet starts a kubelet for one of the test's nodes, and leaves registering it to the caller.
func (f *fixture) serveKubelet(spec kubeletsim.Node) *testbed.Node {
	f.t.Helper()
	labels := map[string]string{"test": f.id}
	if f.private {
		labels[privateLabel] = "true"
	}
	maps.Copy(labels, spec.Labels)
	spec.Name, spec.Labels, spec.Refresh = f.id+"-"+spec.Name, labels, time.Second
	node, err := f.bed.ServeKubelet(spec)
	must(f.t, err)
	return node
}

func wedge(node *testbed.Node) { node.SetFaults(kubeletsim.Faults{Runtime: kubeletsim.Hung}) }

// refusing gives an error status on some endpoints, or with none named on all.
func refusing(status int, on ...kubeletsim.Endpoint) kubeletsim.Faults {
	return kubeletsim.Faults{Replies: []kubeletsim.ReplyFault{{On: on, Status: status}}}
}

// replica starts a holdfast for the test's nodes alone, with a state ConfigMap named by the test's id.
func (f *fixture) replica(args ...string) *testbed.Server {
	f.t.Helper()
	return f.start(&testbed.Server{StateConfigMap: f.id, Args: append(shortTimings("--node-selector="+f.selector()), args...)})
}

func (f *fixture) start(server *testbed.Server) *testbed.Server {
	f.t.Helper()
	must(f.t, f.bed.StartServer(f.t.Context(), server))
	f.t.Cleanup(func() {
		server.Kill()
		if f.t.Failed() {
			f.showLog(server, "")
		}
	})
	return server
}

// install starts a holdfast behind the aggregator of the test's own cluster.
func (f *fixture) install(args ...string) *testbed.Server {
	f.t.Helper()
	server := f.start(&testbed.Server{Args: shortTimings(args...)})
	f.aggregate(server)
	return server
}

func (f *fixture) aggregate(server *testbed.Server) {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), patience)
	defer cancel()
	must(f.t, f.bed.Aggregate(ctx, server))
}

// kubectl runs a command in the test's namespace, and ends the test if it fails.
func (f *fixture) kubectl(args ...string) testbed.Output {
	f.t.Helper()
	out, err := f.tryKubectl(f.t.Context(), args...)
	must(f.t, err)
	return out
}

func (f *fixture) tryKubectl(ctx context.Context, args ...string) (testbed.Output, error) {
	return f.bed.Kubectl(ctx, append(args, "--namespace="+f.id)...)
}

// apply creates or updates the objects of a manifest.
func (f *fixture) apply(manifest string) {
	f.t.Helper()
	path := f.t.TempDir() + "/manifest.yaml"
	must(f.t, os.WriteFile(path, []byte(manifest), 0o600))
	f.kubectl("apply", "--validate=false", "--filename="+path)
}

func (f *fixture) showLog(server *testbed.Server, about string) {
	const maxLines = 40
	lines := linesWith(server.Log(), about)
	f.t.Logf("the log of holdfast on port %d ends:\n%s", server.Port, strings.Join(lines[max(0, len(lines)-maxLines):], "\n"))
}

func linesWith(lines []string, text string) []string {
	var found []string
	for _, line := range lines {
		if strings.Contains(line, text) {
			found = append(found, line)
		}
	}
	return found
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
