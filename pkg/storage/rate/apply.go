package rate

import (
	"math"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/storage/verdict"
)

// Apply returns the baseline that follows b, given a sample and the verdict on it.
func Apply(b Baseline, s *Sample, v verdict.Verdict, limits Limits) Baseline {
	switch v {
	case verdict.Advanced:
		return b.movedTo(s, v).withRate(counterRate(&b, s))
	case verdict.Repeated:
		return b.refinedBy(s)

	case verdict.First, verdict.Restarted:
		b.droppedFrom = 0
		next := b.movedTo(s, v)
		if startIsConfirmed(&b, s) {
			next = next.withRateSinceStart(s, limits)
		}
		return next.withGauge(s) // a gauge is more recent than an average since the start, so it wins
	case verdict.StartMoved, verdict.CounterReturned:
		b.droppedFrom = 0
		return b.movedTo(s, v).withGauge(s)
	case verdict.CounterReset:
		b.droppedFrom, b.droppedAt = max(b.droppedFrom, b.counter()), uint32(s.Received.Unix())
		if s.CPUCores.Value == 0 {
			return b.movedTo(s, v) // the counter may be a new instance's, whose first gauge is a placeholder
		}
		return b.movedTo(s, v).withGauge(s)
	case verdict.CounterJumped, verdict.JumpUndone, verdict.ClockStepped, verdict.BaselineExpired, verdict.GaugeOnly, verdict.Idle:
		return b.movedTo(s, v).withGauge(s)
	case verdict.ZeroGauge, verdict.ZeroGaugeDisproved, verdict.MovesAgain, verdict.StillOutOfStep:
		return b.movedTo(s, v)

	case verdict.OutOfOrder, verdict.Implausible, verdict.EarlierInstance, verdict.Ambiguous, verdict.PastCapacity, verdict.FallbackDisagrees,
		verdict.StoodStill, verdict.OutOfStep:
		return b.withDiscarded(s, v, limits)
	case verdict.TooSoon:
		if s.Source.StandsIn {
			return b.withDiscarded(s, v, limits) // its counter may get stuck at this figure
		}
		return b
	default:
		return b
	}
}

// Accepted reports whether the sample that got this verdict became the baseline, or
// agreed with it. Any other was discarded. The baseline is the one that Apply returned.
func (b *Baseline) Accepted(v verdict.Verdict) bool {
	return v == b.origin || v == verdict.Repeated || v == verdict.TooSoon
}

// Confirms reports whether the sample that got this verdict shows the baseline's rate to be current.
func (b *Baseline) Confirms(v verdict.Verdict) bool { return b.HasRate() && b.Accepted(v) }

// AwaitsSecondSample reports whether a sample taken a few seconds after the one that got
// this verdict would give the rate that is lacking. The baseline is the one that Apply returned.
func (b *Baseline) AwaitsSecondSample(v verdict.Verdict) bool {
	if v == verdict.PastCapacity {
		return true
	}
	if b.HasRate() || b.counter() == 0 || v == verdict.ZeroGaugeDisproved || v == verdict.StillOutOfStep {
		return false
	}
	becameBaseline := v == b.origin
	return becameBaseline || v == verdict.TooSoon
}

// NeedsOnlyTime reports whether the sample that got this verdict was sound, and only too early to give a rate.
func (b *Baseline) NeedsOnlyTime(v verdict.Verdict) bool {
	return v == verdict.Repeated || v == verdict.TooSoon || b.AwaitsSecondSample(v)
}

// movedTo returns s as a baseline with no rate. It keeps what b knows of the counter's past.
func (b Baseline) movedTo(s *Sample, origin verdict.Verdict) Baseline {
	next := Baseline{
		point: s.Point, source: s.Source, origin: origin,
		received: s.Received, latency: s.Received.Sub(s.Asked), age: s.Age, clock: s.Clock, untimed: s.Untimed, hadTwin: s.MayBeDead,
		startMoved:  origin != verdict.Restarted && compareStarts(&b, s) != 0,
		everHadRate: b.everHadRate,
	}
	if s.Received.Sub(time.Unix(int64(b.droppedAt), 0)) < longestGlitch {
		next.droppedFrom, next.droppedAt = b.droppedFrom, b.droppedAt
	}
	if !IsStartTime(s.Start) {
		next.point.Start = time.Time{}
	}
	if !s.StatusSince.IsZero() {
		next.statusSince = s.StatusSince.Unix()
	}
	return next
}

// withDiscarded remembers a sample that contradicts the baseline, unless it is the one that is remembered already.
func (b Baseline) withDiscarded(s *Sample, v verdict.Verdict, limits Limits) Baseline {
	disagrees := v == verdict.FallbackDisagrees
	if last := b.lastOfKind(false); !disagrees && last != nil && SameInstant(s.Time, last.time) {
		return b
	}
	next := &discarded{
		verdict: v, source: s.Source, time: s.Time, counter: s.CPUSeconds.Value, pastCapacity: limits.exceededBy(&s.Point),
		lasting: disagrees && continuesWhatDisagreed(&b, s, limits),
	}
	if other := b.lastOfKind(!disagrees); other != nil {
		next.other = new(*other)
		next.other.other = nil
	}
	b.lastDiscarded = next
	return b
}

func (b Baseline) withRate(cores float64, window time.Duration) Baseline {
	b.cores, b.window, b.everHadRate = cores, window, true
	return b
}

// withGauge takes the source's own rate, if the sample has one.
func (b Baseline) withGauge(s *Sample) Baseline {
	if !s.CPUCores.Reported {
		return b
	}
	return b.withRate(s.CPUCores.Value, GaugeWindow)
}

// withRateSinceStart takes a young container's average since it started. It is only for an instance
// that is known to be new: after a clock step, or with a wrong start time, an old container can look young.
func (b Baseline) withRateSinceStart(s *Sample, limits Limits) Baseline {
	age := s.Time.Sub(b.point.Start)
	if b.counter() == 0 || s.ClockWasSetBack || age < b.shortestWindow(s) || age >= limits.YoungAge {
		return b
	}
	if cores := b.counter() / age.Seconds(); cores <= limits.UsualCores {
		return b.withRate(cores, age)
	}
	return b
}

// refinedBy takes what another source adds to the baseline's own sample: the
// milliseconds that make the next rate exact, or a gauge where there is no rate yet.
func (b Baseline) refinedBy(s *Sample) Baseline {
	sameCounter := math.Abs(s.CPUSeconds.Value-b.counter()) <= counterNoise
	if sameCounter && b.source.WholeSeconds && !s.Source.WholeSeconds && b.source.StartTimes == s.Source.StartTimes {
		b.point.Time, b.source = s.Time, s.Source
	}
	if b.HasRate() || !s.CPUCores.Reported || b.origin == verdict.ZeroGauge || hasOnlyAZeroGauge(&s.Point) {
		return b
	}
	b.point.Memory, b.point.Swap = s.Memory, s.Swap
	return b.withGauge(s)
}
