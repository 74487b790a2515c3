package rate

import "time"

// mostError is the share by which doubt about the length of its window may put a rate off.
const mostError = 0.05

// span is a length of time that is known only to lie between two bounds.
type span struct{ least, most time.Duration }

func (s span) middle() time.Duration { return s.least + (s.most-s.least)/2 }

// isSharp reports whether a rate over the middle of the span is right, wherever the truth lies.
func (s span) isSharp() bool { return (s.most-s.least).Seconds()/2 <= mostError*s.middle().Seconds() }

// count is where a counter stood, in core-seconds, at a time on the node's clock. The zero count is none.
type count struct {
	unixNano int64
	seconds  float64
}

// until returns the time from a count to a sample by their timestamps. One in whole seconds may be up to a second early.
func (c count) until(s *Sample, wholeSeconds bool) span {
	elapsed := s.Time.Sub(time.Unix(0, c.unixNano))
	window := span{elapsed, elapsed}
	if wholeSeconds {
		window.least -= time.Second
	}
	if s.Source.WholeSeconds {
		window.most += time.Second
	}
	return window
}

// elapsedOnOurClock bounds the time between two samples. Each may have been read at any moment of its request.
func elapsedOnOurClock(b *Baseline, s *Sample) span {
	return span{s.Asked.Sub(b.Received), s.Received.Sub(b.Received) + b.latency}
}

// windowSince returns the time between the baseline and a sample, as narrowly as it is known.
func windowSince(b *Baseline, s *Sample) span {
	if !s.Untimed {
		return b.count().until(s, b.Source.WholeSeconds)
	}
	ours := elapsedOnOurClock(b, s)
	if haveClocks(b, s) {
		own := min(max(s.Clock.Uptime-b.clock.Uptime, ours.least), ours.most)
		return span{own, own}
	}
	return ours
}

// counterRate returns the average CPU use up to a sample: since the baseline or, if that window is in doubt, since the count before it.
func counterRate(b *Baseline, s *Sample) (cores float64, window span) {
	last, grown := windowSince(b, s), max(s.CPUSeconds.Value-b.Counter, 0)
	if last.isSharp() || b.before == (count{}) {
		return grown / last.middle().Seconds(), last
	}
	window = b.before.until(s, b.beforeIsWhole)
	cores = max(s.CPUSeconds.Value-b.before.seconds, 0) / window.middle().Seconds()
	// The longer window would show a change of load a round late. So where the last one
	// proves a change, the rate follows it as far as it can without ever overshooting by mostError.
	switch {
	case cores*last.most.Seconds() < grown:
		cores = (1 + mostError) * grown / last.most.Seconds()
	case cores*last.least.Seconds() > grown:
		cores = (1 - mostError) * grown / last.least.Seconds()
	}
	return cores, window
}
