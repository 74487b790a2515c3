package storage

import (
	"math"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// sameMemory is the share of a node's working set within which an exporter's figure is served as it is.
const sameMemory = 0.02

// memoryAnchor turns an exporter's figure for the node's memory into the kubelet's. The two
// move together, but at a distance: on Linux that may be nothing or a third (kubernetes#118916).
type memoryAnchor struct {
	// offset is the kubelet's figure less the exporter's level, in bytes.
	offset source.Number
	// kubeletBytes is the kubelet's figure that went into the offset, or 0 if that is not known. of is its timestamp.
	kubeletBytes float64
	of           time.Time
}

// levelOf returns the figure in an exporter's reading that moves as the node's working set does.
// windows_exporter has nothing like a working set, but what the node takes up goes out of its available memory.
func levelOf(reading *source.Reading) source.Number {
	if reading.AvailableMemory.Reported {
		return source.Reported(-reading.AvailableMemory.Value)
	}
	return reading.Node.Memory
}

func anchorOf(kubeletBytes float64, of time.Time, level float64) memoryAnchor {
	offset := kubeletBytes - level
	if math.Abs(offset) <= sameMemory*kubeletBytes {
		offset = 0
	}
	return memoryAnchor{offset: source.Reported(offset), kubeletBytes: kubeletBytes, of: of}
}

// anchorFor returns the anchor with which to take a reading that stands in. The first one after
// a value of the kubelet's is paired with that value, if it comes soon enough, so that there is no step.
func (m *merger) anchorFor(reading *source.Reading, entry *nodeEntry) memoryAnchor {
	a, level, current, kubelet := m.exporter.anchor, levelOf(reading), &entry.value, &entry.tracks[kubeletTrack].baseline
	isRestored := current.confirmed.IsZero()
	switch {
	case !a.offset.Reported && current.MemoryPlusAvailable > 0:
		return memoryAnchor{offset: source.Reported(float64(current.MemoryPlusAvailable))} // which an earlier release has saved
	case !a.offset.Reported && level.Reported && m.isCurrent(kubelet):
		return anchorOf(kubelet.Memory, kubelet.Time, level.Value) // it may have no rate, and so be in no value
	case !level.Reported, current.orNil() == nil, current.Exporter() != "", current.Timestamp.Equal(a.of),
		isRestored && a.offset.Reported, m.now.Sub(current.StaleAt) > m.policy.Resolution:
		return a
	}
	last := float64(current.Usage[0].MemoryBytes)
	if m.source.EstimatesMemory || a.kubeletBytes == 0 {
		return anchorOf(last, current.Timestamp, level.Value)
	}
	// The kubelet's value is some seconds old, and memory often leaps just as a node fails. So
	// the probe's offset stays, if that value lies between the exporter's figures then and now.
	then, now := a.kubeletBytes, level.Value+a.offset.Value
	nearest := min(max(last, min(then, now)), max(then, now))
	return anchorOf(last, current.Timestamp, nearest-a.offset.Value)
}

// workingSet returns the node's memory, or no figure if there is nothing to start from.
func (a memoryAnchor) workingSet(reading *source.Reading) source.Number {
	level := levelOf(reading)
	if !level.Reported || !a.offset.Reported {
		return reading.Node.Memory
	}
	return source.Reported(level.Value + a.offset.Value)
}
