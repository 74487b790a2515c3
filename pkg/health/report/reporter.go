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
	// damping is how long after a report a node counts as one that may be flapping.
	damping = 5 * time.Minute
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

// inherited stands for whatever the process before this one last said of a node. It differs from every true state.
var inherited = reportedState{reason: "unknown"}

// nodeReports is what has been said of one node. A report that is put off is made later, if it is still true.
type nodeReports struct {
	uid               string
	logged, announced reportedState
	// loggedAt has when each state was last logged, and announcedAt when the last Event was written.
	loggedAt    map[reportedState]time.Time
	announcedAt time.Time
}

// Reporter logs every change of a node's health, and writes an Event for one that concerns the node's freshness.
type Reporter struct {
	tracker *health.Tracker
	write   Writer
	limiter *rate.Limiter
	// writeFailedAt is when an Event last could not be written, and passBegan when this pass over the nodes did.
	writeFailedAt, passBegan time.Time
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
		r.passBegan = time.Now()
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
		*n = nodeReports{uid: snapshot.Node.UID, loggedAt: map[reportedState]time.Time{}}
	}
	if snapshot.WasInTrouble && n.announcedAt.IsZero() && n.announced != inherited {
		n.logged, n.announced = inherited, inherited
	}
	a := r.tracker.Assess(snapshot, now)
	// What is still wrong once holdfast's own trouble has passed is reported then.
	if !a.Normal() && a.Cause.IsHoldfastsOwn() || r.tracker.Self.PausedLately(now) {
		return true
	}
	// Trouble that comes soon after another report must last for a round. Then it is told, since that report is no longer true.
	round := r.tracker.Store.Policy().Resolution
	hasLasted := a.Normal() || now.Sub(a.TroubleSince) >= round
	n.log(klog.FromContext(ctx), a, hasLasted, now)
	if quiet := now.Sub(n.announcedAt); a.Normal() || quiet >= damping || hasLasted && quiet >= round {
		r.announce(ctx, n, a, now)
	}
	return snapshot.WasInTrouble || n.isRecent(now)
}

// isRecent reports whether anything that has been said of the node still matters.
func (n *nodeReports) isRecent(now time.Time) bool {
	return n.logged != reportedState{} || n.announced.reason != "" || len(n.loggedAt) > 0 || now.Sub(n.announcedAt) < damping
}

// log repeats nothing within the damping, but for a lasting change of the node's freshness.
func (n *nodeReports) log(logger klog.Logger, a *health.Assessment, hasLasted bool, now time.Time) {
	maps.DeleteFunc(n.loggedAt, func(_ reportedState, at time.Time) bool { return now.Sub(at) >= damping })
	state := stateOf(a)
	_, isRepeat := n.loggedAt[state]
	switch {
	case state == n.logged, state.cause.IsHoldfastsOwn(), isRepeat && (state.reason == n.logged.reason || !hasLasted):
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
func (r *Reporter) announce(ctx context.Context, n *nodeReports, a *health.Assessment, now time.Time) {
	state := stateOf(a)
	stillStands := state.reason == n.announced.reason && (a.Normal() || !state.cause.Corrects(n.announced.cause))
	if stillStands || now.Sub(r.writeFailedAt) < writeBackOff {
		return
	}
	// A recovery takes back a warning, and so is not rate-limited. But many must not hold up the next pass.
	if a.Normal() && now.Sub(r.passBegan) > time.Second || !a.Normal() && !r.limiter.AllowN(now, 1) {
		return
	}
	if err := r.write(ctx, eventFor(a, state.reason)); err != nil {
		r.writeFailedAt = time.Now()
		return
	}
	n.announced, n.announcedAt = state, now
}
