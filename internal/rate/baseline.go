// Package rate turns the samples of one CPU counter into a rate.
//
// Classify says how a sample follows from the baseline, and Apply returns the
// baseline that comes of that verdict. Both are pure, and Apply is the only
// function that changes a baseline.
package rate

import (
	"time"

	"github.com/holdfast-metrics/holdfast/internal/source"
	"github.com/holdfast-metrics/holdfast/internal/verdict"
	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

const (
	// MinWindow is the shortest span that a rate is taken over.
	MinWindow = 5 * time.Second
	// minCoarseWindow applies to whole-second times. It keeps their rounding error within 10%.
	minCoarseWindow = 10 * time.Second
	// GaugeWindow is the span that the kubelet's own rate nominally covers.
	GaugeWindow = 10 * time.Second
	// ClockStep is how far a node's clock must move against ours to count as having been set.
	ClockStep = time.Minute
	// counterNoise, in core-seconds, is above the rounding between sources and below any real reset.
	counterNoise = 1e-6
)

// Sample is a valid point, with what is known of where it came from. Its CPUCores
// is the source's own rate, the gauge, and is reported only if it can be trusted.
type Sample struct {
	sample.Point
	Source *source.Source
	// Asked and Received bound the request that brought the sample, on our clock.
	Asked, Received time.Time
	// StatusSince is the time in the container's status, on the node's clock, or zero.
	StatusSince time.Time
}

// Limits bound the rates that are accepted.
type Limits struct {
	// Cores is the highest rate that the node can produce.
	Cores float64
	// BaselineLife is how long a baseline can serve as the start of a rate.
	BaselineLife time.Duration
	// YoungAge is the age under which a container's average since its start counts as its current rate.
	YoungAge time.Duration
}

// Baseline is the last accepted sample of one container or node. The next rate
// is measured from it. The zero Baseline stands for no sample yet.
type Baseline struct {
	point  sample.Point
	source *source.Source
	// received is when the sample arrived, on our clock, and latency is how long its request took.
	received time.Time
	latency  time.Duration
	// origin is the verdict that made this sample the baseline.
	origin verdict.Verdict

	// cores is the CPU rate over the window that ends at the sample. The window is 0 while there is no rate.
	cores  float64
	window time.Duration
	// everHadRate is whether this baseline or one before it has had a rate.
	everHadRate bool

	// contradictedAt is the time of the last sample that contradicted the baseline, or zero.
	// One such sample is a glitch. A second one shows that the baseline is wrong.
	contradictedAt time.Time
	// droppedFrom is where the counter stood before it dropped without a restart, or 0. If the counter
	// returns to that value, the drop was a glitch, so the jump back must not be counted as CPU use.
	droppedFrom float64
}

// Point returns the sample itself, which has the memory and the swap that go with the rate.
func (b *Baseline) Point() *sample.Point { return &b.point }

// Source returns where the sample came from, or nil if there is none.
func (b *Baseline) Source() *source.Source { return b.source }

// Received returns when the sample arrived, on our clock, or zero if there is none.
func (b *Baseline) Received() time.Time { return b.received }

// HasRate reports whether the baseline has a CPU rate.
func (b *Baseline) HasRate() bool { return b.window > 0 }

// Rate returns the CPU use in cores, and the span that it is the average of.
func (b *Baseline) Rate() (cores float64, window time.Duration) { return b.cores, b.window }

// FirstSeen returns when the sample first existed, on our clock. The kubelet may have
// read a slow answer at any time during the request, and the sample's own time tells when.
func (b *Baseline) FirstSeen() time.Time {
	age := b.received.Sub(b.point.Time)
	return b.received.Add(-min(max(age, 0), b.latency))
}

// counter is in core-seconds. It is 0 for a source that has none.
func (b *Baseline) counter() float64 { return b.point.CPUSeconds.Value }

// shortestWindow returns how far s must be from the baseline to give a rate. Whole-second
// times need longer to be accurate, but a first value is worth more than its accuracy.
func (b *Baseline) shortestWindow(s *Sample) time.Duration {
	if b.everHadRate && (b.source.WholeSeconds || s.Source.WholeSeconds) {
		return minCoarseWindow
	}
	return MinWindow
}

// SameInstant compares two times that sources may print at different precision.
func SameInstant(a, b time.Time) bool {
	return a.Sub(b).Abs() < time.Second
}

// IsDate rules out Go's and Unix's zero times, and years that overflow a Duration.
func IsDate(t time.Time) bool {
	const day, year2200 = 86_400, 7_258_118_400
	return t.Unix() > day && t.Unix() < year2200
}
