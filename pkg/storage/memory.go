package storage

import (
	"slices"
	"time"
)

// One container can have a working set of 0. When all of a node's containers have,
// the kubelet has lost sight of memory. Their CPU is then served, and their memory is not.

// memoryIsAllZeros reports whether the answer has several containers with valid samples, and no memory in any.
// One container is enough while the fault is known to be going on.
func (m *merger) memoryIsAllZeros(reported instances, goingOn bool) bool {
	zeros := 0
	for _, instance := range reported {
		if s := m.sampleOf(instance.Point, m.givesNoTimes); validate(&s.Point, m.limits) == nil {
			if s.Memory.Value > 0 {
				return false
			}
			zeros++
		}
	}
	return zeros > 1 || zeros == 1 && goingOn
}

// raisesMemorySuspicion reports whether this answer makes a working set of 0 in these containers suspect.
// A kubelet samples containers at different times, so a drop to 0 in one may be the first sign of a drop in all.
func (m *merger) raisesMemorySuspicion(before, after []container) bool {
	return m.allMemoryIsZero || m.listsSeveral && slices.ContainsFunc(after, func(c container) bool {
		return hasNoMemory(&c) && containerNamed(before, c.name).baseline.Memory > 0
	})
}

// memoryIsUnreliable reports whether a value made of these parts must leave out memory. Suspicion lasts
// until every container has been sampled again, so that it also covers the last zeros of a fault that has ended.
//
// A 0 from a source that bypasses the runtime is always a placeholder, as windows_exporter's is for a HostProcess container with several processes.
func (m *merger) memoryIsUnreliable(parts []*container, suspectedAt time.Time) bool {
	return slices.ContainsFunc(parts, func(c *container) bool {
		if hasNoMemory(c) {
			return !c.baseline.Source.NeedsRuntime || c.baseline.Received.Sub(suspectedAt) < m.policy.resampledAfter()
		}
		return c.compared != nil && c.compared.memoryDiffers
	})
}

func hasNoMemory(c *container) bool {
	return !c.baseline.IsEmpty() && c.baseline.Memory == 0
}
