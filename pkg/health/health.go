// Package health works out what a node's requests prove: the cause of their trouble, and whether
// the container runtime is down. Snapshot.Condition joins that with the state of the node's values,
// and the diagnosis, Events, gauges and the Node condition all read that one assessment.
//
// Silence alone proves nothing, since a dead network and a stuck proxy are silent too.
// The runtime is blamed only while the same kubelet answers a ping.
package health

import (
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// Requests is how a node's requests stand at one moment.
type Requests struct {
	*source.Status
	// Timeout is how long a request may take before it counts as unanswered.
	Timeout time.Duration
	Now     time.Time
	// Overloaded is set if holdfast has lately been too slow for a timeout to mean anything.
	Overloaded bool
}

// Trouble returns what is wrong with a source, or nil. A request that is overdue counts before it has ended.
func (r Requests) Trouble(endpoint source.ID) *source.Failure {
	status := r.Of(endpoint)
	if !status.Overdue(r.Now, r.Timeout) {
		return r.LastFailure(endpoint)
	}
	waiting := &source.Failure{Cause: r.causeOfSilence(endpoint, status.WaitingSince), Stage: status.Stage}
	switch {
	case status.Stage == source.StageBody:
		waiting.Cause = holdfast.CauseStalled
	case isConnecting(status.Stage) && status.Failure != nil && isConnecting(status.Failure.Stage):
		return r.LastFailure(endpoint) // trying several addresses can take longer than the timeout
	case isConnecting(status.Stage) && !r.Overloaded:
		waiting.Cause = holdfast.CauseUnreachable
	}
	if last := r.LastFailure(endpoint); last != nil && last.Cause == waiting.Cause {
		return last // which has a detail
	}
	return waiting
}

// LastFailure returns how a source's last request failed, as far as is known by now, or nil.
func (r Requests) LastFailure(endpoint source.ID) *source.Failure {
	failure := r.Of(endpoint).Failure
	if failure == nil || failure.Cause != holdfast.CauseHung && (!failure.TimedOut || !r.Overloaded) {
		return failure
	}
	corrected := *failure
	corrected.Cause = r.causeOfSilence(endpoint, r.Of(endpoint).Asked)
	return &corrected
}

// causeOfSilence says why a request that was sent at that time gets no answer.
func (r Requests) causeOfSilence(endpoint source.ID, asked time.Time) holdfast.Cause {
	ping := r.Of(source.Ping)
	switch {
	case source.Of(endpoint).NeedsRuntime && !r.PingedSince.IsZero() && !asked.Before(r.PingFailed):
		return holdfast.CauseHung
	case r.Overloaded:
		return holdfast.CauseOverloaded
	case ping.Failure != nil && ping.Ended.After(r.LastStats) && isConnecting(ping.Failure.Stage):
		return ping.Failure.Cause
	default:
		return holdfast.CauseNoAnswer
	}
}

func isConnecting(stage source.Stage) bool {
	return stage >= source.StageResolve && stage < source.StageHeaders
}

// RuntimeDown returns the span over which the container runtime has been seen to be down. It is zero unless it still is.
func (r Requests) RuntimeDown() (since, seen time.Time) {
	if r.PingedSince.IsZero() {
		return time.Time{}, time.Time{}
	}
	proven := false
	for endpoint := range source.Count {
		status := r.Of(endpoint)
		if !source.Of(endpoint).NeedsRuntime || status.IsBackedOff() {
			continue
		}
		failed := source.MayBeRuntime(endpoint, status.Failure) && status.Ended.After(r.LastStats)
		if trouble := r.Trouble(endpoint); !source.MayBeRuntime(endpoint, trouble) || !failed && !status.Overdue(r.Now, r.Timeout) {
			return time.Time{}, time.Time{}
		}
		proven = proven || r.isProof(status)
	}
	if !proven {
		return time.Time{}, time.Time{}
	}
	return r.PingedSince, r.Of(source.Ping).Ended
}

// isProof reports whether a failing source has left a request from after the first ping unanswered, or the kubelet
// has since said that it fails. An older request may only be stuck on a connection that has died behind a proxy.
func (r Requests) isProof(status *source.EndpointStatus) bool {
	hangs := status.Overdue(r.Now, r.Timeout) && !status.WaitingSince.Before(r.PingedSince)
	kubeletSaidSo := status.Failure != nil && status.Failure.Status != 0 && status.Ended.After(r.PingedSince)
	return hangs || kubeletSaidSo || status.Asked.After(r.PingedSince)
}
