// Package health says how each node is doing, and why. An Assessment joins what a node's values show with what its
// requests prove and with holdfast's own trouble. The Tracker remembers how that changes. The API, Events, the log,
// the gauges, the checkpoint and the Node condition all read these two.
package health

import (
	"cmp"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/self"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// Assessment is how a node and its pods stand at one moment. It is cheap enough to work out for every node in each sweep.
type Assessment struct {
	Snapshot *storage.Snapshot
	// View is of the node's own value.
	View storage.View
	// Virtual marks a virtual node that is Missing only because it reports no usage of its own.
	Virtual bool
	// Cause is the most serious thing that is wrong, or empty. A fresh node can have one.
	// FirstCause is the one with which the present outage began, and outside one the same as Cause.
	Cause, FirstCause holdfast.Cause
	// DegradedSince is set while the node is fresh only thanks to a fallback. It is when the node would have gone stale.
	DegradedSince time.Time
	// TroubleSince is when the node stopped being Normal. It is zero while it is, and while it waits for its first value.
	TroubleSince time.Time

	now     time.Time
	policy  storage.Policy
	status  *source.Status
	self    self.Trouble
	history history
}

// Normal reports whether the node is fresh from its primary source, or needs no value.
func (a *Assessment) Normal() bool {
	return a.Virtual || a.View.State == holdfast.StateFresh && a.DegradedSince.IsZero()
}

// Assess returns how the node stands, with its pods as they were at the last answer. It need not wait for a sweep.
func (t *Tracker) Assess(snapshot *storage.Snapshot, now time.Time) *Assessment {
	a := &Assessment{Snapshot: snapshot, now: now} // this function is inlined, so a can stay on the caller's stack
	a.fillIn(t)
	return a
}

func (a *Assessment) fillIn(t *Tracker) {
	a.policy, a.status, a.self, a.history = t.Store.Policy(), &a.Snapshot.Status, t.Self.At(a.now), t.historyOf(a.Snapshot.Node)
	a.View = a.explain(a.Snapshot.NodeView(a.now))
	a.Virtual, a.Cause = a.View.Cause == holdfast.CauseVirtualNode, a.View.Cause
	if a.View.State == holdfast.StateFresh || a.Virtual {
		values := a.Snapshot.Summary(a.now)
		if !a.Virtual && !a.self.PauseExplains(values.OnFallbackSince) {
			a.DegradedSince = values.OnFallbackSince
		}
		a.Cause = a.causeWhileFresh(&values)
	}

	a.FirstCause = a.Cause
	switch ongoing := a.history.ongoing(); {
	case a.Normal():
	case ongoing != nil:
		a.TroubleSince = unpackTime(ongoing.start)
		if !a.Cause.Corrects(ongoing.cause) {
			a.FirstCause = ongoing.cause
		}
	case a.View.Last != nil:
		a.TroubleSince = cmp.Or(a.DegradedSince, a.View.Last.StaleAt)
	case !a.Cause.IsHoldfastsOwn():
		a.TroubleSince = a.now
	}
}

func (a *Assessment) causeWhileFresh(values *storage.Summary) holdfast.Cause {
	switch failure, degraded := a.Failure(), !a.DegradedSince.IsZero(); {
	case failure != nil:
		return failure.Cause
	case degraded && values.PrimaryIsComingBack:
		return holdfast.CauseStarting
	case degraded:
		return holdfast.CauseIncomplete // the primary answers, but not with the node's usage
	case values.WaitingPod != nil:
		return cmp.Or(a.PodView(values.WaitingPod).Cause, values.Flaw)
	default:
		return values.Flaw
	}
}

// NodeView is Assess(snapshot, now).View. It costs less for a fresh node, as nearly all in a long list are.
func (t *Tracker) NodeView(snapshot *storage.Snapshot, now time.Time) storage.View {
	if view := snapshot.NodeView(now); view.State == holdfast.StateFresh {
		return view
	}
	return t.Assess(snapshot, now).View
}

// PodView is Assess(snapshot, now).PodView(pod). It costs less for a fresh pod.
func (t *Tracker) PodView(snapshot *storage.Snapshot, pod *cluster.Pod, now time.Time) storage.View {
	if view := snapshot.PodView(pod, now); view.State == holdfast.StateFresh {
		return view
	}
	return t.Assess(snapshot, now).PodView(pod)
}

// PodView is the snapshot's, with the cause that explains it best.
func (a *Assessment) PodView(pod *cluster.Pod) storage.View {
	view := a.explain(a.Snapshot.PodView(pod, a.now))
	if view.Cause == holdfast.CauseIncomplete && !a.self.WatchLostSince.IsZero() {
		view.Cause = holdfast.CauseViewOutOfDate // the kubelet may be right to leave it out
	}
	if view.Value == nil && storage.ShouldHaveValue(pod) && a.hasLongHadNoStats() {
		view.LongMissing = true // the snapshot counts from the node's last answer, and has had none
	}
	return view
}

// hasLongHadNoStats holds for a node that was in trouble before this process first asked it, or has been ever since.
func (a *Assessment) hasLongHadNoStats() bool {
	isOut := a.View.State != holdfast.StateFresh && !a.TroubleSince.IsZero()
	return isOut && a.status.LastStats.IsZero() && a.now.Sub(a.TroubleSince) >= storage.LongMissingAfter
}

// explain replaces the cause that the values show, if a request or holdfast's own trouble gives a better one.
func (a *Assessment) explain(view storage.View) storage.View {
	if view.State == holdfast.StateFresh {
		return view
	}
	switch failure := a.Failure(); {
	case view.Last != nil && !view.Last.Partial && a.self.PauseExplains(view.Last.StaleAt):
		view.Cause = holdfast.CausePaused
	case view.Conclusive:
	case failure != nil:
		view.Cause = failure.Cause
	case view.Cause == holdfast.CauseNoAnswer && a.self.Overloaded:
		view.Cause = holdfast.CauseOverloaded
	}
	return view
}
