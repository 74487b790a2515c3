package nodecondition

import (
	"time"

	"github.com/holdfast-metrics/holdfast/internal/health/causes"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// evidence is what a node's assessment says of its container runtime.
type evidence struct {
	down bool
	// contradicted is when the runtime was last seen to work, or something else to be at fault. It is zero if neither has been.
	contradicted time.Time
}

func evidenceOf(snapshot *storage.Snapshot, _ time.Duration, now time.Time) evidence {
	c := snapshot.Condition(now)
	if fault := causes.Of(c.Cause).Fault; fault == causes.Trust || fault == causes.Permission {
		return evidence{contradicted: now}
	}
	return evidence{down: !c.RuntimeDownSince.IsZero(), contradicted: snapshot.Status.LastStats}
}
