package rate

import "github.com/holdfast-metrics/holdfast/pkg/storage/verdict"

// Two sources can show different things under one container's name. For a pod
// in a sandbox, cAdvisor may show the sandbox's helper process and not the container.

// checkSandbox is for a sample that has no baseline to agree with.
func checkSandbox(s *Sample) *verdict.Verdict {
	if s.MayBeSandboxed && s.Source.ReadsCgroups {
		return verdict.Sandboxed
	}
	return nil
}

// checkFallback lets a fallback take over a baseline only if its counter continues from there.
func checkFallback(b *Baseline, s *Sample, limits Limits) *verdict.Verdict {
	switch {
	case !s.FromFallback || s.Source == b.Source:
		return nil
	case statusTimeChanged(b, s):
		return checkSandbox(s) // the baseline is of an instance that has ended
	case continuesWhatDisagreed(b, s, limits):
		// Given enough time, any higher counter would look as if it continued the baseline.
		return verdict.FallbackDisagrees
	case !s.CPUSeconds.Reported || b.Counter == 0:
		return checkSandbox(s) // there is no counter to compare
	case counterDropped(b, s) && s.Time.Before(b.Time):
		return nil // an older sample rightly has a lower counter
	case counterDropped(b, s) || !isWithinReach(b, s, limits) && !showsGrownMachine(b, s, limits):
		return verdict.FallbackDisagrees
	default:
		return nil
	}
}

// continuesWhatDisagreed reports whether the sample is more of a counter that has been found to disagree.
// If it is not, the earlier sample was a glitch, and the source gets another chance.
func continuesWhatDisagreed(b *Baseline, s *Sample, limits Limits) bool {
	earlier := b.disagreed
	if earlier == nil || earlier.source != s.Source {
		return false
	}
	growth, elapsed := s.CPUSeconds.Value-earlier.counter, max(s.Time.Sub(earlier.time).Abs(), MinWindow)
	return growth >= -counterNoise && growth <= limits.UsualCores*elapsed.Seconds()
}

// showsGrownMachine reports whether a fallback's counter, though out of reach, leads back to the baseline at the rate that it keeps up.
func showsGrownMachine(b *Baseline, s *Sample, limits Limits) bool {
	earlier := b.disagreed
	if earlier == nil || earlier.source != s.Source || s.Time.Sub(earlier.time) < MinWindow || !keepsUpHighRate(b, s, earlier, limits) {
		return false
	}
	const rounding = 1.1 // of whole-second times
	cores, _ := counterRate(b, s)
	return cores <= rounding*(s.CPUSeconds.Value-earlier.counter)/s.Time.Sub(earlier.time).Seconds()
}

// isWithinReach reports whether the node could have run the baseline's counter up to the sample's.
// It goes by our clock too, in case the node's has been set back.
func isWithinReach(b *Baseline, s *Sample, limits Limits) bool {
	elapsed := max(s.Time.Sub(b.Time), s.Received.Sub(b.Received), MinWindow)
	return s.CPUSeconds.Value-b.Counter <= b.mostCores(limits)*elapsed.Seconds()
}

// IsContinuedBy reports whether the sample is clearly of the instance that the baseline is of. It
// tells a live instance from a dead one, so a counter that stands still while time moves will not do.
func (b *Baseline) IsContinuedBy(s *Sample, limits Limits) bool {
	if b.IsEmpty() || statusTimeChanged(b, s) || counterDropped(b, s) || expired(b, s, limits) {
		return false
	}
	return isWithinReach(b, s, limits) && (counterAdvanced(b, s) || SameInstant(s.Time, b.Time))
}
