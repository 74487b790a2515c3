package storage

import (
	"math"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

const (
	// headroom is how far past a node's capacity a figure is still believed.
	// Short windows and whole-second times overshoot, but never by this much.
	headroom = 2
	// These stand in for a capacity that the node does not state.
	anyCores = 4096
	anyBytes = 1 << 50
	// maxCounter, in core-seconds, is 285 years. Just past it lie the uint64s of
	// nanoseconds that a negative number or NaN turns into.
	maxCounter = 9e9
)

// limits tells figures that a node can produce from those that it cannot.
type limits struct {
	cores, bytes float64
}

func limitsOf(node *sample.Node) limits {
	l := limits{cores: anyCores, bytes: anyBytes}
	if node.Cores > 0 {
		l.cores = min(l.cores, headroom*node.Cores)
	}
	if node.MemoryBytes > 0 {
		l.bytes = min(l.bytes, headroom*node.MemoryBytes)
	}
	return l
}

// usable reports whether a point has a time, memory and some measure of CPU.
// A zero counter is what kubelets send when they have no stats, so only a
// counter above zero can vouch for a working set of zero.
func (l limits) usable(p *sample.Point) bool {
	if !realTime(p.Time) || !within(p.Memory, l.bytes) {
		return false
	}
	if p.CPUSeconds.Reported {
		return p.CPUSeconds.Value > 0 && within(p.CPUSeconds, maxCounter)
	}
	return p.Memory.Value > 0 && within(p.CPUCores, l.cores)
}

// usage converts a usable point and its rate.
func (l limits) usage(name string, p *sample.Point, cores float64) Usage {
	u := Usage{Name: name, NanoCores: int64(math.Round(cores * 1e9)), MemoryBytes: int64(p.Memory.Value), SwapBytes: NoSwap}
	if within(p.Swap, anyBytes) { // swap is not bounded by memory
		u.SwapBytes = int64(p.Swap.Value)
	}
	return u
}

// blank reports whether a point is the kubelet's way of having nothing to say,
// as opposed to a live container with a garbled figure.
func blank(p *sample.Point) bool {
	return !realTime(p.Time) || p.CPUSeconds.Value == 0 && p.CPUCores.Value == 0
}

// within reports whether n is present and in [0, limit]. NaN is not.
func within(n sample.Number, limit float64) bool {
	return n.Reported && n.Value >= 0 && n.Value <= limit
}

// realTime rules out Go's and Unix's zero times, and years that overflow a Duration.
func realTime(t time.Time) bool {
	const day, year2200 = 86_400, 7_258_118_400
	return t.Unix() > day && t.Unix() < year2200
}

// sameInstant compares two times that endpoints may print at different precision.
func sameInstant(a, b time.Time) bool {
	return a.Sub(b).Abs() < time.Second
}

// closer reports whether a is nearer than b to a known time t.
func closer(t, a, b time.Time) bool {
	return !t.IsZero() && a.Sub(t).Abs() < b.Sub(t).Abs()
}
