package rate

import (
	"time"

	"github.com/holdfast-metrics/holdfast/internal/verdict"
)

// undecided is what a question returns when it finds nothing out of the ordinary.
const undecided verdict.Verdict = ""

// Classify says how a sample follows from the baseline. It asks five questions, and
// the first that has a verdict decides. Each takes for granted what those before it found.
func Classify(b *Baseline, s *Sample, limits Limits) verdict.Verdict {
	if v := isItNew(b, s); v != undecided {
		return v
	}
	if v := isItTheSameInstance(b, s, limits); v != undecided {
		return v
	}
	if v := didTimeGoForward(b, s); v != undecided {
		return v
	}
	if v := canTheCountersBeCompared(b, s, limits); v != undecided {
		return v
	}
	return isTheRateSound(b, s, limits)
}

// isItNew looks for a first sample, and for one that holdfast already has or has something newer than.
func isItNew(b *Baseline, s *Sample) verdict.Verdict {
	switch {
	case b.point.Time.IsZero():
		return verdict.First
	case SameInstant(s.Time, b.point.Time):
		return verdict.Repeated
	case s.Time.Before(b.point.Time) && s.Asked.Before(b.received):
		// The two requests overlapped, so the older time does not mean that a clock went back.
		return verdict.Overtaken
	default:
		return undecided
	}
}

// isItTheSameInstance compares start times, to notice that a container has restarted.
func isItTheSameInstance(b *Baseline, s *Sample, limits Limits) verdict.Verdict {
	order := compareStarts(b, s)
	switch {
	case order == 0:
		return undecided
	case statusShowsNewStart(b, s):
		// This holds even for an earlier start time, which means that the clock was set back.
		return verdict.Restarted
	case order < 0 && s.Time.After(b.point.Time) && !expired(b, s, limits):
		// Kubelets sometimes list a dead instance in place of the one that replaced it.
		return verdict.EarlierInstance
	case counterDropped(b, s):
		return verdict.Restarted
	default:
		// Neither the status nor the counter shows a restart, so the counter may be from a long life.
		return verdict.StartMoved
	}
}

// compareStarts is positive if the sample's container started after the baseline's,
// negative if it started before, and 0 if they are the same as far as can be told.
func compareStarts(b *Baseline, s *Sample) int {
	switch {
	case !IsDate(s.Start) || SameInstant(s.Start, b.point.Start):
		return 0
	case IsDate(b.point.Start) && b.source.StartTimes == s.Source.StartTimes:
		return s.Start.Compare(b.point.Start)
	case s.Start.After(b.point.Time):
		// The two start times cannot be compared, but this one is after the baseline was sampled.
		return 1
	default:
		return 0
	}
}

// statusShowsNewStart reports whether the time in the container's status
// is nearer to the sample's start time than to the baseline's.
func statusShowsNewStart(b *Baseline, s *Sample) bool {
	return !s.StatusSince.IsZero() && s.Start.Sub(s.StatusSince).Abs() < b.point.Start.Sub(s.StatusSince).Abs()
}

// didTimeGoForward tells a clock that was set back from one stray old sample.
func didTimeGoForward(b *Baseline, s *Sample) verdict.Verdict {
	// An old sample would have an old counter too.
	counterWentOn := b.counter() > 0 && s.CPUSeconds.Value >= b.counter()
	switch back := b.point.Time.Sub(s.Time); {
	case back < 0:
		return undecided
	case back > ClockStep && counterWentOn, contradictedBefore(b, s):
		return verdict.ClockStepped
	default:
		return verdict.OutOfOrder
	}
}

// canTheCountersBeCompared looks for reasons why the difference between the two
// counters, over the difference between the two times, would not be CPU use.
func canTheCountersBeCompared(b *Baseline, s *Sample, limits Limits) verdict.Verdict {
	// The baseline may have been sampled as soon as it was asked for, and the sample just before it arrived.
	longestElapsed := s.Received.Sub(b.received) + b.latency
	switch {
	case !s.CPUSeconds.Reported:
		return verdict.GaugeOnly
	case counterDropped(b, s) && b.origin != verdict.CounterJumped:
		return verdict.CounterReset
	case b.droppedFrom > 0 && s.CPUSeconds.Value >= b.droppedFrom-counterNoise:
		return verdict.CounterReturned
	case counterDropped(b, s):
		return verdict.JumpUndone
	case expired(b, s, limits):
		return verdict.BaselineExpired
	case s.Time.Sub(b.point.Time) > longestElapsed+ClockStep:
		return verdict.ClockStepped
	case b.counter() == 0:
		return verdict.GaugeOnly
	default:
		return undecided
	}
}

// isTheRateSound judges the rate between two samples that can be compared.
func isTheRateSound(b *Baseline, s *Sample, limits Limits) verdict.Verdict {
	cores, window := counterRate(b, s)
	switch {
	case b.origin == verdict.CounterJumped && s.CPUSeconds.Value-b.counter() <= counterNoise:
		// A counter that jumped and then stands still is more likely stuck on garbage than idle.
		return verdict.CounterStuck
	case window < b.shortestWindow(s):
		return verdict.TooSoon
	case cores <= limits.Cores:
		return verdict.Advanced
	case contradictedBefore(b, s):
		return verdict.CounterJumped
	default:
		return verdict.Implausible
	}
}

// counterRate returns the average CPU use between the baseline and a later sample.
func counterRate(b *Baseline, s *Sample) (cores float64, window time.Duration) {
	window = s.Time.Sub(b.point.Time)
	return max(s.CPUSeconds.Value-b.counter(), 0) / window.Seconds(), window
}

func counterDropped(b *Baseline, s *Sample) bool {
	return s.CPUSeconds.Value-b.counter() < -counterNoise
}

func expired(b *Baseline, s *Sample, limits Limits) bool {
	return s.Received.Sub(b.received) > limits.BaselineLife
}

// contradictedBefore reports whether a sample older than s has already contradicted the
// baseline. Two sources can return the same sample. That counts as one observation.
func contradictedBefore(b *Baseline, s *Sample) bool {
	return !b.contradictedAt.IsZero() && s.Time.Sub(b.contradictedAt) >= time.Second
}
