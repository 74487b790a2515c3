package storage

import (
	"fmt"
	"strings"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
)

// Summary is what may be wrong with the values of a node whose own is fresh. Its pods are as they were at the last answer.
type Summary struct {
	// OnFallbackSince is when the node would have gone stale without a fallback, if that is past.
	OnFallbackSince time.Time
	// PrimaryIsComingBack is set if the primary has just given a sound sample, and a rate needs only its next one.
	PrimaryIsComingBack bool
	// WaitingPod is the running pod that has had no fresh value for longest, if that is a minute or more.
	WaitingPod *cluster.Pod
	// Flaw is a fault that costs no value, or empty.
	Flaw holdfast.Cause
}

// Summary takes no longer for many pods than for one.
func (s *Snapshot) Summary(now time.Time) Summary {
	summary := Summary{PrimaryIsComingBack: now.Sub(s.node.awaitsRateSince) < s.policy.frozenAfter()/2}
	if wouldBeStale := s.primaryConfirmed.Add(s.policy.staleAfter()); !s.firstAnswered.IsZero() && !now.Before(wouldBeStale) {
		summary.OnFallbackSince = wouldBeStale
	}
	if now.Sub(s.podSummary.notFreshFrom) >= LongMissingAfter {
		summary.WaitingPod = s.podSummary.pod
	}
	switch node := s.node.value.orNil(); {
	case s.podSummary.memoryUnreliable:
		summary.Flaw = holdfast.CauseMemoryUnreliable
	case node != nil && node.CPUUnreliable:
		summary.Flaw = holdfast.CauseCPUUnreliable
	case node != nil && node.Usage[0].exceeds(limitsOf(s.Node)):
		summary.Flaw = holdfast.CauseCapacityOutOfDate
	}
	return summary
}

// podSummary is what Summary needs to know of a node's pods. Merge works it out.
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
		if ShouldHaveValue(pod) && !since.IsZero() && (summary.pod == nil || since.Before(summary.notFreshFrom)) {
			summary.pod, summary.notFreshFrom = pod, since
		}
	}
	return summary
}

// ShouldHaveValue reports whether it is a fault for the pod to have no value.
func ShouldHaveValue(pod *cluster.Pod) bool { return !pod.Terminating && !pod.Stopped() }

// NodeGap says why the last answer gave the node no value, or returns "".
func (s *Snapshot) NodeGap() string {
	if s.node.gapSince.IsZero() || s.node.verdict == nil {
		return ""
	}
	return "the node: " + s.node.verdict.Text
}

// PodGap returns the containers for which the last answer gave no value, and the verdict against each in words.
func (s *Snapshot) PodGap(pod *cluster.Pod) (containers []string, detail string) {
	entry := s.entry(pod)
	if len(entry.lacking) == 0 && !entry.gapSince.IsZero() {
		return nil, fmt.Sprintf("the pod has no container statuses, and the answer lists no container of it with figures, or over %d", maxUnlistedContainers)
	}
	var verdicts []string
	for _, c := range entry.lacking {
		containers, verdicts = append(containers, c.name), append(verdicts, c.name+": "+c.verdict.Text)
	}
	return containers, holdfast.Printable(strings.Join(verdicts, "; "))
}

// PodValues yields the last value of each pod that has one, however old.
func (s *Snapshot) PodValues(yield func(*cluster.Pod, *Value) bool) {
	for i, pod := range s.pods {
		if value := s.entries[i].value.orNil(); value != nil && !yield(pod, value) {
			return
		}
	}
}
