package rate

import (
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/storage/verdict"
)

// checkRestart notices that a container has restarted. A start time that has changed
// is not enough for that, because some kubelets' drift: the status or the counter must agree.
func checkRestart(b *Baseline, s *Sample, limits Limits) *verdict.Verdict {
	order := compareStarts(b, s)
	switch {
	case order != 0 && statusShowsNewStart(b, s):
		// This holds even for an earlier start time, which means that the clock was set back.
		return verdict.Restarted
	case looksLikeAnEarlierInstance(b, s) && !showsLife(b, s, verdict.EarlierInstance):
		return verdict.EarlierInstance
	case statusTimeChanged(b, s) && (order != 0 || !IsStartTime(s.Start)) && !counterDropped(b, s):
		// Only the status shows a restart. But a young counter can pass its predecessor's within a round.
		return verdict.StartMoved
	case order == 0:
		return nil
	case counterDropped(b, s):
		return verdict.Restarted
	case mayHaveStartedAfterBaseline(b, s) && couldHaveCounted(s, limits) && !b.startMoved:
		// The status may only be lagging. If the start time moves again, it is one that drifts.
		return verdict.StartMoved
	default:
		return nil
	}
}

// checkAlive asks a sample that may be a dead instance's for a sign of life. To continue the baseline
// is not enough the first time: when a container restarts, it is the dead instance that does so.
func checkAlive(b *Baseline, s *Sample, limits Limits) *verdict.Verdict {
	provenBefore := b.hadTwin && b.IsContinuedBy(s, limits)
	if s.MayBeDead && s.CPUCores.Value == 0 && !provenBefore && !showsLife(b, s, verdict.Ambiguous) {
		return verdict.Ambiguous
	}
	return nil
}

// compareStarts is positive if the sample's container started after the baseline's,
// negative if it started before, and 0 if they are the same as far as can be told.
func compareStarts(b *Baseline, s *Sample) int {
	switch {
	case b.IsEmpty() || !IsStartTime(s.Start) || SameInstant(s.Start, b.Start):
		return 0
	case IsStartTime(b.Start) && b.Source.StartTimes == s.Source.StartTimes:
		return s.Start.Compare(b.Start)
	case s.Start.After(b.Time):
		// The two start times cannot be compared, but this one is after the baseline was sampled.
		return 1
	default:
		return 0
	}
}

// StartMatchesStatus reports whether the sample is of the instance that the container's status describes.
func (s *Sample) StartMatchesStatus() bool {
	return !s.StatusSince.IsZero() && s.Start.Sub(s.StatusSince).Abs() <= StatusSlack
}

// statusShowsNewStart reports whether the container's status describes the sample's instance, and not the baseline's.
func statusShowsNewStart(b *Baseline, s *Sample) bool {
	return s.StartMatchesStatus() && s.Start.Sub(s.StatusSince).Abs() < b.Start.Sub(s.StatusSince).Abs()
}

// statusTimeChanged reports whether the container's status has got a new time since the baseline was taken, as after a restart.
func statusTimeChanged(b *Baseline, s *Sample) bool {
	return b.statusSince != 0 && !s.StatusSince.IsZero() && s.StatusSince.Unix() != b.statusSince
}

// looksLikeAnEarlierInstance reports whether the kubelet may be listing a dead instance in place of the
// one that replaced it. Such an instance started before the baseline's, or before the status's latest.
func looksLikeAnEarlierInstance(b *Baseline, s *Sample) bool {
	if order := compareStarts(b, s); order != 0 {
		sameCounter := s.CPUSeconds.Reported && !counterDropped(b, s) && !counterAdvanced(b, s)
		return order < 0 && !sameCounter
	}
	// A baseline that was newer than its status is already of the instance that the status now shows.
	statusWasLagging := b.Start.Sub(time.Unix(b.statusSince, 0)) > StatusSlack
	return statusTimeChanged(b, s) && !statusWasLagging && IsStartTime(s.Start) && !s.StartMatchesStatus() && !counterDropped(b, s)
}

// showsLife reports whether an instance has used CPU since its last sample was discarded with that verdict.
func showsLife(b *Baseline, s *Sample, discardedAs *verdict.Verdict) bool {
	earlier := b.discardedBefore(s)
	return earlier != nil && earlier.verdict == discardedAs &&
		(s.CPUSeconds.Value > earlier.counter+counterNoise || !s.CPUSeconds.Reported && s.CPUCores.Value > 0)
}

// couldHaveCounted reports whether an instance that started when the sample says could have counted this far.
func couldHaveCounted(s *Sample, limits Limits) bool {
	age := s.Time.Sub(s.Start) + time.Second // both times may be rounded
	return s.CPUSeconds.Value <= limits.UsualCores*age.Seconds()
}

func mayHaveStartedAfterBaseline(b *Baseline, s *Sample) bool {
	return b.Time.Sub(s.Start) <= StatusSlack
}

// startIsConfirmed reports whether something else shows that the container started when the sample says.
// With no status time and no baseline there is nothing to check against, and the kubelet's word stands.
func startIsConfirmed(b *Baseline, s *Sample) bool {
	if b.IsEmpty() {
		return s.StatusSince.IsZero() || s.StartMatchesStatus()
	}
	return s.StartMatchesStatus() || mayHaveStartedAfterBaseline(b, s)
}
