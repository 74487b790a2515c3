// Package rate turns the samples of one CPU counter into a rate.
//
// Classify says how a sample follows from the baseline, and Apply returns the
// baseline that comes of that verdict. Both are pure, and Apply is the only
// function that changes a baseline.
package rate

import (
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage/verdict"
)

const (
	// MinWindow is the shortest span that a rate is taken over.
	MinWindow = 5 * time.Second
	// GaugeWindow is the span that the kubelet's own rate nominally covers.
	GaugeWindow = 10 * time.Second
	// ClockStep is how far a node's clock must move against ours to count as having been set.
	ClockStep = time.Minute
	// StatusSlack is how far a container's start time may be from the times in its
	// pod's status: those are rounded to seconds, and taken after its creation.
	StatusSlack = 5 * time.Second
	// longestGlitch is how long after a drop a counter may still jump back. Later, it has got there by counting.
	longestGlitch = time.Hour
	// counterNoise, in core-seconds, is above the rounding between sources and below any real reset.
	counterNoise = 1e-6
)

// Sample is a valid point, with what is known of where it came from. Its CPUCores
// is the source's own rate, the gauge, and is reported only if it can be trusted.
type Sample struct {
	source.Point
	Source *source.Source
	// Asked and Received bound the request that brought the sample, on our clock.
	Asked, Received time.Time
	// Age is how long before Received the kubelet read the sample, as far as can be told.
	Age time.Duration
	// Untimed is set if the sample came with no time. Its Time is then that of its request.
	Untimed bool
	// Clock, if not nil, is that of an untimed sample's answer. It times a rate better than a request can.
	Clock *OwnClock
	// WasIdle is set if something else shows that a counter which stands still may well do so.
	WasIdle bool
	// FromFallback is set if the source is not the node's primary.
	FromFallback bool

	// StatusSince is when the container's status says that it started, if it runs, or else
	// that it ended. It is on the node's clock, and zero if the status gives no time.
	StatusSince time.Time
	// MayBeSandboxed is set if the container's pod has a runtime class.
	MayBeSandboxed bool
	// MayBeDead is set if the answer has another instance of the container that may be the live one.
	MayBeDead bool
	// ClockWasSetBack is set for as long as that makes a container look younger than it is.
	ClockWasSetBack bool
}

// Limits bound the figures that are accepted.
type Limits struct {
	// UsualCores and UsualBytes are the most CPU and memory that are accepted from a single sample.
	UsualCores, UsualBytes float64
	// MaxCores and MaxBytes are the most that a second sample can confirm. Nothing past them is a measurement.
	MaxCores, MaxBytes float64
	// BaselineLife is how long a baseline can serve as the start of a rate.
	BaselineLife time.Duration
	// YoungAge is the age under which a container's average since its start counts as its current rate.
	YoungAge time.Duration
}

func (l Limits) exceededBy(p *source.Point) bool {
	return p.Memory.Value > l.UsualBytes || p.CPUCores.Value > l.UsualCores
}

// Baseline is the last accepted sample of one container or node. The next rate
// is measured from it. The zero Baseline stands for no sample yet.
type Baseline struct {
	// These are the sample's, as in source.Point. Counter is its CPUSeconds, or 0 for a source that has none.
	Time, Start     time.Time
	Counter, Memory float64
	Swap            source.Number
	Source          *source.Source
	// Cores is the CPU rate over the Window that ends at the sample. That is 0 while there is no rate.
	Cores  float64
	Window time.Duration

	// Received is when the sample arrived, on our clock. Its request took latency, and it was age old by then.
	Received     time.Time
	latency, age time.Duration
	clock        *OwnClock
	// statusSince is the sample's StatusSince in Unix seconds, or 0.
	statusSince int64
	// origin is the verdict that made this sample the baseline.
	origin *verdict.Verdict
	// before is the last baseline of this counter, or its start, if there is a rate to be had from there.
	before count

	// droppedFrom is where the counter stood before it dropped without a restart, or 0. If the counter
	// returns to that value, the drop was a glitch, so the jump back must not be counted as CPU use.
	droppedFrom float64
	// disagreed is the last sample since this one that a fallback disagreed in, and discarded the last that contradicted it
	// in any other way. Either may be nil. Sources take turns, and neither may wipe out the evidence about the other.
	disagreed, discarded *discarded

	// droppedAt is when the counter dropped, in Unix seconds on our clock.
	droppedAt uint32
	// beforeIsWhole is set if the time of before is in whole seconds.
	beforeIsWhole bool
	// startMoved is whether the sample's start time differed from the one before it, with no restart in sight.
	startMoved bool
	// stoodStill is set once a later sample has shown the counter stuck. This sample may have been stuck already.
	stoodStill bool
	// untimed and hadTwin are the sample's Untimed and MayBeDead.
	untimed, hadTwin bool
	// These say whether the sample's gauge was past the node's usual cores, and whether it was 0 with no counter beside it.
	hadHighGauge, hadOnlyAZeroGauge bool
}

// discarded is a sample that was not accepted, but that a later one may bear out. It is immutable.
type discarded struct {
	verdict      *verdict.Verdict
	source       *source.Source
	time         time.Time
	counter      float64
	pastCapacity bool
	// lasting is set if the sample continued a counter that had been found to disagree.
	lasting bool
}

// discardedBefore returns the last discarded sample if it is older than s, or else nil.
// Two sources can return the same sample. That counts as one observation.
func (b *Baseline) discardedBefore(s *Sample) *discarded {
	if b.discarded == nil || s.Time.Sub(b.discarded.time) < time.Second {
		return nil
	}
	return b.discarded
}

// IsEmpty reports whether there has been no sample yet.
func (b *Baseline) IsEmpty() bool { return b.Source == nil }

// HasRate reports whether the baseline has a CPU rate.
func (b *Baseline) HasRate() bool { return b.Window > 0 }

// FirstSeen returns when the kubelet first read the sample for us, on our clock.
func (b *Baseline) FirstSeen() time.Time { return b.Received.Add(-b.age) }

// mostCores returns the highest rate that needs no second sample. That is
// higher once the baseline's own rate has shown that the machine has grown.
func (b *Baseline) mostCores(limits Limits) float64 {
	if b.Cores > limits.UsualCores {
		return limits.MaxCores
	}
	return limits.UsualCores
}

func (b *Baseline) count() count { return count{b.Time.UnixNano(), b.Counter} }

// SameInstant compares two times that sources may print at different precision.
func SameInstant(a, b time.Time) bool {
	return a.Sub(b).Abs() < time.Second
}

// IsDate rules out Go's and Unix's zero times, which kubelets send for none (kubernetes#109679), and years that overflow a Duration.
func IsDate(t time.Time) bool {
	const day, year2200 = 86_400, 7_258_118_400
	return t.Unix() > day && t.Unix() < year2200
}

// IsStartTime also rules out the years before 1990. Some kubelets give a container's age in place of its start.
func IsStartTime(t time.Time) bool {
	const year1990 = 631_152_000
	return t.Unix() > year1990 && IsDate(t)
}

func hasOnlyAZeroGauge(p *source.Point) bool {
	return !p.CPUSeconds.Reported && p.CPUCores.Reported && p.CPUCores.Value == 0
}
