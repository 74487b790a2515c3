package scraper

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// fixture is a running scraper, with a cluster that has no pods and kubelets that answer after latency.
type fixture struct {
	scraper *Scraper
	store   *storage.Store
	changed func(name string, node *cluster.Node)

	latency                 time.Duration
	connects, closes, reads atomic.Int64
}

// newFixture must be called in a synctest bubble, which fails the test if a goroutine outlives the scraper.
func newFixture(t *testing.T) *fixture {
	f := &fixture{store: storage.NewStore(testPolicy())}
	connect := func(*cluster.Node) Kubelet {
		f.connects.Add(1)
		return f
	}
	f.scraper = New(Config{GiveUpAfter: time.Minute, Connect: connect}, f, f.store, prometheus.NewRegistry())
	f.scraper.Start(t.Context())
	t.Cleanup(f.scraper.Wait)
	return f
}

func (f *fixture) WatchNodes(changed func(string, *cluster.Node)) { f.changed = changed }
func (f *fixture) PodsOn(string) []*cluster.Pod                   { return nil }
func (f *fixture) Recycle(*source.Reading)                        {}
func (f *fixture) Address() string                                { return "127.0.0.1:10250" }
func (f *fixture) Close()                                         { f.closes.Add(1) }

func (f *fixture) Read(ctx context.Context, id source.ID) (*source.Reading, *source.Failure) {
	f.reads.Add(1)
	select {
	case <-time.After(f.latency):
	case <-ctx.Done():
	}
	return &source.Reading{Endpoint: id, Node: source.Point{Time: time.Now(), CPUCores: source.Reported(1), Memory: source.Reported(1)}}, nil
}

func (f *fixture) set(node *cluster.Node) {
	f.changed(node.Name, node)
	synctest.Wait()
}

func TestOnlyAChangeOfTargetRestartsALoop(t *testing.T) {
	for name, test := range map[string]struct {
		change   func(*cluster.Node)
		restarts int64
	}{
		"a heartbeat":  {func(*cluster.Node) {}, 0},
		"a label":      {func(n *cluster.Node) { n.Labels = cluster.Labels{{Key: "a"}} }, 0},
		"an address":   {func(n *cluster.Node) { n.Addresses = []cluster.Address{{Host: "::1"}} }, 1},
		"a port":       {func(n *cluster.Node) { n.KubeletPort = 1 }, 1},
		"a reboot":     {func(n *cluster.Node) { n.BootID = "other" }, 1},
		"its capacity": {func(n *cluster.Node) { n.Cores = 8 }, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			f, node := newFixture(t), cluster.Node{Meta: cluster.Meta{Name: "node"}}
			f.set(new(node))
			test.change(&node)
			f.set(&node)
			if connects, closes := f.connects.Load(), f.closes.Load(); connects != 1+test.restarts || closes != test.restarts {
				t.Errorf("%s: %d connects and %d closes, want %d restarts", name, connects, closes, test.restarts)
			}
		})
	}
}

func TestANodeIsScrapedUntilItIsDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.set(&cluster.Node{Meta: cluster.Meta{Name: "node"}})
		time.Sleep(time.Minute)
		synctest.Wait()
		snapshot := f.store.Get("node")
		if state, status := snapshot.NodeView(time.Now()).State, snapshot.Status; state != holdfast.StateFresh ||
			status.Address != f.Address() || !status.NextRound.After(time.Now()) {
			t.Errorf("the node is %s with status %+v", state, status)
		}

		f.changed("node", nil)
		time.Sleep(time.Minute)
		if reads, closes := f.reads.Load(), f.closes.Load(); reads != 1+4 || closes != 1 || f.store.Get("node") != nil {
			t.Errorf("%d reads and %d closes, want first contact's 1, one in each of 4 rounds, and 1 close", reads, closes)
		}
	})
}

