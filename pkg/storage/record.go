package storage

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/health/history"
)

// TrackOutage opens, corrects or ends an outage in the record of the snapshot's node, if the condition calls for that.
// It returns the node's snapshot after that. A value goes stale by time alone, so it should be called every second.
func (s *Store) TrackOutage(snapshot *Snapshot, condition Condition, now time.Time) *Snapshot {
	tracked := snapshot.withOutageTracked(condition, now)
	if tracked == snapshot {
		return snapshot
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	if slot := s.slots[snapshot.Node.Name]; slot != nil {
		slot.Update(func(current *Snapshot) *Snapshot { return current.withOutageTracked(current.Condition(now), now) })
	}
	return tracked
}

func (s *Snapshot) withOutageTracked(c Condition, now time.Time) *Snapshot {
	var record history.Record
	switch ongoing := s.record.OngoingCause() != ""; {
	case ongoing && c.Normal():
		record = s.record.WithEnd(now)
	case s.record.NeedsCorrection(c.Cause):
		record = s.record.WithCause(c.Cause)
	case !ongoing && !c.Normal() && c.Cause.Info().Fault != holdfast.FaultHoldfast:
		record = s.record.WithOutage(holdfast.Outage{
			Start: cmp.Or(c.DegradedSince, s.node.value.StaleAt, now), Cause: c.Cause, Usage: amountOf(&s.node.value), LargestPods: s.largestPods(),
		})
	default:
		return s
	}
	next := *s
	next.record = record
	return &next
}

// FirstCause returns the cause with which the node's present trouble began, or "" if it has none.
func (s *Snapshot) FirstCause(c Condition) holdfast.Cause {
	if c.Normal() || s.record.NeedsCorrection(c.Cause) {
		return c.Cause
	}
	return cmp.Or(s.record.OngoingCause(), c.Cause)
}

// largestPods ranks the pods by their share of the node's CPU or of its memory, whichever is larger.
func (s *Snapshot) largestPods() (pods []holdfast.PodAmount) {
	for i, pod := range s.pods {
		if value := s.entries[i].value.orNil(); value != nil {
			pods = append(pods, holdfast.PodAmount{Namespace: pod.Namespace, Name: pod.Name, Amount: amountOf(value)})
		}
	}
	node := amountOf(&s.node.value)
	share := func(pod holdfast.PodAmount) float64 {
		return max(float64(pod.MilliCores)/float64(max(node.MilliCores, 1)), float64(pod.MemoryBytes)/float64(max(node.MemoryBytes, 1)))
	}
	slices.SortStableFunc(pods, func(a, b holdfast.PodAmount) int { return cmp.Compare(share(b), share(a)) })
	return slices.Clone(pods[:min(len(pods), history.PodsKept)])
}

func amountOf(value *Value) holdfast.Amount {
	var nanoCores, bytes int64
	for _, usage := range value.Usage {
		nanoCores += usage.NanoCores
		bytes += usage.MemoryBytes
	}
	return holdfast.Amount{MilliCores: int64(math.Round(float64(nanoCores) / 1e6)), MemoryBytes: bytes}
}
