package nodecondition

import (
	"strings"
	"time"

	"github.com/holdfast-metrics/holdfast/internal/failure"
	"github.com/holdfast-metrics/holdfast/internal/source"
	"github.com/holdfast-metrics/holdfast/pkg/sample"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// evidence is what a node's requests say of its container runtime.
type evidence struct {
	// down is set if every source that needs the runtime hangs, or fails as it does when the runtime does.
	down bool
	// contradicted is when such a source last answered, or failed in another way. It is zero if none has.
	contradicted time.Time
}

func evidenceOf(snapshot *storage.Snapshot, timeout time.Duration, now time.Time) evidence {
	if snapshot.Node.Virtual || snapshot.Node.ResourcePath != "" {
		return evidence{contradicted: now} // what answers there need not be a kubelet with a runtime
	}
	e, usable := evidence{down: true}, 0
	for endpoint := range sample.Endpoint(source.Count) {
		status := snapshot.Status.Of(endpoint)
		if !source.Of(endpoint).NeedsRuntime || status.Refused() {
			continue
		}
		usable++
		e.down = e.down && (blamesRuntime(status.Failure) || status.Overdue(now, timeout))
		if !blamesRuntime(status.Failure) && status.Ended.After(e.contradicted) {
			e.contradicted = status.Ended
		}
	}
	if usable == 0 {
		return evidence{contradicted: now}
	}
	return e
}

// blamesRuntime holds for a request that got no answer at all, and for the two ways in which a kubelet says that its
// runtime fails: status 500, and status 200 with the error gauge at 1. Another status may be from a proxy or a rate
// limit, however late it comes. A body that stalls is the network's fault, since a kubelet has its stats by then.
func blamesRuntime(f *sample.Failure) bool {
	if f == nil {
		return false
	}
	begins := func(prefix string) bool { return strings.HasPrefix(f.Detail, prefix) }
	if begins("status ") {
		return (begins("status 500") || begins("status 200")) && (f.Cause == sample.CauseHung || f.Cause == sample.CauseKubeletError)
	}
	return f.Cause == sample.CauseHung && !begins(failure.StalledBody)
}
