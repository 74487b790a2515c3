package storage

import (
	"math"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

const (
	// minWindow is the shortest span that a rate is taken over.
	minWindow = 5 * time.Second
	// minCoarseWindow applies to whole-second times, whose rounding it keeps within 10%.
	minCoarseWindow = 10 * time.Second
	// gaugeWindow is the span that the kubelet's own rate nominally covers.
	gaugeWindow = 10 * time.Second
	// clockStep is how far the kubelet's clock must outrun ours to count as having been set.
	clockStep = time.Minute
	// counterNoise, in core-seconds, is above the rounding between endpoints and below any real reset.
	counterNoise = 1e-6
)

// series follows the CPU counter of one container or node across rounds and endpoints.
type series struct {
	// The baseline: the last sample that was believed. Its time is zero before the first.
	time, start time.Time // the kubelet's clock
	counter     float64   // core-seconds, or 0 from a source that has none
	// received is when the baseline arrived, on our clock, and latency how long its request took.
	received time.Time
	latency  time.Duration

	// usage is the value at the baseline. Only its name is set while window is 0.
	usage  Usage
	window time.Duration
	// doubted is the time of a sample that contradicted the baseline, or zero. One
	// is a glitch; a later one shows that it is the baseline that is wrong.
	doubted time.Time
	// fellFrom is where the counter stood before it fell with no restart in
	// sight, or 0. If it comes back there, the climb was not work.
	fellFrom float64

	// The small fields come last, to pack: there is a series for every container.

	source sample.Endpoint // of the baseline
	// served is whether this series or one before it has ever had a rate.
	served bool
	// jumped is whether the counter leapt to the baseline. Until it is seen to
	// count on from there, it may be a stuck garbage value and not an idle one.
	jumped bool
	// readZero is whether a Windows node's gauge was 0 at the baseline, beside a moving counter.
	readZero bool
}

// advance moves the series on by one point. It reports whether the point
// vouches for s.usage, be that a new rate or the one it had. statusSince is
// the time in the container's status, or zero.
func (s *series) advance(p *sample.Point, m *merger, statusSince time.Time) bool {
	if !m.limits.usable(p) {
		return false
	}
	if s.time.IsZero() {
		return s.begin(p, m, true)
	}

	moved := p.Time.Sub(s.time)
	expired := m.now.Sub(s.received) > m.policy.baselineLife()
	gained := p.CPUSeconds.Value - s.counter
	fell := gained < -counterNoise
	shift, statusAgrees := s.startShift(p, m), closer(statusSince, p.Start, s.start)
	switch {
	case sameInstant(p.Time, s.time):
		return s.repeat(p, m)
	case moved < 0 && m.asked.Before(s.received):
		return false // a slow answer was overtaken by a quicker one, and no clock went back
	case moved > 0 && !expired && shift < 0 && !statusAgrees:
		// The kubelet shows only the dead instance that this one replaced. The status
		// tells that from a restart that looks earlier because the clock went back.
		return false
	case shift != 0:
		s.fellFrom = 0
		return s.begin(p, m, fell || statusAgrees)
	case moved < 0:
		return s.clockWentBack(p) && s.begin(p, m, false)
	case fell && !s.jumped:
		s.fellFrom = max(s.fellFrom, s.counter)
		return s.begin(p, m, false)
	case s.fellFrom > 0 && p.CPUSeconds.Value >= s.fellFrom-counterNoise:
		s.fellFrom = 0
		return s.begin(p, m, false)
	case fell, expired, moved-m.now.Sub(s.received)-s.latency > clockStep, s.counter == 0, !p.CPUSeconds.Reported:
		return s.begin(p, m, false)
	case s.jumped && gained <= counterNoise:
		return false
	case moved < s.shortestWindow(m):
		m.outcome.Pending = m.outcome.Pending || s.window == 0
		return s.window > 0
	}

	if cores := max(gained, 0) / moved.Seconds(); cores <= m.limits.cores {
		s.rebase(p, m)
		return s.rate(p, m, cores, moved)
	}
	if !s.doubtedAgain(p) {
		return false
	}
	vouched := s.begin(p, m, false)
	s.jumped = true
	return vouched
}

// clockWentBack tells a clock that was set back from a stray old sample, given a
// point from before the baseline. An old sample would have an old counter.
func (s *series) clockWentBack(p *sample.Point) bool {
	return s.time.Sub(p.Time) > clockStep && s.counter > 0 && p.CPUSeconds.Value >= s.counter || s.doubtedAgain(p)
}

// doubtedAgain notes that p contradicts the baseline, and reports whether an earlier
// sample did too. The same sample through another endpoint is no second witness.
func (s *series) doubtedAgain(p *sample.Point) bool {
	again := !s.doubted.IsZero() && p.Time.Sub(s.doubted) >= time.Second
	s.doubted = p.Time
	return again
}

// begin starts over from p, and finds it a first rate if there is an honest
// one. The start time gives one only for a new instance: after a clock step an
// old container can look young.
func (s *series) begin(p *sample.Point, m *merger, newInstance bool) bool {
	s.rebase(p, m)
	if s.rateFromGauge(p, m) {
		return true
	}
	if age := p.Time.Sub(s.start); newInstance && s.counter > 0 && age >= s.shortestWindow(m) && age < 2*m.policy.Resolution {
		if cores := s.counter / age.Seconds(); cores <= m.limits.cores {
			return s.rate(p, m, cores, age)
		}
	}
	m.outcome.Pending = m.outcome.Pending || s.counter > 0
	return false
}

// repeat handles the baseline's own sample seen again, perhaps through an
// endpoint that adds a gauge, or the milliseconds that make the next rate exact.
func (s *series) repeat(p *sample.Point, m *merger) bool {
	if s.source == sample.Summary && m.endpoint == sample.Resource && math.Abs(p.CPUSeconds.Value-s.counter) <= counterNoise {
		s.time, s.source = p.Time, sample.Resource
	}
	return s.window > 0 || s.rateFromGauge(p, m)
}

// rebase makes p the baseline, as yet with no rate.
func (s *series) rebase(p *sample.Point, m *merger) {
	*s = series{
		time: p.Time, counter: p.CPUSeconds.Value, source: m.endpoint,
		received: m.now, latency: m.now.Sub(m.asked),
		usage: Usage{Name: s.usage.Name}, served: s.served, fellFrom: s.fellFrom,
	}
	if realTime(p.Start) {
		s.start = p.Start
	}
}

func (s *series) rate(p *sample.Point, m *merger, cores float64, window time.Duration) bool {
	s.usage, s.window, s.served = m.limits.usage(s.usage.Name, p, cores), window, true
	return true
}

// rateFromGauge takes the kubelet's own rate. A Windows container's covers the
// time since anyone last asked, and reads anything from 0 to many times capacity.
func (s *series) rateFromGauge(p *sample.Point, m *merger) bool {
	return !m.windows && within(p.CPUCores, m.limits.cores) && s.rate(p, m, p.CPUCores.Value, gaugeWindow)
}

// shortestWindow trades accuracy for speed only when there is no earlier value to hold meanwhile.
func (s *series) shortestWindow(m *merger) time.Duration {
	if s.served && (s.source == sample.Summary || m.endpoint == sample.Summary) {
		return minCoarseWindow
	}
	return minWindow
}

// startShift is positive if p is of a later instance than the baseline,
// negative if of an earlier one, and 0 if of the same, as far as can be told.
func (s *series) startShift(p *sample.Point, m *merger) int {
	switch {
	case !realTime(p.Start) || sameInstant(p.Start, s.start):
		return 0
	case !s.start.IsZero() && (s.source == sample.Cadvisor) == (m.endpoint == sample.Cadvisor):
		return p.Start.Compare(s.start)
	case p.Start.After(s.time):
		// cAdvisor dates a container by its cgroup and the runtime by its
		// creation, so between the two only a start past the baseline is news.
		return 1
	default:
		return 0
	}
}

// firstSeen is when the baseline was first to be had, on our clock. A slow
// answer may have been read at any time, and its own time tells when.
func (s *series) firstSeen() time.Time {
	return s.received.Add(-min(max(s.received.Sub(s.time), 0), s.latency))
}
