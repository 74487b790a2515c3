package faults

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-metrics/holdfast/test/exportersim"
	sim "github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

// excuse is why nobody who had read the same answers could have known that a figure was wrong. docs/limits.md and docs/exporters.md have them.
// It is worked out from the faults and the answers alone, and only from those in the figure's own span.
type excuse string

const (
	none             excuse = ""
	frozenWhenMet    excuse = "frozen when first read"
	clockIsOff       excuse = "clock is off"
	laggingCache     excuse = "lagging cache"
	slowAndMistimed  excuse = "slow and mistimed"
	unaccountedTime  excuse = "unaccounted time"
	cancellingFaults excuse = "faults that cancel"
	plausibleCounter excuse = "plausible counter"
	plausibleMemory  excuse = "plausible memory"
)

const (
	// undetectedLag is how far a cache can lag before the exporter's uptime shows it.
	undetectedLag = 50 * time.Second
	// latestAnswer is the longest Lag in any scene.
	latestAnswer = 122 * time.Second
	// mostCores is twice the node's capacity, which one sample may show.
	mostCores = 8
	// idleCores is the use under which a counter may stand still.
	idleCores = 0.01
)

// excuseForAge covers the first minute of a frozen sample. Read for the first time, it looks like a new one from a clock that is behind.
func (t *truth) excuseForAge(value *served) excuse {
	wasFrozen := slices.ContainsFunc(t.kubelet.between(value.firstSeen.Add(-latestAnswer), value.firstSeen), func(f sim.Faults) bool { return f.Frozen })
	if wasFrozen && time.Since(value.firstSeen) <= time.Minute {
		return frozenWhenMet
	}
	return none
}

// excuseForOrder is for a kubelet whose clock is off, or that is frozen. Beside an exporter's, its sample can be dated only by its answer.
func (t *truth) excuseForOrder(last, value *served, olderBy time.Duration) excuse {
	isOff := slices.ContainsFunc(t.clock.between(value.seen.Add(-olderBy-oldestFresh), value.seen), func(ahead time.Duration) bool { return ahead != 0 })
	switch {
	case last.Exporter() == "" || value.Exporter() != "":
		return none
	case isOff && olderBy <= longestSampling:
		return clockIsOff
	default:
		return t.excuseForAge(value)
	}
}

func (f figure) excuseForCPU() excuse {
	if f.value.Exporter() == "" {
		return none
	}
	var slow, drifts, addsTime, cached, lacksTime bool
	for _, faults := range f.exporter.between(f.from, f.to) {
		drifts, addsTime = drifts || faults.IdleDrift != 0, addsTime || faults.DoubleSteal > 0
	}
	var firstSpoiled map[string]exportersim.Kind
	for _, a := range f.answersSince(f.from) {
		slow, cached = slow || a.Sent.After(a.Asked), cached || a.Made.Before(a.Asked)
		if spoils(a, "mode=") == "" {
			continue
		}
		if !lacksTime {
			lacksTime, firstSpoiled = true, a.Spoiled
		}
		addsTime = addsTime || !maps.Equal(a.Spoiled, firstSpoiled) // what one end of a window lacks, the other gains
	}
	switch isNode := f.Name == ""; {
	case f.beforeCache().isCPUWithin(tolerance, 0):
		return laggingCache
	case slow && (drifts || addsTime || cached || lacksTime):
		return slowAndMistimed
	case isNode && (drifts || lacksTime || cached) && f.beforeCache().isCPUWithin(0.08, 0.1): // a lag that changes looks like a drift
		return unaccountedTime
	case lacksTime && cached, // the time that a cache catches up on is what the clock lacks, so the answers are just those of a higher load
		isNode && (lacksTime && (drifts || addsTime) || cached && addsTime):
		return cancellingFaults
	case !isNode && slices.ContainsFunc(f.answersSince(f.from), f.hasPlausibleCounter):
		return plausibleCounter
	default:
		return none
	}
}

