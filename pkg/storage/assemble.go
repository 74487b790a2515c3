package storage

import (
	"cmp"
	"math"
	"slices"

	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/storage/rate"
	"github.com/holdfast-metrics/holdfast/pkg/storage/verdict"
)

// assemble renews an entry's value out of the containers in the source's track, and reports whether the pod is whole.
//
// The HPA adds up whichever containers it is given. So a value with a container
// missing is never fresh, and the last whole value is held in preference to it.
func (m *merger) assemble(entry *podEntry, pod *cluster.Pod) (whole bool) {
	previous := entry.value
	if !m.canBeHeld(&previous, pod) {
		entry.value = Value{}
	}
	held := entry.value.orNil()
	var parts []*container
	parts, entry.lacking = m.sortOut(entry.tracks[m.track], pod, make([]*container, 0, 8))
	whole = len(entry.lacking) == 0
	switch {
	case whole && len(parts) == 0 && len(pod.Containers) > 0:
		entry.value = Value{} // nothing runs
		return true
	case len(parts) == 0, !whole && (m.track == exporterTrack || held != nil && !held.Partial):
		return false
	}

	value := m.valueOf(parts, &previous)
	value.MemoryUnreliable = m.memoryIsUnreliable(parts, entry.memorySuspectedAt)
	if whole {
		value = m.policy.newest(held, value, m.now)
	} else {
		// Interactive clients get a part of a pod that stays incomplete. The wait for that counts from the first such value.
		value.Partial, value.StaleAt = true, cmp.Or(entry.value.StaleAt, m.now.Add(m.policy.incompleteAfter()))
	}
	if !value.Timestamp.Equal(previous.Timestamp) || !slices.Equal(value.Usage, previous.Usage) {
		entry.replaced = nil
		if m.track == exporterTrack {
			entry.replaced = new(previous)
		}
	}
	entry.value = value
	return whole
}

// sortOut appends to parts the containers that have a current rate, and returns with them those that the pod is incomplete without.
func (m *merger) sortOut(containers []container, pod *cluster.Pod, parts []*container) (_, lacking []*container) {
	for i := range containers {
		c := &containers[i]
		status, listed := statusOf(pod, c.name)
		optional := listed && !required(status) // waiting, finished or ephemeral
		switch {
		case optional && m.now.Sub(c.baseline.Received) >= m.policy.lingerLimit():
			// A kubelet can go on listing a dead container's last sample, which would make the whole pod stale.
		case c.baseline.Confirms(c.verdict):
			parts = append(parts, c)
		case required(status),
			optional && !status.Ephemeral && c.verdict.Shows == verdict.Life, // the status lags behind a restart
			!listed && c.verdict.Shows != verdict.Nothing:                    // with no status to go by, any figures at all show that it runs
			lacking = append(lacking, c)
		}
	}
	return parts, lacking
}

// canBeHeld reports whether a pod's last value, which may be none, still says something about the pod.
func (m *merger) canBeHeld(previous *Value, pod *cluster.Pod) bool {
	return previous.Usage != nil && !previous.expired(m.policy, m.now) && !pod.Terminating && !previous.lacksContainerOf(pod)
}

// valueOf makes a fresh value of containers that all have a rate. A node is passed as one nameless
// container. The value is as old as its oldest part, so one frozen container makes its pod stale.
func (m *merger) valueOf(parts []*container, previous *Value) Value {
	usage := make([]Usage, len(parts))
	oldest, firstSeen, begins := &parts[0].baseline, m.now, parts[0].baseline.Time
	for i, part := range parts {
		usage[i] = usageOf(part.name, &part.baseline)
		firstSeen = earlier(firstSeen, part.baseline.FirstSeen())
		begins = earlier(begins, part.baseline.Time.Add(-part.baseline.Window))
		if part.baseline.Time.Before(oldest.Time) {
			oldest = &part.baseline
		}
	}

	timestamp := oldest.Time
	if rate.SameInstant(previous.Timestamp, timestamp) {
		// After holdfast restarts, the baseline is new, and only the restored value knows how old this sample is.
		firstSeen = earlier(firstSeen, previous.FirstSeen)
	}
	resumed := previous.resumed
	if m.now.Sub(previous.confirmed) > m.policy.staleAfter() {
		resumed = timestamp
	}
	value := Value{
		Timestamp: timestamp,
		Window:    timestamp.Sub(begins),
		Usage:     usage,
		Source:    oldest.Source.ID,
		FirstSeen: firstSeen,
		StaleAt:   earlier(m.now.Add(m.policy.staleAfter()), firstSeen.Add(m.policy.frozenAfter())),
		confirmed: m.now,
		resumed:   resumed,
	}
	if m.track == kubeletTrack && !m.clock.known {
		value.mayBeNewerBy = oldest.Received.Sub(oldest.FirstSeen())
	}
	return value
}

// usageOf converts a baseline that has a rate.
func usageOf(name string, baseline *rate.Baseline) Usage {
	usage := Usage{Name: name, NanoCores: int64(math.Round(baseline.Cores * 1e9)), MemoryBytes: int64(baseline.Memory), SwapBytes: NoSwap}
	if validateFigure(baseline.Swap, anyBytes) == nil { // swap is not bounded by the node's memory
		usage.SwapBytes = int64(baseline.Swap.Value)
	}
	return usage
}
