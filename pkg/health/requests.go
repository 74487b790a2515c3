package health

import (
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// Silence alone proves nothing, since a dead network and a stuck proxy are silent too.
// The runtime is blamed only while the same kubelet answers a ping.

// Failure returns what is wrong with the source that the node relies on, or nil.
func (a *Assessment) Failure() *source.Failure {
	primary := a.status.Primary
	if a.self.PauseExplains(a.status.Of(primary).WaitingSince.Add(a.policy.RequestTimeout)) {
		return a.lastFailure(primary)
	}
	return a.failureOf(primary)
}

// failureOf returns what is wrong with a source, or nil. A request that is overdue counts before it has ended.
func (a *Assessment) failureOf(id source.ID) *source.Failure {
	status, last := a.status.Of(id), a.lastFailure(id)
	if !status.Overdue(a.now, a.policy.RequestTimeout) {
		return last
	}
	cause := a.causeOfSilence(id, status.WaitingSince)
	switch {
	case status.Stage == source.StageBody:
		cause = holdfast.CauseStalled
	case isConnecting(status.Stage) && last != nil && isConnecting(last.Stage):
		return last // trying several addresses can take longer than the timeout
	case isConnecting(status.Stage) && !a.self.Overloaded:
		cause = holdfast.CauseUnreachable
	}
	if last != nil && last.Cause == cause {
		return last // which has a detail
	}
	return &source.Failure{Cause: cause, Stage: status.Stage}
}

// lastFailure returns how a source's last request failed, as far as is known by now, or nil.
func (a *Assessment) lastFailure(id source.ID) *source.Failure {
	failure := a.status.Of(id).Failure
	if failure == nil || failure.Cause != holdfast.CauseHung && (!failure.TimedOut || !a.self.Overloaded) {
		return failure
	}
	corrected := *failure
	corrected.Cause = a.causeOfSilence(id, a.status.Of(id).Asked)
	return &corrected
}

// causeOfSilence says why a request that was sent at that time gets no answer.
func (a *Assessment) causeOfSilence(id source.ID, asked time.Time) holdfast.Cause {
	ping := a.status.Of(source.Ping)
	switch {
	case source.Of(id).NeedsRuntime && !a.status.PingedSince.IsZero() && !asked.Before(a.status.PingFailed):
		return holdfast.CauseHung
	case a.self.Overloaded:
		return holdfast.CauseOverloaded
	case ping.Failure != nil && ping.Ended.After(a.status.LastStats) && isConnecting(ping.Failure.Stage):
		return ping.Failure.Cause
	default:
		return holdfast.CauseNoAnswer
	}
}

func isConnecting(stage source.Stage) bool {
	return stage >= source.StageResolve && stage < source.StageHeaders
}

// RuntimeDown returns when the container runtime was first and last seen to be down,
// with no sign to the contrary in between. Both are zero unless it still is.
func (a *Assessment) RuntimeDown() (since, seen time.Time) {
	proven := false
	for id := range source.Count {
		status := a.status.Of(id)
		if !source.Of(id).NeedsRuntime || status.WasRefused() {
			continue
		}
		failed := source.MayBeRuntime(id, status.Failure) && status.Ended.After(a.status.LastStats)
		if !source.MayBeRuntime(id, a.failureOf(id)) || !failed && !status.Overdue(a.now, a.policy.RequestTimeout) {
			return time.Time{}, time.Time{}
		}
		proven = proven || a.isProof(status)
	}
	if !proven || a.status.PingedSince.IsZero() {
		return time.Time{}, time.Time{}
	}
	return a.status.PingedSince, a.status.Of(source.Ping).Ended
}

// isProof reports whether a failing source has left a request from after the first ping unanswered, or the kubelet
// has since said that it fails. An older request may only be stuck on a connection that has died behind a proxy.
func (a *Assessment) isProof(status *source.EndpointStatus) bool {
	firstPing := a.status.PingedSince
	hangs := status.Overdue(a.now, a.policy.RequestTimeout) && !status.WaitingSince.Before(firstPing)
	kubeletSaidSo := status.Failure != nil && status.Failure.Status != 0 && status.Ended.After(firstPing)
	return hangs || kubeletSaidSo || status.Asked.After(firstPing)
}
