package rate

import (
	"math"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/storage/verdict"
)

// Apply returns the baseline that follows b, given a sample and the verdict on it.
func Apply(b Baseline, s *Sample, v *verdict.Verdict, limits Limits) Baseline {
	switch v.Effect {
	case verdict.Remember:
		return b.withDiscarded(s, v, limits)
	case verdict.Confirm:
		if v == verdict.Repeated {
			return b.refinedBy(s)
		}
		if s.Source.StandsIn {
			return b.withDiscarded(s, v, limits) // an exporter's counter may get stuck at this figure
		}
		return b
	case verdict.Advance:
		return b.movedTo(s, v).withRate(counterRate(&b, s))
	case verdict.Begin:
		b.droppedFrom = 0
		next := b.movedTo(s, v)
		if startIsConfirmed(&b, s) {
			next = next.withRateSinceStart(s, limits)
		}
		return next.withGauge(s) // a gauge is more recent than an average since the start, so it wins
	case verdict.Resume:
		b.droppedFrom = 0
		return b.movedTo(s, v).withGauge(s)
	case verdict.Drop:
		b.droppedFrom, b.droppedAt = max(b.droppedFrom, b.counter()), uint32(s.Received.Unix())
		if s.CPUCores.Value == 0 {
			return b.movedTo(s, v) // the counter may be a new instance's, whose first gauge is a placeholder
		}
		return b.movedTo(s, v).withGauge(s)
	case verdict.StartOver:
		return b.movedTo(s, v).withGauge(s)
	case verdict.DoubtGauge:
		return b.movedTo(s, v)
	default:
		return b
	}
}

// Confirms reports whether the sample that got this verdict shows the baseline's rate to be current.
func (b *Baseline) Confirms(v *verdict.Verdict) bool { return b.HasRate() && v.Accepts() }

// AwaitsSecondSample reports whether a sample taken a few seconds after the one that got
// this verdict would give the rate that is lacking. The baseline is the one that Apply returned.
func (b *Baseline) AwaitsSecondSample(v *verdict.Verdict) bool {
	isNew := v.Accepts() && v != verdict.Repeated
	return v == verdict.PastCapacity || isNew && !v.Lasts && !b.HasRate() && b.counter() != 0
}

// NeedsOnlyTime reports whether the sample that got this verdict was sound, and only too early to give a rate.
func (b *Baseline) NeedsOnlyTime(v *verdict.Verdict) bool {
	return v.Effect == verdict.Confirm || b.AwaitsSecondSample(v)
}

// movedTo returns s as a baseline with no rate. It keeps what b knows of the counter's past.
func (b Baseline) movedTo(s *Sample, origin *verdict.Verdict) Baseline {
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
func (b Baseline) withDiscarded(s *Sample, v *verdict.Verdict, limits Limits) Baseline {
	next := &discarded{verdict: v, source: s.Source, time: s.Time, counter: s.CPUSeconds.Value, pastCapacity: limits.exceededBy(&s.Point)}
	if v == verdict.FallbackDisagrees {
		next.lasting = continuesWhatDisagreed(&b, s, limits)
		b.disagreed = next
	} else if b.discarded == nil || !SameInstant(s.Time, b.discarded.time) {
		b.discarded = next
	}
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
