package storage

import (
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// NoSwap is the SwapBytes of a usage for which the kubelet reports no swap.
const NoSwap = -1

// Usage is what one container, or a node, uses.
type Usage struct {
	Name        string // empty for a node
	NanoCores   int64
	MemoryBytes int64 // working set
	SwapBytes   int64
}

// Value is what is served for one node or pod. It is immutable once shared.
type Value struct {
	// Timestamp and Window are those of the oldest sample in the value, on the kubelet's clock.
	Timestamp time.Time
	Window    time.Duration
	// Usage has one entry for a node, and one per container, sorted by name, for a pod.
	Usage  []Usage
	Source sample.Endpoint
	// CPUUnreliable marks a Windows node whose CPU had to come from its counter.
	CPUUnreliable bool
	// Partial marks a pod that lacks a running container. It is never fresh.
	Partial bool
	// StaleAt is when the value goes or went stale, on our clock, if nothing confirms it first.
	StaleAt time.Time

	// confirmed is when an answer last vouched for the value. It is zero for a restored one.
	confirmed time.Time
	// frozenAt is the latest that repeats of the same samples can push StaleAt.
	frozenAt time.Time
}

// expired reports whether the value is past being served to anyone.
func (v *Value) expired(policy *Policy, now time.Time) bool {
	from := v.StaleAt
	if v.Partial {
		// Its figures are current for as long as answers keep coming.
		from = earlier(v.confirmed, v.frozenAt)
	}
	return now.Sub(from) >= policy.StaleHold
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
