package nodecondition_test

import (
	"context"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/scraper/transport"
	"github.com/holdfast-metrics/holdfast/pkg/source"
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

func (kubelet) Recycle(*source.Reading) {}
func (kubelet) Close()                  {}
func (kubelet) Address() string         { return "" }

func (k kubelet) Read(ctx context.Context, endpoint source.ID) (*source.Reading, *source.Failure) {
	defer k.replica.awaitResume()
	k.replica.awaitResume()
	from, progress := source.Of(endpoint), transport.ProgressOf(ctx)
	progress.Reach(source.StageHeaders)
	status := func(cause holdfast.Cause, code int) *source.Failure {
		return &source.Failure{Cause: cause, Stage: source.StageBody, Status: code}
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
			return nil, &source.Failure{Cause: holdfast.CauseUnreachable, Stage: source.StageConnect}
		case f == forbidden:
			return nil, status(holdfast.CauseForbidden, 403)
		case f == emptyError:
			return nil, status(holdfast.CauseUnexpectedStatus, 500)
		case f == swallowed, f == swallowedForLeader && isLeader:
			<-ctx.Done()
		case f == lateError:
			if outlasts(2*time.Minute, faultEnds) {
				return nil, status(holdfast.CauseUnexpectedStatus, 504)
			}
		case !from.NeedsRuntime:
			return reading(endpoint), nil
		case f == crashed, f == summaryFails && endpoint == source.Summary:
			return nil, status(holdfast.CauseKubeletError, from.RuntimeErrorStatus)
		case f == hung:
			if outlasts(2*time.Minute, faultEnds) {
				return nil, status(holdfast.CauseKubeletError, from.RuntimeErrorStatus)
			}
		case f == stalledBody:
			progress.Reach(source.StageBody)
			<-ctx.Done()
			return nil, status(holdfast.CauseStalled, 200)
		case f != slow || outlasts(40*time.Second, faultEnds):
			return reading(endpoint), nil
		}
	}
	return nil, &source.Failure{Cause: holdfast.CauseHung, Stage: source.StageHeaders}
}

func reading(endpoint source.ID) *source.Reading {
	return &source.Reading{Endpoint: endpoint, Node: source.Point{Time: time.Now(), CPUCores: source.Reported(1), Memory: source.Reported(1 << 30)}}
}