func (f figure) excuseForMemory() excuse {
	if f.value.Exporter() == "" {
		return none
	}
	isPlausible := func(a exportersim.Answer) bool {
		if f.Name != "" {
			return isAnyOf(spoils(a, "working_set"), exportersim.Frozen, exportersim.Stuck, exportersim.Scaled)
		}
		// Only buffers may well be 0.
		return isAnyOf(spoils(a, "node_memory"), exportersim.Frozen, exportersim.Stuck, exportersim.Scaled, exportersim.Added) || spoils(a, "Buffers") == exportersim.Zeroed
	}
	switch {
	case f.beforeCache().isMemoryRight():
		return laggingCache
	case slices.ContainsFunc(f.answersSince(f.value.Timestamp), isPlausible):
		return plausibleMemory
	default:
		return none
	}
}

// answersSince returns the exporter's answers that were asked for between then and the end of the figure's span.
func (f figure) answersSince(from time.Time) (answers []exportersim.Answer) {
	for _, a := range f.answers {
		if !a.Sent.Before(from) && !a.Sent.After(f.to) {
			answers = append(answers, a)
		}
	}
	return answers
}

// beforeCache returns the figure with its span reaching back to when its answers were made, as far as that can go unnoticed.
func (f figure) beforeCache() figure {
	for _, a := range f.answersSince(f.from) {
		if a.Made.Before(f.from) && a.Asked.Sub(a.Made) <= undetectedLag {
			f.from = a.Made
		}
	}
	return f
}

// hasPlausibleCounter reports whether the answer has a spoiled counter for the container, and no other answer has exposed it so far.
// That takes one in which it has the same figure, which is too high for an idle container, or an earlier sound one that it cannot follow from.
// An answer that lists the counter twice, with two figures, has none. Nor has one to the query for the node, in which only 0.25 lists it.
func (f figure) hasPlausibleCounter(a exportersim.Answer) bool {
	i := slices.IndexFunc(a.Truth.Containers, func(c sim.RunningContainer) bool { return c.Name == f.Name })
	if i < 0 {
		return false
	}
	id := a.Truth.Containers[i].ID
	series, counter := a.Counter(id)
	if !isAnyOf(a.Spoiled[series], exportersim.Frozen, exportersim.Stuck, exportersim.Scaled) {
		return false
	}
	looksIdle := counter < idleCores*a.Truth.Containers[i].Age.Seconds()
	return !f.isPlain(a) || !slices.ContainsFunc(f.answers, func(other exportersim.Answer) bool {
		listed, its := other.Counter(id)
		apart := a.Sent.Sub(other.Sent)
		if listed == "" || other.Query != a.Query || other.Spoiled[series] == exportersim.Added || apart.Abs() < time.Second || !f.isPlain(other) || f.restartedBetween(other.Sent, a.Sent) {
			return false
		}
		return its == counter && !looksIdle || apart > 0 && other.Spoiled[series] == "" && (counter < its || counter > its+mostCores*max(apart.Seconds(), 5))
	})
}

// isPlain reports whether nothing but its containers' CPU counters gave a reason to set the answer aside.
func (t *truth) isPlain(a exportersim.Answer) bool {
	isOdd := func(f exportersim.Faults) bool { return f.HungContainers || f.IdleDrift != 0 || len(f.Failing) > 0 }
	for series := range a.Spoiled {
		if !strings.HasPrefix(series, "windows_container_cpu") {
			return false
		}
	}
	return a.Made.Equal(a.Asked) && a.Sent.Equal(a.Asked) &&
		!slices.ContainsFunc(t.exporter.between(a.Asked, a.Sent), isOdd) && !slices.Contains(t.statusLags.between(a.Asked, a.Sent), true)
}

// restartedBetween reports whether two answers may have gone to different processes. They can be in either order.
func (t *truth) restartedBetween(a, b time.Time) bool {
	return slices.ContainsFunc(t.restarts, func(at time.Time) bool { return at.Compare(a)*at.Compare(b) <= 0 })
}

// spoils returns what has happened to the answer's series whose name has that part, or "". A scene has one fault.
func spoils(a exportersim.Answer, part string) exportersim.Kind {
	for series, kind := range a.Spoiled {
		if strings.Contains(series, part) {
			return kind
		}
	}
	return ""
}

func isAnyOf(kind exportersim.Kind, kinds ...exportersim.Kind) bool {
	return slices.Contains(kinds, kind)
}
