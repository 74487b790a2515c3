package rate

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage/verdict"
)

// A source that stands in for the kubelet has no timestamps. So it must show that its time has moved, and by about as much as ours.

const (
	// IdleCores is the rate under which a counter may stand still for a round.
	IdleCores = 0.01
	// clockError is by what share of a window an answer's own clock may differ from ours.
	clockError = 0.05
	// The time that a node's cores do not account for may all have been work. It may be
	// this share of their work, or this share of all their time, since kernels count in ticks.
	workError, tickError = 0.08, 0.02
)

// OwnClock is the time that an answer with no timestamps shows all the same. It is immutable.
type OwnClock struct {
	Uptime time.Duration
	// Cores is set if the sample's counter is the sum of their work.
	Cores []source.Core
}

// classifyStandIn is Classify for a source that stands in, and a baseline that is not empty.
func classifyStandIn(b *Baseline, s *Sample, limits Limits) *verdict.Verdict {
	switch {
	case statusTimeChanged(b, s):
		return verdict.Restarted
	case SameInstant(s.Time, b.Time):
		return verdict.TooSoon
	}
	return cmp.Or(
		checkMovement(b, s),
		checkCapacity(b, s, limits),
		checkFirstMisstep(b, s, limits),
		checkUnbroken(b, s, limits),
		checkFreshStart(b, s, limits),
		checkCounter(b, s, limits),
		checkRate(b, s, limits),
	)
}

// checkMovement looks for an answer that is repeated, and for a counter that is. Only an idle one may stand still.
func checkMovement(b *Baseline, s *Sample) *verdict.Verdict {
	isAt := func(counter float64) bool { return math.Abs(s.CPUSeconds.Value-counter) <= counterNoise }
	earlier := b.discarded
	switch {
	case haveClocks(b, s) && s.Clock.Uptime == b.clock.Uptime:
		return verdict.AnswerRepeated
	case !sumsCores(s) && !s.WasIdle && (isAt(b.Counter) || earlier != nil && isAt(earlier.counter)):
		return verdict.StoodStill
	default:
		return nil
	}
}

// checkFirstMisstep takes one sample that is out of step for a glitch, as from a cache that alternates, and keeps the baseline.
func checkFirstMisstep(b *Baseline, s *Sample, limits Limits) *verdict.Verdict {
	earlier := b.discarded
	if expired(b, s, limits) || isInStep(b, s) || earlier != nil && earlier.verdict == verdict.OutOfStep {
		return nil
	}
	return verdict.OutOfStep
}

// checkUnbroken is for a container. One instance's counter never drops or leaps, so a counter that goes
// on from there is not that container's, or is in another unit. A single such sample may be a glitch.
func checkUnbroken(b *Baseline, s *Sample, limits Limits) *verdict.Verdict {
	staysBroken := continuesWhatDisagreed(b, s, limits) && b.disagreed.lasting
	if !sumsCores(s) && (staysBroken || counterDropped(b, s) || !isWithinReach(b, s, limits) && !showsGrownMachine(b, s, limits)) {
		return verdict.FallbackDisagrees
	}
	return nil
}

// checkFreshStart looks for reasons to give up the baseline.
func checkFreshStart(b *Baseline, s *Sample, limits Limits) *verdict.Verdict {
	cores, _ := counterRate(b, s)
	switch {
	case expired(b, s, limits):
		return verdict.BaselineExpired
	case !isInStep(b, s):
		return verdict.StillOutOfStep
	case b.stoodStill && cores >= IdleCores:
		return verdict.MovesAgain
	default:
		return nil
	}
}

// isInStep reports whether the answer's own clock has moved as ours has. For a sum over cores, that
// must hold for each of them, and they must be the same ones: a sum over a set that changes is not a counter.
func isInStep(b *Baseline, s *Sample) bool {
	if !haveClocks(b, s) {
		// With no clock in either, the requests alone time the rate. One that has come or gone leaves the other's age unchecked.
		return b.clock == nil && s.Clock == nil
	}
	window := windowSince(b, s).middle().Seconds()
	if !sumsCores(s) {
		return math.Abs((s.Clock.Uptime-b.clock.Uptime).Seconds()-window) <= clockError*window
	}
	if !slices.EqualFunc(b.clock.Cores, s.Clock.Cores, func(a, b source.Core) bool { return a.Name == b.Name }) {
		return false
	}
	var unaccounted float64
	for i, after := range s.Clock.Cores {
		before := b.clock.Cores[i]
		spent, waited := after.Busy-before.Busy+after.Idle-before.Idle, max(after.Waiting-before.Waiting, 0)
		unaccounted += max(spent-window, window-spent-waited, 0)
	}
	return unaccounted <= max(workError*(s.CPUSeconds.Value-b.Counter), tickError*window*float64(len(s.Clock.Cores)))
}

func haveClocks(b *Baseline, s *Sample) bool { return b.clock != nil && s.Clock != nil }

func sumsCores(s *Sample) bool { return s.Clock != nil && len(s.Clock.Cores) > 0 }
