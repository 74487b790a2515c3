package storage

import (
	"cmp"
	"slices"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// Snapshot is all that is known of one node at one moment. It is immutable.
// Staleness is worked out when it is read, so a stuck writer cannot look fresh.
type Snapshot struct {
	Node   *cluster.Node
	Status source.Status
	// WasInTrouble is set if the process before this one saved the node as stale, missing or on a fallback.
	WasInTrouble bool

	policy *Policy
	// firstAnswered and answered are when the first reading arrived, and the last one that covers pods, or zero.
	firstAnswered, answered time.Time
	// primaryConfirmed is when the primary source last gave the node a current value, or else firstAnswered.
	primaryConfirmed time.Time
	clock            clockOffset
	exporter         standIn

	node nodeEntry
	// pods is in list order, and entries is parallel to it.
	pods       []*cluster.Pod
	entries    []podEntry
	podSummary podSummary
}

// View is how a node or a pod stands at one moment.
type View struct {
	// Value is nil exactly when State is Missing.
	Value *Value
	State holdfast.State
	// Last is Value, or else one that is past its hold or not shown yet. It is not to be served.
	Last *Value
	// Cause says why the state is not Fresh. A snapshot gives what its values show, and pkg/health may know a better one.
	Cause holdfast.Cause
	// Conclusive marks a cause that lies in the answers themselves, so that no failed request explains more.
	Conclusive bool
	// LongMissing marks a Missing pod that runs, and has had no fresh value for a minute.
	LongMissing bool
}

// WithStatus returns a snapshot with the same values and another status.
func (s *Snapshot) WithStatus(status source.Status) *Snapshot {
	next := *s
	next.Status = status
	return &next
}

// NodeView returns the node's own value.
func (s *Snapshot) NodeView(now time.Time) View {
	value := s.node.value.orNil()
	if value == nil && s.Node.Virtual && now.Sub(s.answered) < s.policy.staleAfter() {
		return View{State: holdfast.StateMissing, Cause: holdfast.CauseVirtualNode, Conclusive: true}
	}
	return s.view(value, now)
}

// PodView returns the value of a pod bound to this node. The pod is the
// cluster's current one, which may have changed since the node last answered.
func (s *Snapshot) PodView(pod *cluster.Pod, now time.Time) View {
	entry, unchanged := s.lookUp(pod)
	view := s.viewOfPod(entry.value.orNil(), pod, unchanged, now)
	if view.State == holdfast.StateMissing && ShouldHaveValue(pod) {
		// A pod that no answer has covered yet is taken to have waited since the node's last.
		since := cmp.Or(entry.notFreshFrom(), s.answered, s.firstAnswered)
		view.LongMissing = !since.IsZero() && now.Sub(since) >= LongMissingAfter
	}
	return view
}

// viewOfPod is view, with the rules that only pods have. No value is kept that lacks a container of an unchanged pod.
func (s *Snapshot) viewOfPod(value *Value, pod *cluster.Pod, unchanged bool, now time.Time) View {
	incomplete := View{State: holdfast.StateMissing, Cause: holdfast.CauseIncomplete, Conclusive: true}
	if value != nil && !unchanged && value.lacksContainerOf(pod) {
		return incomplete
	}

	view := s.view(value, now)
	switch view.State {
	case holdfast.StateFresh:
		// A pod that has stopped may be about to restart, unless it is being deleted.
		if pod.Terminating && pod.Stopped() {
			return incomplete
		}
	case holdfast.StateStale:
		// An old value is worth serving only if the pod still runs as it did.
		if pod.Terminating || pod.Stopped() {
			return incomplete
		}
		if value.Partial || now.Sub(value.StaleAt) >= s.policy.ControllerHold {
			view.State = holdfast.StateWithheld
		}
	}
	return view
}

// entry returns what is kept for the pod. That is nothing if its name belonged to another pod at the last answer.
func (s *Snapshot) entry(pod *cluster.Pod) *podEntry {
	entry, _ := s.lookUp(pod)
	return entry
}

// lookUp is entry, and also reports whether the pod is just as it was at the last answer.
func (s *Snapshot) lookUp(pod *cluster.Pod) (_ *podEntry, unchanged bool) {
	// Most pods have not changed, and comparing pointers spares a long list many cache misses.
	if i := slices.Index(s.pods, pod); i >= 0 {
		return &s.entries[i], true
	}
	i, found := slices.BinarySearchFunc(s.pods, pod, func(a, b *cluster.Pod) int { return a.Compare(&b.Meta) })
	if !found || s.pods[i].UID != pod.UID {
		return &podEntry{}, false
	}
	return &s.entries[i], false
}

// view works out whether a value, which may be nil, is fresh, stale or missing.
func (s *Snapshot) view(value *Value, now time.Time) View {
	if value != nil && !value.Partial && now.Before(value.StaleAt) {
		return View{Value: value, Last: value, State: holdfast.StateFresh}
	}
	view := View{Last: value, State: holdfast.StateMissing}
	view.Cause, view.Conclusive = s.whyNotFresh(value, now)
	// A partial value is not shown before it is due to be stale.
	if value != nil && !now.Before(value.StaleAt) && !value.expired(s.policy, now) {
		view.Value, view.State = value, holdfast.StateStale
	}
	return view
}

// whyNotFresh names the cause of a value being stale, or being nil.
func (s *Snapshot) whyNotFresh(value *Value, now time.Time) (_ holdfast.Cause, conclusive bool) {
	recent := func(t time.Time) bool { return now.Sub(t) < s.policy.staleAfter() }
	switch {
	case value != nil && value.Partial:
		return holdfast.CauseIncomplete, true
	case value != nil && s.frozenExporterExplains(value):
		return holdfast.CauseExporterFrozen, true
	case value != nil && recent(value.confirmed):
		// Answers keep coming, so it is the sample in them that is old.
		if last := s.Status.Of(value.Source); last.Ended.Sub(last.Asked) > s.policy.RequestTimeout {
			return holdfast.CauseNoAnswer, false // it was already old when it arrived
		}
		return holdfast.CauseFrozen, true
	case value == nil && (s.answered.IsZero() || now.Sub(s.firstAnswered) < s.policy.frozenAfter()/2):
		return holdfast.CauseStarting, false // a first rate can take two samples, and those are up to 30 s apart
	case recent(s.answered):
		return holdfast.CauseIncomplete, false
	case value != nil && value.confirmed.IsZero():
		return holdfast.CauseRestored, false
	default:
		return holdfast.CauseNoAnswer, false
	}
}
