// Package health is the one place that notices when a node's health changes.
// It keeps each node's record of outages, and tells its listeners, which write Events and log lines.
package events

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
	// OnFallback is set while the node is fresh only thanks to a fallback source.
	OnFallback bool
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
	// It is nil before the first sweep.
	accepted []map[string]Health
}

// NewWatcher returns a watcher that does nothing until it is Run.
func NewWatcher(store *storage.Store, listeners ...Listener) *Watcher {
	return &Watcher{store: store, listeners: listeners}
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
	if w.store.PausedLately(now) {
		return // what is still wrong once the nodes have had time to answer is reported then
	}
	// The maps are made anew, so that a deleted node is forgotten.
	accepted := make([]map[string]Health, len(w.listeners))
	for i := range accepted {
		accepted[i] = map[string]Health{}
	}
	for _, snapshot := range w.store.All() {
		condition := snapshot.Condition(now)
		snapshot, current := w.store.TrackOutage(snapshot, condition, now), healthOf(condition)
		for i, listener := range w.listeners {
			if known := offer(ctx, listener, snapshot, w.knownTo(i, snapshot), current, now); known != healthy() {
				accepted[i][snapshot.Node.UID] = known
			}
		}
	}
	w.accepted = accepted
}

func healthOf(condition storage.Condition) Health {
	if condition.Virtual {
		condition.State = sample.StateFresh // it has no value of its own that could be stale
	}
	return Health{State: condition.State, Cause: condition.Cause, OnFallback: !condition.DegradedSince.IsZero()}
}

// knownTo returns the health that a listener last accepted for a node.
func (w *Watcher) knownTo(listener int, snapshot *storage.Snapshot) Health {
	if w.accepted == nil && snapshot.WasInTrouble {
		// The last process has reported the trouble. If the node is well by now, its recovery is still news.
		return Health{State: sample.StateStale, Cause: sample.CauseRestored}
	}
	if w.accepted != nil {
		if known, unwell := w.accepted[listener][snapshot.Node.UID]; unwell {
			return known
		}
	}
	return healthy()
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
