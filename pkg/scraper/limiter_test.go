package scraper

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/scraper/transport"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// processor does one handshake at a time, whether or not anyone still waits for it.
type processor struct {
	perHandshake time.Duration
	mu           sync.Mutex
	busyUntil    time.Time
	timeouts     int
}

// handshake reports whether it was done in time.
func (p *processor) handshake(ctx context.Context) bool {
	const limit = 5 * time.Second
	p.mu.Lock()
	wait := max(time.Until(p.busyUntil), 0) + p.perHandshake
	p.busyUntil = time.Now().Add(wait)
	if wait > limit {
		p.timeouts++
	}
	p.mu.Unlock()
	sleep(ctx, min(wait, limit))
	return wait <= limit
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// costlyKubelet needs a handshake until one has succeeded.
type costlyKubelet struct {
	*fixture
	cpu        *processor
	dead, hung bool
	connected  *sync.Map
	name       string
}

func (k costlyKubelet) Read(ctx context.Context, id source.ID) (*source.Reading, *source.Failure) {
	unreachable, began := &source.Failure{Cause: holdfast.CauseUnreachable, Stage: source.StageConnect, TimedOut: true}, time.Now()
	if k.dead {
		sleep(ctx, 3*time.Second)
		return nil, unreachable
	}
	if _, isOpen := k.connected.Load(k.name); !isOpen {
		if !k.cpu.handshake(ctx) {
			return nil, unreachable
		}
		k.connected.Store(k.name, true)
		transport.ProgressOf(ctx).Connected(time.Since(began))
	}
	if k.hung {
		<-ctx.Done()
	}
	return k.fixture.Read(ctx, id)
}

func TestFirstContactGoesAsFastAsHoldfastCan(t *testing.T) {
	const nodes = 2000
	for name, test := range map[string]struct {
		perHandshake time.Duration
		// Of each five nodes, so many are dead, and as many are hung.
		dead   int
		within time.Duration
	}{
		"short of CPU":                           {10 * time.Millisecond, 0, 22 * time.Second},
		"short of CPU, with dead and hung nodes": {10 * time.Millisecond, 1, 25 * time.Second},
		"with dead and hung nodes":               {time.Millisecond, 1, 6 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			// Timers of zero that start at once in a bubble crash the race detector, so answers take a moment.
			f, cpu, connected := &fixture{store: storage.NewStore(testPolicy()), latency: time.Millisecond}, &processor{perHandshake: test.perHandshake}, &sync.Map{}
			kubelets := map[string]costlyKubelet{}
			f.scraper = New(Config{GiveUpAfter: time.Minute, Connect: func(n *cluster.Node) Kubelet { return kubelets[n.Name] }}, f, f.store, prometheus.NewRegistry())
			f.scraper.Start(t.Context())
			t.Cleanup(f.scraper.Wait)
			for i := range nodes {
				k := costlyKubelet{f, cpu, i%5 < test.dead, 4-i%5 < test.dead, connected, fmt.Sprint(i)}
				kubelets[k.name] = k
				f.changed(k.name, &cluster.Node{Meta: cluster.Meta{Name: k.name}, Windows: true})
			}

			time.Sleep(test.within)
			synctest.Wait()
			without := 0
			for name, k := range kubelets {
				if !k.dead && !k.hung && f.store.Get(name).NodeView(time.Now()).State != holdfast.StateFresh {
					without++
				}
			}
			if without > 0 || cpu.timeouts > 0 {
				t.Errorf("%s: after %s, %d healthy nodes have no value, and %d handshakes have timed out", name, test.within, without, cpu.timeouts)
			}
		})
	}
}
