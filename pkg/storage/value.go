package storage

import (
	"slices"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage/rate"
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
	// Timestamp is that of the oldest sample in the value, on the kubelet's clock.
	// Window reaches back from it to where the earliest of the value's rates begins.
	Timestamp time.Time
	Window    time.Duration
	// Usage has one entry for a node, and one per container, sorted by name, for a pod.
	Usage  []Usage
	Source source.ID
	// CPUUnreliable marks a Windows node whose CPU had to come from its counter.
	CPUUnreliable bool
	// MemoryUnreliable marks a pod whose memory figures are placeholders. They are not served.
	MemoryUnreliable bool
	// MemoryAdjusted marks a Linux node whose exporter's figure for memory has been moved to match the kubelet's, or never compared with it.
	MemoryAdjusted bool
	// MemoryPlusAvailable is set if a Windows node's memory is an estimate. It is the sum
	// of the working set and the available memory, in bytes, as they last were together.
	MemoryPlusAvailable int64
	// Partial marks a pod that lacks a running container. It is never fresh.
	Partial bool

	// The remaining times are on our clock.

	// FirstSeen is when the part that has gone longest unchanged first arrived.
	FirstSeen time.Time
	// mayBeNewerBy is by how much Age may overstate: where a node's clock is not known, a sample is dated by its request.
	mayBeNewerBy time.Duration
	// StaleAt is when the value goes or went stale, if nothing confirms it first.
	// A partial value is never fresh, so it is served to nobody before then, and as stale after.
	StaleAt time.Time
	// confirmed is when an answer last showed the value to be current. It is zero for a restored one.
	confirmed time.Time
	// resumed is the Timestamp of the first value after the answers last failed to give one in time.
	resumed time.Time
}

// orNil returns nil for the zero Value, which stands for none.
func (v *Value) orNil() *Value {
	if v.Usage == nil {
		return nil
	}
	return v
}

// Exporter names the exporter that the value is from. It is empty for the kubelet.
func (v *Value) Exporter() string {
	if trackOf(v.Source) == exporterTrack {
		return string(source.Of(v.Source).Server)
	}
	return ""
}

// MemoryEstimated reports whether the value's memory is an estimate.
func (v *Value) MemoryEstimated() bool { return v.MemoryAdjusted || v.MemoryPlusAvailable > 0 }

// Age returns how old the value's oldest sample is.
func (v *Value) Age(now time.Time) time.Duration { return ageOf(v.Timestamp, v.FirstSeen, now) }

// ageOf goes by a sample's timestamp, since a kubelet hands out samples that are up to 30 s old, unless its clock is off.
func ageOf(timestamp, firstSeen, now time.Time) time.Duration {
	if lag := firstSeen.Sub(timestamp); lag > 0 && lag <= rate.ClockStep {
		return now.Sub(firstSeen) + lag
	}
	return now.Sub(firstSeen)
}

// expired reports whether the value is past being served to anyone.
func (v *Value) expired(policy *Policy, now time.Time) bool {
	from := v.StaleAt
	if v.Partial {
		// Its figures are current for as long as answers keep coming.
		from = earlier(v.confirmed, v.FirstSeen.Add(policy.frozenAfter()))
	}
	return now.Sub(from) >= policy.StaleHold
}

// lacksContainerOf reports whether a value that was whole no longer is, because a container has started since.
func (v *Value) lacksContainerOf(pod *cluster.Pod) bool {
	return !v.Partial && slices.ContainsFunc(pod.Containers, func(status cluster.Container) bool {
		return required(status) && v.usageOf(status.Name) == nil
	})
}

// usageOf returns the named container's part of the value, or nil.
func (v *Value) usageOf(name string) *Usage {
	if i := slices.IndexFunc(v.Usage, func(u Usage) bool { return u.Name == name }); i >= 0 {
		return &v.Usage[i]
	}
	return nil
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
