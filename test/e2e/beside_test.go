//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/test/testbed"
)

const ownGroup = "holdfast-metrics.github.io/v1"

// top runs holdfast top in the test's namespace.
func (f *fixture) top(args ...string) testbed.Output {
	f.t.Helper()
	out, err := f.bed.Run(f.t.Context(), f.bed.Holdfast(), append([]string{"top", "-n", f.id}, args...)...)
	must(f.t, err)
	return out
}

// cells fails the test unless the table's row of that name begins with the words.
func (f *fixture) cells(table, name, words string) {
	f.t.Helper()
	if !strings.HasPrefix(strings.Join(rows(table)[name], " "), words) {
		f.t.Errorf("the row of %s does not begin with %q:\n%s", name, words, table)
	}
}

// METRICS_SERVER names the real one's binary. Without it, a holdfast that holds nothing stands in for it.
func TestBesideAnotherServer(t *testing.T) {
	f := newClusterFixture(t, &testbed.Bed{})
	win, linux := f.windows("win"), f.linux("linux")
	platforms := &testbed.Server{Args: shortTimings("--stale-hold=0", "--stale-warnings=false", "--state-configmap=")}
	if binary := os.Getenv("METRICS_SERVER"); binary != "" {
		platforms = &testbed.Server{Binary: binary, MetricsServerRBAC: true, Args: []string{"--metric-resolution=10s", "--kubelet-request-timeout=5s"}}
	}
	f.aggregate(f.start(platforms))
	f.eventually(f.inTop("nodes", win.Name(), linux.Name()))
	before := rows(f.kubectl("get", "nodes").Stdout)

	server := f.start(&testbed.Server{Args: shortTimings(), StateConfigMap: f.id})
	must(t, f.bed.Aggregate(t.Context(), server, ownGroup))
	f.eventually(fresh(f.direct(server).node(win), f.direct(server).pod("win")))
	wedge(win)
	f.eventually(stale(holdfast.ReasonTimeout, f.direct(server).node(win)), func(ctx context.Context) error {
		if f.inTop("nodes", win.Name())(ctx) == nil {
			return fmt.Errorf("the other server still has %s", win.Name())
		}
		return nil
	})

	f.cells(f.kubectl("top", "nodes").Stdout, win.Name(), "<unknown>")
	f.cells(f.kubectl("get", "nodes").Stdout, "NAME", strings.Join(before["NAME"], " "))
	if table := f.kubectl("get", "nodemetrics").Stdout; strings.Contains(table, win.Name()) || !strings.Contains(table, linux.Name()) {
		t.Errorf("kubectl get nodemetrics is no longer the other server's:\n%s", table)
	}
	f.mentions(f.kubectl("get", "nodes.holdfast-metrics.github.io", win.Name(), "-o", "yaml").Stdout, "apiVersion: "+ownGroup, "holdfast/stale")
	f.mentions(f.kubectl("get", "pods.holdfast-metrics.github.io", "--field-selector=spec.nodeName="+win.Name()).Stdout, "Stale (Timeout)")

	// The stand-in has the diagnosis too, which would make it the holdfast that top and doctor find.
	if platforms.Binary == "" {
		f.kubectl("delete", "apiservice", "v1beta1.metrics.k8s.io")
	}
	f.cells(f.top("nodes").Stdout, win.Name(), "1000m 25% 2048Mi 12%")
	f.mentions(f.doctor(exitDegraded), "kubectl top and the HPA use another server", string(holdfast.CauseHung), "Pod "+f.id+"/win  1 of 1 pod affected")
}
