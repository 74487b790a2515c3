package health

import (
	"context"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/self"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// departedNodes is how many deleted nodes can still be diagnosed. Autoscalers
// often replace a broken node before anyone has looked at it.
const departedNodes = 128

// sweepInterval is by how much the news of a node's trouble can be late. There are sweeps because a value goes stale by time alone.
const sweepInterval = 2 * time.Second

// Tracker assesses the nodes in a store, and keeps their histories. It is safe for concurrent use.
type Tracker struct {
	Store *storage.Store
	Self  *self.Status

	departed *lru.Cache[string, holdfast.Diagnosis]
	troubled chan []string

	mu sync.RWMutex
	// nodes is as of the last sweep.
	nodes map[string]trackedNode
}

type trackedNode struct {
	snapshot *storage.Snapshot
	history  history
}

// NewTracker returns a tracker that can assess at once. It remembers nothing until it is Run.
func NewTracker(store *storage.Store) *Tracker {
	departed, _ := lru.New[string, holdfast.Diagnosis](departedNodes) // fails only for a size under 1
	return &Tracker{
		Store: store, Self: self.NewStatus(store.Policy().Resolution, store.Policy().RequestTimeout),
		departed: departed, troubled: make(chan []string, 1), nodes: map[string]trackedNode{},
	}
}

// Run sweeps until ctx ends. It never waits for a reader.
func (t *Tracker) Run(ctx context.Context) {
	wait.UntilWithContext(ctx, func(context.Context) { t.sweep(time.Now()) }, sweepInterval)
}

// Troubled gives one reader, after each sweep, the nodes that something is wrong with, or was before the restart.
func (t *Tracker) Troubled() <-chan []string { return t.troubled }

func (t *Tracker) sweep(now time.Time) {
	var troubled []string
	snapshots := t.Store.All()
	for _, snapshot := range snapshots {
		a := t.Assess(snapshot, now)
		t.mu.Lock()
		t.nodes[snapshot.Node.Name] = trackedNode{snapshot, a.nextHistory()}
		t.mu.Unlock()
		if a.Cause != "" && !a.Cause.IsHoldfastsOwn() || snapshot.WasInTrouble {
			troubled = append(troubled, snapshot.Node.Name)
		}
	}
	if len(t.nodes) > len(snapshots) {
		t.forgetDeparted(now)
	}
	select {
	case t.troubled <- troubled:
	default:
	}
}

// forgetDeparted keeps only the diagnosis of each node that has left the store. Only the sweep changes nodes, so it may read them unlocked.
func (t *Tracker) forgetDeparted(now time.Time) {
	for name, last := range t.nodes {
		if t.Store.Get(name) == nil {
			t.departed.Add(name, t.diagnoseDeparted(last.snapshot, now))
			t.mu.Lock()
			delete(t.nodes, name)
			t.mu.Unlock()
		}
	}
}

func (t *Tracker) tracked(name string) trackedNode {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.nodes[name]
}

// historyOf outlasts a reboot, which is the usual cure for a hang.
func (t *Tracker) historyOf(node *cluster.Node) history {
	if last := t.tracked(node.Name); last.snapshot != nil && last.snapshot.Node.UID == node.UID {
		return last.history
	}
	return history{}
}

// Departed returns the last diagnosis of a node that has left the store lately.
func (t *Tracker) Departed(name string, now time.Time) (holdfast.Diagnosis, bool) {
	if last := t.tracked(name); last.snapshot != nil { // no sweep has missed it yet
		return t.diagnoseDeparted(last.snapshot, now), true
	}
	return t.departed.Get(name)
}

func (t *Tracker) diagnoseDeparted(last *storage.Snapshot, now time.Time) holdfast.Diagnosis {
	d := t.Assess(last, now).Diagnose(nil)
	d.Deleted, d.NextAttempt = true, time.Time{}
	return d
}
