package storage

import (
	"math"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/storage/rate"
	"github.com/holdfast-metrics/holdfast/pkg/storage/verdict"
)

// assemble makes a pod's value out of its containers, and returns with it those that it lacks, and whether it is whole.
// previous is the pod's last value, or nil. memorySuspectedAt is as in podEntry.
//
// The HPA adds up whichever containers it is given. So a value with a container
// missing is never fresh, and the last whole value is held in preference to it.
func (m *merger) assemble(pod *cluster.Pod, containers []container, previous *Value, memorySuspectedAt time.Time) (value Value, lacking []*container, whole bool) {
	parts := make([]*container, 0, len(containers))
	for i := range containers {
		switch c := &containers[i]; m.roleOf(c, pod) {
		case included:
			parts = append(parts, c)
		case lacked:
			lacking = append(lacking, c)
		case leftOut:
		}
	}

	held := previous
	if !m.canBeHeld(previous, pod) {
		held = nil
	}
	switch whole = len(lacking) == 0; {
	case len(parts) > 0 && (whole || m.track == kubeletTrack && (held == nil || held.Partial)):
		value = m.valueOf(parts, previous)
		value.MemoryUnreliable = m.memoryIsUnreliable(parts, memorySuspectedAt)
	case whole && len(pod.Containers) > 0:
		return Value{}, nil, true // nothing runs
	case held != nil:
		return *held, lacking, false
	default:
		return Value{}, lacking, false
	}
	if whole {
		return newest(held, value, m.now), nil, true
	}
	// Interactive clients get a part of a pod that stays incomplete. The wait for that counts from the first such value.
	value.Partial, value.StaleAt = true, m.now.Add(m.policy.incompleteAfter())
	if held != nil {
		value.StaleAt = held.StaleAt
	}
	return value, lacking, false
}

// role is what one container means for its pod's value.
type role uint8

const (
	included role = iota // it has a current value, which is part of the pod's
	lacked               // it has none, and the pod is incomplete without it
	leftOut              // the pod is whole without it
)

// roleOf decides a container's role from its status and its verdict.
func (m *merger) roleOf(c *container, pod *cluster.Pod) role {
	status, listed := statusOf(pod, c.name)
	optional := listed && !required(status) // waiting, finished or ephemeral
	switch {
	case optional && m.now.Sub(c.baseline.Received) >= m.policy.lingerLimit():
		// A kubelet can go on listing a dead container's last sample, which would make the whole pod stale.
		return leftOut
	case c.baseline.Confirms(c.verdict):
		return included
	case required(status):
		return lacked
	case optional && !status.Ephemeral && c.verdict.Shows == verdict.Life:
		// The status lags behind a restart. A valid sample shows that the container runs again.
		return lacked
	case !listed && c.verdict.Shows != verdict.Nothing:
		// With no status to go by, any figures at all show that the container runs.
		return lacked
	default:
		return leftOut
	}
}

// canBeHeld reports whether a pod's last value, which may be nil, still says something about the pod.
func (m *merger) canBeHeld(previous *Value, pod *cluster.Pod) bool {
	return previous != nil && !previous.expired(m.policy, m.now) && !pod.Terminating && !previous.lacksContainerOf(pod)
}

// valueOf makes a fresh value of containers that all have a rate. A node is passed as one nameless
// container. The value is as old as its oldest part, so one frozen container makes its pod stale.
func (m *merger) valueOf(parts []*container, previous *Value) Value {
	usage := make([]Usage, len(parts))
	oldest, firstSeen := &parts[0].baseline, m.now
	for i, part := range parts {
		usage[i] = usageOf(part.name, &part.baseline)
		firstSeen = earlier(firstSeen, part.baseline.FirstSeen())
		if part.baseline.Point.Time.Before(oldest.Point.Time) {
			oldest = &part.baseline
		}
	}

	timestamp := oldest.Point.Time
	if previous != nil && rate.SameInstant(previous.Timestamp, timestamp) {
		// After holdfast restarts, the baseline is new, and only the restored value knows how old this sample is.
		firstSeen = earlier(firstSeen, previous.FirstSeen)
	}
	return Value{
		Timestamp: timestamp,
		Window:    windowOf(parts, timestamp),
		Usage:     usage,
		Source:    oldest.Source.ID,
		FirstSeen: firstSeen,
		StaleAt:   earlier(m.now.Add(m.policy.staleAfter()), firstSeen.Add(m.policy.frozenAfter())),
		confirmed: m.now,
	}
}

// windowOf returns how far back from the timestamp the earliest of the parts' rates begins.
func windowOf(parts []*container, timestamp time.Time) (longest time.Duration) {
	for _, part := range parts {
		longest = max(longest, part.baseline.Window-part.baseline.Point.Time.Sub(timestamp))
	}
	return longest
}

// usageOf converts a baseline that has a rate.
func usageOf(name string, baseline *rate.Baseline) Usage {
	point := &baseline.Point
	usage := Usage{Name: name, NanoCores: int64(math.Round(baseline.Cores * 1e9)), MemoryBytes: int64(point.Memory.Value), SwapBytes: NoSwap}
	if validateFigure(point.Swap, anyBytes) == nil { // swap is not bounded by the node's memory
		usage.SwapBytes = int64(point.Swap.Value)
	}
	return usage
}
