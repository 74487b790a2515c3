package rate

import (
	"math"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage/verdict"
)

// Apply returns the baseline that follows b, given a sample and the verdict on it.
func Apply(b Baseline, s *Sample, v *verdict.Verdict, limits Limits) Baseline {
	switch v.Effect {
	case verdict.Discard:
		return b
	case verdict.Remember, verdict.Recheck, verdict.Disagree, verdict.Retract, verdict.Confirm:
		return b.remembering(s, v, limits)
	case verdict.Refine:
		return b.refinedBy(s)
	case verdict.Begin, verdict.Resume:
		b.droppedFrom = 0
	case verdict.Drop:
		b.droppedFrom, b.droppedAt = max(b.droppedFrom, b.Counter), uint32(s.Received.Unix())
	}

	next := b.movedTo(s, v, limits)
	switch {
	case v.Effect == verdict.Advance:
		if !s.Untimed {
			next.before, next.beforeIsWhole = b.count(), b.Source.WholeSeconds
		}
		if cores, window := counterRate(&b, s); window.isSharp() {
			return next.withRate(cores, window)
		}
	case v.Effect == verdict.Begin && startIsConfirmed(&b, s):
		next = next.countingFromStart(s, limits) // a gauge is more recent than this average, so it wins
	case v.Effect == verdict.DoubtGauge, v.Effect == verdict.Drop && s.CPUCores.Value == 0:
		return next // after a drop, the counter may be a new instance's, whose first gauge is a placeholder
	}
	return next.withGauge(s)
}

// Confirms reports whether the sample that got this verdict shows the baseline's rate to be current.
func (b *Baseline) Confirms(v *verdict.Verdict) bool { return b.HasRate() && v.Accepts() }

// AwaitsSecondSample reports whether a sample taken a few seconds after the one that got
// this verdict would give the rate that is lacking. The baseline is the one that Apply returned.
func (b *Baseline) AwaitsSecondSample(v *verdict.Verdict) bool {
	return v.Effect == verdict.Recheck || v.Accepts() && !v.Lasts && !b.HasRate() && b.Counter != 0
}

// NeedsOnlyTime reports whether the sample that got this verdict was sound, and only too early to give a rate.
func (b *Baseline) NeedsOnlyTime(v *verdict.Verdict) bool {
	return v.Effect == verdict.Confirm || v.Effect == verdict.Refine || b.AwaitsSecondSample(v)
}

// movedTo returns s as a baseline with no rate. It keeps what b knows of the counter's past.
func (b Baseline) movedTo(s *Sample, origin *verdict.Verdict, limits Limits) Baseline {
	next := Baseline{
		Time: s.Time, Start: s.Start, Counter: s.CPUSeconds.Value, Memory: s.Memory.Value, Swap: s.Swap, Source: s.Source, origin: origin,
		Received: s.Received, latency: s.Received.Sub(s.Asked), age: s.Age, clock: s.Clock, untimed: s.Untimed, hadTwin: s.MayBeDead,
		startMoved:   origin != verdict.Restarted && compareStarts(&b, s) != 0,
		hadHighGauge: s.CPUCores.Value > limits.UsualCores, hadOnlyAZeroGauge: hasOnlyAZeroGauge(&s.Point),
	}
	if s.Received.Sub(time.Unix(int64(b.droppedAt), 0)) < longestGlitch {
		next.droppedFrom, next.droppedAt = b.droppedFrom, b.droppedAt
	}
	if !IsStartTime(s.Start) {
		next.Start = time.Time{}
	}
	if !s.StatusSince.IsZero() {
		next.statusSince = s.StatusSince.Unix()
	}
	return next
}

// remembering keeps a sample that does not become the baseline, unless it is the one that is remembered already.
func (b Baseline) remembering(s *Sample, v *verdict.Verdict, limits Limits) Baseline {
	next := &discarded{verdict: v, source: s.Source, time: s.Time, counter: s.CPUSeconds.Value, pastCapacity: limits.exceededBy(&s.Point)}
	b.stoodStill = b.stoodStill || v == verdict.StoodStill
	if v.Effect == verdict.Disagree {
		next.lasting = continuesWhatDisagreed(&b, s, limits)
		b.disagreed = next
	} else if b.discarded == nil || !SameInstant(s.Time, b.discarded.time) {
		b.discarded = next
	}
	return b
}

func (b Baseline) withRate(cores float64, window span) Baseline {
	b.Cores, b.Window = cores, window.middle()
	return b
}

// withGauge takes the source's own rate, if the sample has one.
func (b Baseline) withGauge(s *Sample) Baseline {
	if !s.CPUCores.Reported {
		return b
	}
	return b.withRate(s.CPUCores.Value, span{GaugeWindow, GaugeWindow})
}

// countingFromStart takes a young container's start for a count of 0. It is only for an instance that
// is known to be new: after a clock step, or with a wrong start time, an old container can look young.
func (b Baseline) countingFromStart(s *Sample, limits Limits) Baseline {
	if age := s.Time.Sub(b.Start); b.Counter == 0 || s.ClockWasSetBack || age < 0 || age >= limits.YoungAge || !couldHaveCounted(s, limits) {
		return b
	}
	b.before, b.beforeIsWhole = count{unixNano: s.Start.UnixNano()}, s.Source.WholeSeconds || s.Source.StartTimes == source.FromCgroup
	if age := b.before.until(s, b.beforeIsWhole); age.middle() >= MinWindow && age.isSharp() {
		return b.withRate(b.Counter/age.middle().Seconds(), age)
	}
	return b
}

// refinedBy takes what another source adds to the baseline's own sample: the
// milliseconds that make the next rate exact, or a gauge where there is no rate yet.
func (b Baseline) refinedBy(s *Sample) Baseline {
	sameCounter := math.Abs(s.CPUSeconds.Value-b.Counter) <= counterNoise
	if sameCounter && b.Source.WholeSeconds && !s.Source.WholeSeconds && b.Source.StartTimes == s.Source.StartTimes {
		b.Time, b.Source = s.Time, s.Source
	}
	if b.HasRate() || !s.CPUCores.Reported || b.origin == verdict.ZeroGauge || hasOnlyAZeroGauge(&s.Point) {
		return b
	}
	b.Memory, b.Swap = s.Memory.Value, s.Swap
	return b.withGauge(s)
}
