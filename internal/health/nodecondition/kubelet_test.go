package nodecondition_test

import (
	"context"
	"time"

	"github.com/holdfast-metrics/holdfast/internal/source"
	"github.com/holdfast-metrics/holdfast/internal/source/transport"
	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// fault is what is wrong with a machine, or with the way to it. test/faults shows that real requests end in these ways.
type fault string

const (
	healthy fault = "healthy"
	// Only with these two is the runtime down.
	hung    fault = "hung"
	crashed fault = "crashed"

	unreachable  fault = "unreachable"
	forbidden    fault = "forbidden"
	summaryFails fault = "only the summary fails"
	slow         fault = "stats take 40 s"
	emptyError   fault = "a proxy gives an empty 500"
	lateError    fault = "a proxy gives 504 after 120 s"
	stalledBody  fault = "bodies of stats stall"
	// A request that these two swallow is never answered, even after they have ended.
	swallowed          fault = "a proxy never answers"
	swallowedForLeader fault = "a proxy never answers the leader"
)

func (f fault) isWedge() bool { return f == hung || f == crashed }

// kubelet is one replica's connection to one machine.
type kubelet struct {
	replica *replica
	machine *machine
}

func (kubelet) Recycle(*sample.Reading) {}
func (kubelet) Close()                  {}
func (kubelet) Address() string         { return "" }

func (k kubelet) Read(ctx context.Context, endpoint sample.Endpoint) (*sample.Reading, *sample.Failure) {
	defer k.replica.awaitResume()
	k.replica.awaitResume()
	from, progress := source.Of(endpoint), transport.ProgressOf(ctx)
	progress.Reach(sample.StageHeaders)
	status := func(cause sample.Cause, code int) *sample.Failure {
		return &sample.Failure{Cause: cause, Stage: sample.StageBody, Status: code}
	}
	// outlasts reports whether the time passed before the request or the fault ended.
	outlasts := func(d time.Duration, faultEnds <-chan struct{}) bool {
		select {
		case <-time.After(d):
			return true
		case <-faultEnds:
		case <-ctx.Done():
		}
		return false
	}

	for ctx.Err() == nil {
		w := k.replica.world
		w.mu.Lock()
		f, faultEnds, isLeader := k.machine.fault, k.machine.faultEnds, w.leader == k.replica
		w.mu.Unlock()

		switch {
		case f == unreachable:
			return nil, &sample.Failure{Cause: sample.CauseUnreachable, Stage: sample.StageConnect}
		case f == forbidden:
			return nil, status(sample.CauseForbidden, 403)
		case f == emptyError:
			return nil, status(sample.CauseUnexpectedStatus, 500)
		case f == swallowed, f == swallowedForLeader && isLeader:
			<-ctx.Done()
		case f == lateError:
			if outlasts(2*time.Minute, faultEnds) {
				return nil, status(sample.CauseUnexpectedStatus, 504)
			}
		case !from.NeedsRuntime:
			return reading(endpoint), nil
		case f == crashed, f == summaryFails && endpoint == sample.Summary:
			return nil, status(sample.CauseKubeletError, from.RuntimeErrorStatus)
		case f == hung:
			if outlasts(2*time.Minute, faultEnds) {
				return nil, status(sample.CauseKubeletError, from.RuntimeErrorStatus)
			}
		case f == stalledBody:
			progress.Reach(sample.StageBody)
			<-ctx.Done()
			return nil, status(sample.CauseStalled, 200)
		case f != slow || outlasts(40*time.Second, faultEnds):
			return reading(endpoint), nil
		}
	}
	return nil, &sample.Failure{Cause: sample.CauseHung, Stage: sample.StageHeaders}
}

func reading(endpoint sample.Endpoint) *sample.Reading {
	return &sample.Reading{Endpoint: endpoint, Node: sample.Point{Time: time.Now(), CPUCores: sample.Reported(1), Memory: sample.Reported(1 << 30)}}
}
