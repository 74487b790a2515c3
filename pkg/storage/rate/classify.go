package rate

import (
	"cmp"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/storage/verdict"
)

// Classify says how a sample follows from the baseline. It runs a list of checks, and the
// first verdict counts. A check that finds nothing returns nil, so each can take that for granted of those above it.
func Classify(b *Baseline, s *Sample, limits Limits) *verdict.Verdict {
	if b.IsEmpty() {
		return cmp.Or(
			checkSandbox(s),
			checkAlive(b, s, limits),
			checkCapacity(b, s, limits),
			checkZeroGauge(b, s),
			verdict.First,
		)
	}
	if s.Source.StandsIn {
		return classifyStandIn(b, s, limits)
	}
	return cmp.Or(
		checkRepeat(b, s),
		checkAlive(b, s, limits),
		checkFallback(b, s, limits),
		checkCapacity(b, s, limits),
		checkWhoseClock(b, s, limits),
		checkZeroGauge(b, s),
		checkRestart(b, s, limits),
		checkOrder(b, s),
		checkCounter(b, s, limits),
		checkRate(b, s, limits),
	)
}

// checkRepeat looks for a sample that holdfast already has, or has something newer than.
func checkRepeat(b *Baseline, s *Sample) *verdict.Verdict {
	switch {
	case SameInstant(s.Time, b.Time) && (!isFiner(b, s) || !counterAdvanced(b, s)):
		return verdict.Repeated
	case s.Asked.Before(b.Received) && (s.Time.Before(b.Time) || counterDropped(b, s)):
		// The two requests overlapped, so neither a clock nor a counter need have gone back.
		return verdict.Overtaken
	default:
		return nil
	}
}

// isFiner reports whether a first rate would be known sooner from this sample, for its milliseconds, than from the baseline.
func isFiner(b *Baseline, s *Sample) bool {
	return !b.HasRate() && b.Source.WholeSeconds && !s.Source.WholeSeconds && s.Time.Sub(b.Time) < MinWindow
}

// checkCapacity asks for a second sample before it accepts memory or a gauge that is
// far past the node's capacity. A machine can grow while its Node keeps the old capacity.
func checkCapacity(b *Baseline, s *Sample, limits Limits) *verdict.Verdict {
	if !limits.exceededBy(&s.Point) || b.Memory > limits.UsualBytes || b.hadHighGauge {
		return nil
	}
	if earlier := b.discardedBefore(s); earlier != nil && earlier.pastCapacity {
		return nil
	}
	return verdict.PastCapacity
}

// checkWhoseClock keeps a rate from being taken between the node's time and a request's. A source that
// has given times and now gives none is failing, so its samples are discarded while the baseline lasts.
func checkWhoseClock(b *Baseline, s *Sample, limits Limits) *verdict.Verdict {
	switch {
	case s.Untimed == b.untimed:
		return nil
	case s.Untimed && !expired(b, s, limits):
		return verdict.NoTime
	default:
		return verdict.ClockStepped
	}
}

// checkZeroGauge is for a source with no counter. Its gauge of 0 may be
// a placeholder, and only a second sample can show that it is idleness.
func checkZeroGauge(b *Baseline, s *Sample) *verdict.Verdict {
	if hasOnlyAZeroGauge(&s.Point) && !b.hadOnlyAZeroGauge {
		return verdict.ZeroGauge
	}
	return nil
}

// checkOrder tells a clock that was set back from one stray old sample.
func checkOrder(b *Baseline, s *Sample) *verdict.Verdict {
	if s.Time.After(b.Time) {
		return nil
	}
	// An old sample would have an old counter too.
	counterWentOn := b.Counter > 0 && s.CPUSeconds.Value >= b.Counter
	farBack := b.Time.Sub(s.Time) > ClockStep
	// One such sample is a glitch. A second one shows that it is the baseline that is wrong.
	earlier := b.discardedBefore(s)
	if farBack && counterWentOn || earlier != nil && earlier.verdict == verdict.OutOfOrder {
		return verdict.ClockStepped
	}
	return verdict.OutOfOrder
}

// checkCounter looks for reasons why the difference between the two
// counters, over the difference between the two times, would not be CPU use.
func checkCounter(b *Baseline, s *Sample, limits Limits) *verdict.Verdict {
	// The node's clock must have run as ours has.
	elapsed, ours := s.Time.Sub(b.Time), elapsedOnOurClock(b, s)
	switch {
	case !s.CPUSeconds.Reported:
		return verdict.GaugeOnly
	case counterDropped(b, s) && b.origin != verdict.CounterJumped:
		return verdict.CounterReset
	case b.droppedFrom > 0 && s.CPUSeconds.Value >= b.droppedFrom-counterNoise:
		return verdict.CounterReturned
	case counterDropped(b, s):
		return verdict.JumpUndone // the baseline itself was a jump, so this drop is not a reset
	case expired(b, s, limits):
		return verdict.BaselineExpired
	case elapsed > ours.most+ClockStep, elapsed < ours.least-ClockStep:
		return verdict.ClockStepped
	case b.Counter == 0:
		return verdict.GaugeOnly
	default:
		return nil
	}
}

// checkRate judges the rate between two samples that can be compared.
func checkRate(b *Baseline, s *Sample, limits Limits) *verdict.Verdict {
	cores, window := counterRate(b, s)
	shortest := MinWindow
	if haveClocks(b, s) {
		shortest -= 100 * time.Millisecond // an uptime is rounded, and a retry must not just miss
	}
	switch {
	case b.origin == verdict.CounterJumped && !counterAdvanced(b, s):
		// A counter that jumped and then stands still is more likely stuck on garbage than idle.
		return verdict.CounterStuck
	case isFiner(b, s):
		return b.origin // it takes the baseline's place
	case windowSince(b, s).middle() < shortest, !window.isSharp() && !s.Source.WholeSeconds:
		return verdict.TooSoon
	case !window.isSharp() && !s.CPUCores.Reported:
		return verdict.TooCoarse
	case cores <= b.mostCores(limits):
		return verdict.Advanced
	}

	// The rate is more than the node is said to have. A second such sample tells which is wrong.
	earlier := b.discardedBefore(s)
	if earlier == nil || earlier.verdict != verdict.Implausible {
		return verdict.Implausible
	}
	if keepsUpHighRate(b, s, earlier, limits) {
		return verdict.Advanced // the machine has grown
	}
	return verdict.CounterJumped
}

// keepsUpHighRate reports whether the counter has run past the node's capacity since a discarded sample too, and not absurdly so.
func keepsUpHighRate(b *Baseline, s *Sample, earlier *discarded, limits Limits) bool {
	cores, _ := counterRate(b, s)
	coresSince := (s.CPUSeconds.Value - earlier.counter) / s.Time.Sub(earlier.time).Seconds()
	return coresSince > limits.UsualCores && max(cores, coresSince) <= limits.MaxCores
}

func counterDropped(b *Baseline, s *Sample) bool {
	return s.CPUSeconds.Reported && s.CPUSeconds.Value < b.Counter-counterNoise
}

func counterAdvanced(b *Baseline, s *Sample) bool {
	return s.CPUSeconds.Value > b.Counter+counterNoise
}

func expired(b *Baseline, s *Sample, limits Limits) bool {
	return s.Received.Sub(b.Received) > limits.BaselineLife
}