func TestFirstContactFollowsThePaceOfTheAnswers(t *testing.T) {
	for latency, want := range map[time.Duration]int64{110 * time.Millisecond: 1000, 260 * time.Millisecond: 400, time.Hour: 200} {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(t)
			f.latency = latency
			for i := range 2000 {
				f.changed(fmt.Sprint(i), &cluster.Node{Meta: cluster.Meta{Name: fmt.Sprint(i)}})
			}
			time.Sleep(time.Second - time.Millisecond)
			var contacted int64
			for _, snapshot := range f.store.All() {
				if !snapshot.Status.NextRound.IsZero() {
					contacted++
				}
			}
			if contacted != want {
				t.Errorf("with answers that take %s, %d nodes were contacted in a second, want %d", latency, contacted, want)
			}
		})
	}
}

func TestFirstContactIsNotHeldUpByOtherWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const nodes, latency = 3000, 100 * time.Millisecond
		f, began := newFixture(t), time.Now()
		f.latency = latency
		for i := range nodes {
			f.changed(fmt.Sprint(i), &cluster.Node{Meta: cluster.Meta{Name: fmt.Sprint(i)}, Windows: i >= nodes-turnsAtOnce})
		}
		time.Sleep(nodes/turnsAtOnce*latency - latency/2)
		for _, snapshot := range f.store.All() {
			primary := snapshot.Status.Of(snapshot.Status.Primary)
			if snapshot.Node.Windows && (primary.Asked.IsZero() || primary.Asked.Sub(began) > latency) {
				t.Fatalf("Windows node %s has waited for Linux nodes: %+v", snapshot.Node.Name, primary)
			}
		}
		if reads := f.reads.Load(); reads != nodes {
			t.Errorf("first contact with %d nodes took %d requests", nodes, reads)
		}

		// The second rounds open new connections, with no turns. They must not come as close together as the first ones did.
		resolution := testPolicy().Resolution
		for range resolution / time.Second {
			before := f.reads.Load()
			time.Sleep(time.Second)
			if reads, even := f.reads.Load()-before, int64(nodes*time.Second/resolution); reads > 3*even {
				t.Errorf("%s after the start there were %d requests in a second, where an even share is %d", time.Since(began), reads, even)
			}
		}
		for _, snapshot := range f.store.All() {
			if asked := snapshot.Status.Of(snapshot.Status.Primary).Asked; time.Since(asked) > resolution+latency {
				t.Fatalf("node %s was last asked %s ago", snapshot.Node.Name, time.Since(asked))
			}
		}
	})
}

func TestRateLimitLastsOnlyWhileMostAnswersAreSlow(t *testing.T) {
	c, now := newCongestion(10*time.Second), time.Now()
	answer := func(count int, id source.ID, latency time.Duration, failure *source.Failure) {
		for range count {
			c.observe(id, &source.EndpointStatus{Asked: now.Add(-latency), Ended: now, Failure: failure})
		}
	}
	expectTurns := func(after string, want int) {
		t.Helper()
		turns := 0
		for turns < 1000 && c.takeTurn(source.Cadvisor, now) {
			turns++
		}
		if turns != want {
			t.Errorf("after %s, %d of 1000 requests may go, want %d", after, turns, want)
		}
	}

	answer(100, source.Cadvisor, time.Minute, nil)
	answer(100, source.Resource, time.Minute, &source.Failure{Cause: holdfast.CauseHung})
	expectTurns("slow fallbacks and hung runtimes", 1000)
	answer(100, source.Resource, 4*time.Second, nil)
	expectTurns("slow answers", 50)
	if allowed := c.takeTurn(source.Ping, now); !allowed {
		t.Error("the fallbacks have used up the pings' limit")
	}
	now = now.Add(2 * time.Second)
	answer(100, source.Resource, time.Millisecond, nil)
	expectTurns("2 s of prompt answers", 10)
	now = now.Add(28 * time.Second)
	expectTurns("30 s of them", 1000)
}
