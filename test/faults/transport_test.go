package faults

import (
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/scraper"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
	sim "github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

func TestFailedScrapesLoseNothing(t *testing.T) {
	for name, test := range map[string]struct {
		fault sim.ReplyFault
		cause holdfast.Cause
	}{
		"body cut off":     {sim.ReplyFault{Body: sim.CutOff}, holdfast.CauseBadResponse},
		"endless body":     {sim.ReplyFault{Body: sim.Endless}, holdfast.CauseTooLarge},
		"gzip bomb":        {sim.ReplyFault{Body: sim.GzipBomb}, holdfast.CauseTooLarge},
		"redirect":         {sim.ReplyFault{Body: sim.Redirect}, holdfast.CauseBadResponse},
		"error gauge":      {sim.ReplyFault{RuntimeError: true}, holdfast.CauseKubeletError},
		"token not taken":  {status(http.StatusUnauthorized), holdfast.CauseUnauthenticated},
		"nothing granted":  {forbid(), holdfast.CauseForbidden},
		"no such endpoint": {status(http.StatusNotFound), holdfast.CauseNotFound},
	} {
		onBoth(t, name, func(r *rig) {
			r.warmUp()
			r.spoil(test.fault)
			r.expect(staleAfter, nodeRight, podRight)
			r.expect(2*round, nodeStale(test.cause.Reason()), podStale(test.cause.Reason()), diagnosed(test.cause))
			r.Heal()
			r.expect(round, nodeRight, podRight)
			r.expect(round, nodeFresh, podFresh)
			if strays := r.Counts().Strays; strays != 0 {
				r.Errorf("%d redirects were followed", strays)
			}
		})
	}

	onBoth(t, "port closed", func(r *rig) {
		r.warmUp()
		r.unplug()
		r.wait(staleAfter)
		r.expect(time.Minute, nodeStale(holdfast.ReasonUnreachable), podStale(holdfast.ReasonUnreachable), diagnosed(holdfast.CauseConnectionRefused))
	})
}

// Every kubelet here has a certificate for its node's name, with no IP.
func TestAddresses(t *testing.T) {
	for name, hosts := range map[string][]string{
		"IPv4":                   {"127.0.0.1"},
		"IPv6":                   {"::1"},
		"the first address dead": {"127.0.0.9", "::1"},
	} {
		run(t, name, func(r *rig) {
			r.wait(time.Millisecond)
			r.expect(time.Minute, nodeFresh, podFresh)
			if address := r.diagnose().Address; !strings.Contains(address, hosts[len(hosts)-1]) {
				r.Errorf("the diagnosis shows address %s", address)
			}
		}, func(node *sim.Node, _ *scraper.Config) { node.Addresses = internalIPs(hosts...) })
	}
}

func TestSilentlyDeadConnection(t *testing.T) {
	for offset := time.Duration(0); offset < round; offset += 4 * time.Second {
		onBoth(t, fmt.Sprintf("%s into a round", offset), func(r *rig) {
			r.warmUp()
			r.wait(offset)
			r.network.CutSilently(tcpTimeout)
			r.expect(2*round+time.Minute, nodeFresh, podFresh)
			if open := r.network.Connections(); open != 1 {
				r.Errorf("%d connections are open, want the replacement alone", open)
			}
		})
	}
}

func TestConnectionThatDiesBehindAProxy(t *testing.T) {
	recovers := func(r *rig) {
		r.wait(3 * round)
		r.expect(time.Minute, nodeFresh, podFresh, diagnosed(""))
		if open := r.network.Connections(); open != 1 {
			r.Errorf("%d connections are open, want the replacement alone", open)
		}
	}
	run(t, "linux stays live on its other endpoints", func(r *rig) {
		r.warmUp()
		r.network.CutSilently(proxyTimeout)
		r.expect(3*time.Minute, nodeFresh, podFresh)
		recovers(r)
	})
	run(t, "a windows node is held until the request is given up", func(r *rig) {
		r.warmUp()
		r.network.CutSilently(proxyTimeout)
		r.expect(2*round, nodeRight, podRight)
		r.expect(3*time.Minute-2*round, nodeStale(holdfast.ReasonTimeout), podFresh)
		recovers(r)
	}, windows)
	run(t, "so is all of a node with one endpoint", func(r *rig) {
		r.warmUp()
		r.network.CutSilently(proxyTimeout)
		r.wait(2 * round)
		r.expect(3*time.Minute-2*round, nodeStale(holdfast.ReasonTimeout), podStale(holdfast.ReasonTimeout))
		recovers(r)
	}, func(node *sim.Node, _ *scraper.Config) { node.ResourcePath = "/custom/usage" })
}

func TestHealthyNodeKeepsOneConnection(t *testing.T) {
	onBoth(t, "for ten rounds", func(r *rig) {
		r.warmUp()
		r.network.TakeDials()
		r.expect(10*round, nodeFresh, podFresh)
		if open, dials := r.network.Connections(), len(r.network.TakeDials()); open != 1 || dials != 0 {
			r.Errorf("%d connections are open after %d more dials, want 1 and 0", open, dials)
		}
	})
}

func TestNodesDoNotWaitForEachOther(t *testing.T) {
	run(t, "beside 40 hung ones", func(r *rig) {
		for i := range 40 {
			r.add(sim.Node{
				Name: fmt.Sprint("hung-", i), Windows: true,
				Addresses: internalIPs(fmt.Sprint("127.0.1.", i)), Faults: sim.Faults{Runtime: sim.Hung},
			})
		}
		r.wait(time.Millisecond)
		r.expect(3*time.Minute, nodeFresh, podFresh)
	})
}

// This test is not parallel, since it counts the process's goroutines.
func TestNothingOutlivesItsNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, nil)
		r.warmUp()
		goroutines := bubbledGoroutines()

		var snapshots []weak.Pointer[storage.Snapshot]
		for generation := range 3 {
			var unplugs []func()
			for i, state := range []sim.Runtime{sim.Healthy, sim.Hung, sim.Crashed} {
				k, unplug := r.add(sim.Node{
					Name: fmt.Sprintf("churn-%d-%d", generation, i), Windows: true, Addresses: internalIPs(fmt.Sprint("127.0.1.", i)),
				})
				r.wait(time.Second)
				k.SetFaults(sim.Faults{Runtime: state})
				unplugs = append(unplugs, k.Close, unplug)
			}
			r.wait(2 * staleAfter)
			if got := r.seriesOf("churn"); got != 4 {
				t.Fatalf("%d series name a churned node, want two for each of the two stale ones", got)
			}
			for _, k := range r.kubelets[1:] {
				snapshots = append(snapshots, weak.Make(r.store.Get(k.Name())))
			}

			r.kubelets = r.kubelets[:1]
			r.report()
			r.wait(time.Second)
			if open, series := r.network.Connections(), r.seriesOf("churn"); open != 1 || series != 0 {
				t.Fatalf("%d connections and %d series remain, want 1 and 0", open, series)
			}
			for _, unplug := range unplugs {
				unplug()
			}
		}

		r.wait(time.Second)
		if now := bubbledGoroutines(); goroutines == 0 || now != goroutines {
			t.Errorf("goroutines went from %d to %d", goroutines, now)
		}
		runtime.GC()
		runtime.GC() // a sync.Pool lets go at the second
		for _, snapshot := range snapshots {
			if kept := snapshot.Value(); kept != nil {
				t.Errorf("the snapshot of %s is still in memory", kept.Node.Name)
			}
		}
	})
}

// bubbledGoroutines leaves out the runtime's own, which come and go.
func bubbledGoroutines() int {
	stacks := make([]byte, 8<<20)
	return strings.Count(string(stacks[:runtime.Stack(stacks, true)]), "synctest bubble")
}

// seriesOf counts the metric series with a label value that has the prefix.
func (r *rig) seriesOf(prefix string) (count int) {
	families, err := r.registry.Gather()
	if err != nil {
		r.Fatal(err)
	}
	for _, family := range families {
		for _, series := range family.GetMetric() {
			for _, label := range series.GetLabel() {
				if strings.HasPrefix(label.GetValue(), prefix) {
					count++
				}
			}
		}
	}
	return count
}
