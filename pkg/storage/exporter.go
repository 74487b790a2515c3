package storage

import (
	"time"

	"github.com/holdfast-metrics/holdfast/internal/value/rate"
	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// An exporter's samples pass the same steps as a kubelet's. This file has the little that differs.

// WithProbe returns the snapshot that follows s once an exporter has answered while the kubelet does too.
// No value changes. The reading only shows how the exporter's memory figure stands to the kubelet's.
func (s *Snapshot) WithProbe(reading *sample.Reading, now time.Time) *Snapshot {
	next := *s
	if reading.AvailableMemory.Reported {
		next.node.memoryAnchor = s.node.memoryAnchor.updatedBy(reading, &s.node.value, s.policy, now)
	}
	return &next
}

// comesTooSoonAfterKubelet keeps an exporter from replacing a value that the kubelet has only just confirmed.
// Both are asked for a moment while the kubelet takes over again.
func (m *merger) comesTooSoonAfterKubelet(current *Value) bool {
	return m.source.StandsIn && current.Exporter() == "" && m.now.Sub(current.confirmed) < rate.MinWindow
}

// memoryAnchor serves to estimate a Windows node's memory. windows_exporter has nothing that matches the
// kubelet's figure, but what the node takes up goes out of its available memory. So their sum stays about the same.
type memoryAnchor struct {
	// sum is in bytes, and 0 while unknown.
	sum int64
	// of is the timestamp of the kubelet's value that went into the sum.
	of time.Time
}

// updatedBy pairs the node's current value with the first reading that follows it, if that comes soon enough.
func (a memoryAnchor) updatedBy(reading *sample.Reading, current *Value, policy *Policy, now time.Time) memoryAnchor {
	switch {
	case current.MemoryEstimated():
		return memoryAnchor{sum: current.MemoryPlusAvailable} // which a restored value brings along
	case current.orNil() == nil || current.Timestamp.Equal(a.of) || now.Sub(current.StaleAt) > policy.Resolution:
		return a
	default:
		return memoryAnchor{sum: current.Usage[0].MemoryBytes + int64(reading.AvailableMemory.Value), of: current.Timestamp}
	}
}

// estimate returns the node's working set, or no figure if there is nothing to start from.
func (a memoryAnchor) estimate(reading *sample.Reading) sample.Number {
	if a.sum == 0 {
		return sample.Number{}
	}
	return sample.Reported(float64(a.sum) - reading.AvailableMemory.Value)
}
