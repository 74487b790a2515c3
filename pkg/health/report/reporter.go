// Package report tells operators how the nodes are doing, in Events, in the log and in gauges.
package report

import (
	"context"
	"maps"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/klog/v2"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/health"
)

const (
	// damping is the least time between two reports of the same trouble with a node.
	damping = 5 * time.Minute
	// eventLife is how long kube-apiserver keeps an Event by default.
	eventLife = time.Hour
	// A rack of nodes going stale is reported at once, and a whole cluster does not flood etcd.
	eventsPerSecond, eventBurst = 1, 25
	// writeBackOff is the pause after an Event could not be written.
	writeBackOff = 10 * time.Second
)

// reportedState is the part of a node's assessment whose changes are reported. The zero value is a healthy node's.
type reportedState struct {
	// reason is that of the Event which announces it, or "" for a node whose values are fresh from its usual source.
	reason string
	// cause is what is wrong. A fresh node can have one, such as a hung runtime in its first seconds.
	cause holdfast.Cause
}

func stateOf(a *health.Assessment) reportedState {
	switch {
	case a.Normal():
		return reportedState{cause: a.Cause}
	case a.View.State == holdfast.StateFresh:
		return reportedState{reasonDegraded, a.Cause}
	default:
		return reportedState{reasonStale, a.Cause}
	}
}

// nodeReports is what has been said of one node. A report that is put off is made later, if it is still true.
type nodeReports struct {
	uid               string
	logged, announced reportedState
	// loggedAt has when each state was last logged, and announcedAt when the last Event was written.
	loggedAt    map[reportedState]time.Time
	announcedAt time.Time
	warnedAt    map[reportedState]time.Time
	// hasInherited is set once what the process before this one has said is taken into account.
	hasInherited bool
}

// Reporter logs every change of a node's health, and writes an Event for one that concerns the node's freshness.
type Reporter struct {
	tracker *health.Tracker
	write   Writer
	limiter *rate.Limiter
	// writeFailedAt is when an Event last could not be written.
	writeFailedAt time.Time
	// nodes has, by name, those that are in trouble, or have been lately.
	nodes map[string]*nodeReports
}

// NewReporter returns a reporter that does nothing until it is Run.
func NewReporter(tracker *health.Tracker, write Writer) *Reporter {
	return &Reporter{tracker: tracker, write: write, limiter: rate.NewLimiter(eventsPerSecond, eventBurst), nodes: map[string]*nodeReports{}}
}

// Run reports after each of the tracker's sweeps, until ctx ends.
func (r *Reporter) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case troubled := <-r.tracker.Troubled():
			for _, name := range troubled {
				if r.nodes[name] == nil {
					r.nodes[name] = &nodeReports{}
				}
			}
		}
		for name, n := range r.nodes {
			if keep := r.report(ctx, name, n, time.Now()); !keep {
				delete(r.nodes, name)
			}
		}
	}
}

func (r *Reporter) report(ctx context.Context, name string, n *nodeReports, now time.Time) (keep bool) {
	snapshot := r.tracker.Store.Get(name)
	if snapshot == nil {
		return false
	}
	if n.uid != snapshot.Node.UID {
		*n = nodeReports{uid: snapshot.Node.UID, loggedAt: map[reportedState]time.Time{}, warnedAt: map[reportedState]time.Time{}}
	}
	if snapshot.WasInTrouble && !n.hasInherited && n.announcedAt.IsZero() {
		// That process has reported the trouble. If the node is well by now, its recovery is still to be reported.
		inherited := reportedState{reasonStale, holdfast.CauseRestored}
		n.logged, n.announced, n.hasInherited = inherited, inherited, true
	}
	a := r.tracker.Assess(snapshot, now)
	state := stateOf(a)
	// After a pause, what is still wrong once the nodes have had time to answer is reported then.
	if state.cause.IsHoldfastsOwn() || r.tracker.Self.PausedLately(now) {
		return true
	}
	n.log(klog.FromContext(ctx), a, state, now)
	r.announce(ctx, n, a, state, now)
	return snapshot.WasInTrouble || n.isRecent(now)
}

// isRecent reports whether anything that has been said of the node still matters.
func (n *nodeReports) isRecent(now time.Time) bool {
	maps.DeleteFunc(n.loggedAt, func(_ reportedState, at time.Time) bool { return now.Sub(at) >= damping })
	return n.logged != reportedState{} || n.announced.reason != "" || len(n.loggedAt) > 0 || now.Sub(n.announcedAt) < eventLife
}

func (n *nodeReports) log(logger klog.Logger, a *health.Assessment, state reportedState, now time.Time) {
	switch {
	case state == n.logged || now.Sub(n.loggedAt[state]) < damping:
		return
	case state == reportedState{}:
		logger.Info("Node is scraped normally again", "node", a.Snapshot.Node.Name)
	default:
		d := a.Diagnose(nil)
		logger.Error(nil, "Trouble with a node's metrics", "node", d.Node, "state", d.State,
			"cause", d.Cause, "explanation", d.Explanation, "fix", d.Fix, "detail", d.Detail)
		n.loggedAt[state] = now
	}
	n.logged = state
}

// announce writes an Event when the node's value stops being fresh, when it is fresh only thanks
// to a fallback, when a cause that was not known is learnt, and when the node is back to normal.
func (r *Reporter) announce(ctx context.Context, n *nodeReports, a *health.Assessment, state reportedState, now time.Time) {
	topic := reportedState{reason: state.reason}
	if state.reason == n.announced.reason {
		if state.reason == "" || !state.cause.Corrects(n.announced.cause) {
			n.announced = state // what was said still stands
			return
		}
		topic = state
	}
	if state.reason != "" && now.Sub(n.warnedAt[topic]) < damping || now.Sub(r.writeFailedAt) < writeBackOff || !r.limiter.AllowN(now, 1) {
		return
	}
	if err := r.write(ctx, eventFor(a, state.reason)); err != nil {
		r.writeFailedAt = time.Now()
		return
	}
	n.announced, n.announcedAt, n.warnedAt[topic] = state, now, now
}
