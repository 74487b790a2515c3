package storage

import (
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
)

// Condition is the one assessment of how a node and its pods stand. The diagnosis, Events, gauges
// and the Node condition all read it. It is cheap enough to work out for every node each second.
type Condition struct {
	// State is that of the node's own value.
	State holdfast.State
	// Cause is the most serious thing that is wrong, or empty. A fresh node can have one.
	Cause holdfast.Cause
	// DegradedSince is set while the node is fresh only thanks to a fallback. It is when the node would have gone stale.
	DegradedSince time.Time
	// Virtual marks a virtual node that is Missing only because it reports no usage of its own.
	Virtual bool
	// RuntimeDownSince and RuntimeDownSeen are when the container runtime was first and last
	// seen to be down, with no sign to the contrary in between. They are zero unless it is down now.
	RuntimeDownSince, RuntimeDownSeen time.Time
}

// Normal reports whether the node is fresh from its primary source, or needs no value.
func (c Condition) Normal() bool {
	return c.Virtual || c.State == holdfast.StateFresh && c.DegradedSince.IsZero()
}

// Condition returns how the node stands, with its pods as they were at the last answer.
func (s *Snapshot) Condition(now time.Time) Condition {
	node := s.NodeView(now)
	c := Condition{State: node.State, Virtual: node.Cause == holdfast.CauseVirtualNode}
	c.RuntimeDownSince, c.RuntimeDownSeen = s.requests(now).RuntimeDown()
	if node.State != holdfast.StateFresh && !c.Virtual {
		c.Cause = node.Cause
		return c
	}
	wouldBeStale := s.primaryConfirmed.Add(s.policy.staleAfter())
	if !c.Virtual && !s.firstAnswered.IsZero() && !now.Before(wouldBeStale) && !s.pauseExplains(wouldBeStale, now) {
		c.DegradedSince = wouldBeStale
	}

	switch trouble, podCause := s.Trouble(now), s.causeOfWorstPod(now); {
	case trouble != nil:
		c.Cause = trouble.Cause
	case !c.DegradedSince.IsZero() && s.primaryIsComingBack(now):
		c.Cause = holdfast.CauseStarting
	case !c.DegradedSince.IsZero():
		c.Cause = holdfast.CauseIncomplete // the primary answers, but not with the node's usage
	case podCause != "":
		c.Cause = podCause
	case s.podSummary.memoryUnreliable:
		c.Cause = holdfast.CauseMemoryUnreliable
	case node.Value != nil && node.Value.CPUUnreliable:
		c.Cause = holdfast.CauseCPUUnreliable
	case node.Value != nil && node.Value.Usage[0].exceeds(limitsOf(s.Node)):
		c.Cause = holdfast.CauseCapacityOutOfDate
	}
	return c
}

// primaryIsComingBack reports whether the primary has just given a sound sample, and a rate needs only its next one.
func (s *Snapshot) primaryIsComingBack(now time.Time) bool {
	return now.Sub(s.node.awaitsRateSince) < s.policy.frozenAfter()/2
}

// causeOfWorstPod returns why a running pod has had no fresh value for a minute, or "" if there is no such pod.
func (s *Snapshot) causeOfWorstPod(now time.Time) holdfast.Cause {
	if worst := &s.podSummary; worst.pod != nil && now.Sub(worst.notFreshFrom) >= longMissing {
		return s.PodView(worst.pod, now).Cause
	}
	return ""
}

// podSummary is what Condition needs to know of a node's pods. Merge works it out.
type podSummary struct {
	// pod is the running pod that has waited longest for a fresh value, or will be the first to. It may be nil.
	pod              *cluster.Pod
	notFreshFrom     time.Time
	memoryUnreliable bool
}

func summarize(pods []*cluster.Pod, entries []podEntry) (summary podSummary) {
	for i, pod := range pods {
		summary.memoryUnreliable = summary.memoryUnreliable || entries[i].value.MemoryUnreliable
		since := entries[i].notFreshFrom()
		if shouldHaveValue(pod) && !since.IsZero() && (summary.pod == nil || since.Before(summary.notFreshFrom)) {
			summary.pod, summary.notFreshFrom = pod, since
		}
	}
	return summary
}

// shouldHaveValue reports whether it is a fault for the pod to have no value.
func shouldHaveValue(pod *cluster.Pod) bool { return !pod.Terminating && !pod.Stopped() }
