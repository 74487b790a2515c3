// Package report notices when a node's health changes. It keeps each node's
// record of outages, and tells its listeners, which write Events and log lines.
package report

import (
	"context"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

const sweepInterval = time.Second

// news is the part of a node's assessment whose changes are reported. The zero value is a healthy node's.
type news struct {
	// reason is that of the Event which announces it, or "" for a node whose values are fresh from its usual source.
	reason string
	// cause is what is wrong. A fresh node can have one, such as a hung runtime in its first seconds.
	cause holdfast.Cause
}

func newsOf(c storage.Condition) news {
	switch {
	case c.Normal():
		return news{cause: c.Cause}
	case c.State == holdfast.StateFresh:
		return news{reasonDegraded, c.Cause}
	default:
		return news{reasonStale, c.Cause}
	}
}

// Change is a difference between a node's health and what a listener last accepted.
type Change struct {
	snapshot *storage.Snapshot
	from, to news
	at       time.Time
}

// diagnose explains the change. It lists no pods.
func (c Change) diagnose() holdfast.Diagnosis { return c.snapshot.Diagnose(nil, c.at) }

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
	accepted []map[string]news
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
	accepted := make([]map[string]news, len(w.listeners))
	for i := range accepted {
		accepted[i] = map[string]news{}
	}
	for _, snapshot := range w.store.All() {
		condition := snapshot.Condition(now)
		snapshot, current := w.store.TrackOutage(snapshot, condition, now), newsOf(condition)
		for i, listener := range w.listeners {
			known := offer(ctx, listener, Change{snapshot, w.knownTo(i, snapshot), current, now})
			if known != (news{}) {
				accepted[i][snapshot.Node.UID] = known
			}
		}
	}
	w.accepted = accepted
}

// knownTo returns what a listener last accepted for a node.
func (w *Watcher) knownTo(listener int, snapshot *storage.Snapshot) news {
	switch {
	case w.accepted != nil:
		return w.accepted[listener][snapshot.Node.UID]
	case snapshot.WasInTrouble:
		// The last process has reported the trouble. If the node is well by now, its recovery is still news.
		return news{reasonStale, holdfast.CauseRestored}
	default:
		return news{}
	}
}

// offer tells the listener of a change if there is one, and returns what it then knows.
func offer(ctx context.Context, listener Listener, change Change) news {
	switch {
	case change.to.cause == holdfast.CauseRestored:
		return change.to // the process that saved the value has already reported it
	case change.to == change.from, change.to.cause.Info().Fault == holdfast.FaultHoldfast:
		return change.from
	}
	accepted := listener.Accept(ctx, change)
	if !accepted {
		return change.from
	}
	return change.to
}
