// Package health is the one place that notices when a node's health changes.
// It tells its listeners, which write Events and log lines.
package health

import (
	"context"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

const sweepInterval = time.Second

// Health is how one node's metrics stand.
type Health struct {
	State sample.State
	// Cause is what is wrong, or empty. A fresh node can have one, such as a hung runtime while cAdvisor fills in.
	Cause sample.Cause
}

// Fresh reports whether the node's own value is fresh.
func (h Health) Fresh() bool { return h.State == sample.StateFresh }

// healthy is what a node is taken to be until it shows otherwise.
func healthy() Health { return Health{State: sample.StateFresh} }

// Change is a difference between a node's health and what a listener last accepted.
type Change struct {
	Node     *sample.Node
	From, To Health
	// Diagnosis explains To. It lists no pods.
	Diagnosis *sample.Diagnosis
	At        time.Time
}

// Listener acts on changes of health.
type Listener interface {
	// Accept returns false to put a change off, as a rate limit may. The
	// listener is then told again at the next sweep, if the difference remains.
	Accept(ctx context.Context, change Change) bool
}

// Watcher compares each node's health with what each listener has accepted.
// It has to look periodically, because a value goes stale by time alone.
type Watcher struct {
	store     *storage.Store
	listeners []Listener
	// accepted has, for each listener, the nodes that it knows as other than healthy, by UID.
	accepted []map[string]Health
}

// NewWatcher returns a watcher that does nothing until it is Run.
func NewWatcher(store *storage.Store, listeners ...Listener) *Watcher {
	return &Watcher{store: store, listeners: listeners, accepted: make([]map[string]Health, len(listeners))}
}

// Run sweeps until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	ticker := time.NewTicker(sweepInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			w.sweep(ctx, time.Now())
		}
	}
}

func (w *Watcher) sweep(ctx context.Context, now time.Time) {
	// The maps are made anew, so that a deleted node is forgotten.
	accepted := make([]map[string]Health, len(w.listeners))
	for i := range accepted {
		accepted[i] = map[string]Health{}
	}
	for _, snapshot := range w.store.All() {
		current := healthOf(snapshot, now)
		for i, listener := range w.listeners {
			known, unwell := w.accepted[i][snapshot.Node.UID]
			if !unwell {
				known = healthy()
			}
			if known = offer(ctx, listener, snapshot, known, current, now); known != healthy() {
				accepted[i][snapshot.Node.UID] = known
			}
		}
	}
	w.accepted = accepted
}

// healthOf returns the state and the cause in the node's diagnosis. It spares the many healthy nodes the work of one.
func healthOf(snapshot *storage.Snapshot, now time.Time) Health {
	if view := snapshot.NodeView(now); view.State == sample.StateFresh && !view.Value.CPUUnreliable && snapshot.Trouble(now) == nil {
		return healthy()
	}
	diagnosis := snapshot.Diagnose(nil, now)
	return Health{State: diagnosis.State, Cause: diagnosis.Cause}
}

// offer tells the listener of a change if there is one, and returns the health that it then knows.
func offer(ctx context.Context, listener Listener, snapshot *storage.Snapshot, known, current Health, now time.Time) Health {
	switch {
	case current == known, current.Cause == sample.CauseStarting:
		return known
	case current.Cause == sample.CauseRestored:
		return current // the process that saved the value has already reported it
	}
	change := Change{Node: snapshot.Node, From: known, To: current, Diagnosis: new(snapshot.Diagnose(nil, now)), At: now}
	if listener.Accept(ctx, change) {
		return current
	}
	return known
}
