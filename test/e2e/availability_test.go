//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
	"github.com/holdfast-metrics/holdfast/test/testbed"
)

// firstPassWait is how long readiness waits for a first value.
const firstPassWait = 10 * time.Second

// unready passes if /readyz fails, and its answer mentions the text.
func unready(server *testbed.Server, text string) check {
	return func(ctx context.Context) error {
		err := server.Probe(ctx, "/readyz")
		if err == nil {
			return errors.New("/readyz passes")
		}
		if !strings.Contains(err.Error(), "status 500") || !strings.Contains(err.Error(), text) {
			return fmt.Errorf("want /readyz to fail with %q: %w", text, err)
		}
		return nil
	}
}

// The shared holdfast plays the old pod of a rollout, and the replica a new one that can read no kubelet.
func TestReplicaWithNoValuesStaysUnreadyWhileAnotherServes(t *testing.T) {
	f := newPrivateFixture(t)
	broken := refusing(http.StatusUnauthorized)
	node := f.addNode(kubeletsim.Node{Name: "linux", Faults: broken})
	server := f.replica()
	c := f.direct(server)
	f.eventually(probes(server, "/livez"), diagnosed(c, node, holdfast.CauseUnauthenticated))
	f.throughout(firstPassWait+2*resolution, unready(server, ""), probes(server, "/livez"))
	f.mentions(strings.Join(server.Log(), "\n"), "no fresh value", string(holdfast.CauseUnauthenticated))

	node.Heal()
	f.eventually(probes(server, "/readyz"))

	node.SetFaults(broken)
	f.meanwhile(pollInterval, probes(server, "/readyz"))
	f.eventually(stale(holdfast.ReasonUnauthorized, c.node(node)))
	f.throughout(resolution, stale(holdfast.ReasonUnauthorized, c.node(node)))
}

func TestValuesOutliveAKubeAPIServerOutage(t *testing.T) {
	// A real kubelet forgets a token after two minutes. These do so at once.
	f := newClusterFixture(t, &testbed.Bed{KubeletAuth: &testbed.KubeletAuth{CacheTTL: time.Second}})
	linux, win := f.linux("linux"), f.windows("win")
	server := f.install()
	c := f.direct(server)
	subjects := []subject{c.node(linux), c.node(win), c.pod("linux"), c.pod("win")}
	f.eventually(fresh(subjects...))
	f.meanwhile(pollInterval, right(subjects...), probes(server, "/livez"), probes(server, "/readyz"))

	f.bed.APIServer.Kill()
	f.eventually(stale(holdfast.ReasonUnauthorized, subjects...))
	f.throughout(2*resolution, stale(holdfast.ReasonUnauthorized, subjects...))

	must(t, f.bed.APIServer.Start())
	must(t, f.bed.AwaitAPIServer(t.Context()))
	f.within(2*resolution+slack, fresh(subjects...))

	// Its watches are back too.
	added := f.linux("added")
	f.eventually(fresh(c.node(added), c.pod("added")))
	f.eventually(f.inTop("nodes", linux.Name(), win.Name(), added.Name()))
}
