package kubeletsim

import "time"

// meter integrates the load of a node or a container, and samples it as the
// kubelet's housekeeping does. It has no timer: catchUp takes the samples that
// fell due, and must precede every read and every change of load or clock.
type meter struct {
	load Load
	// cpuSeconds is the true counter at changed, when load was last set.
	cpuSeconds float64
	changed    time.Time

	// period is the time between samples, or 0 when every read is live.
	period time.Duration
	// sampled and due are when last was taken and when the next will be.
	sampled, due time.Time
	// last is on the kubelet's clock, unlike the times above. Its Time is zero before the first sample.
	last Sample
}

func newMeter(load Load, started time.Time, period, clockOffset time.Duration) meter {
	return meter{
		load:    load,
		changed: started,
		period:  period,
		sampled: started,
		due:     started.Add(period / 20),
		last:    Sample{Start: started.Add(clockOffset)},
	}
}

func (m *meter) counterAt(t time.Time) float64 {
	return m.cpuSeconds + m.load.Cores*t.Sub(m.changed).Seconds()
}

func (m *meter) catchUp(now time.Time, clockOffset time.Duration) {
	if m.period == 0 {
		m.sample(now, clockOffset)
		return
	}
	if now.Before(m.due) {
		return
	}
	latest := m.due.Add(now.Sub(m.due).Truncate(m.period))
	if latest.After(m.due) {
		// Of the skipped samples only the last matters: the gauge is the rate since then.
		m.sample(latest.Add(-m.period), clockOffset)
	}
	m.sample(latest, clockOffset)
	m.due = latest.Add(m.period)
}

func (m *meter) sample(t time.Time, clockOffset time.Duration) {
	counter := m.counterAt(t)
	// While cAdvisor has only one sample of a cgroup, the gauge is a placeholder of 0.
	placeholder := m.period > 0 && m.last.Time.IsZero()
	if window := t.Sub(m.sampled); window > 0 && !placeholder {
		m.last.CPUCores = (counter - m.last.CPUSeconds) / window.Seconds()
	}
	m.last.Time, m.last.CPUSeconds = t.Add(clockOffset), counter
	m.last.Memory, m.last.Swap = m.load.Memory, m.load.Swap
	m.sampled = t
}

func (m *meter) setLoad(load Load, now time.Time, clockOffset time.Duration) {
	m.catchUp(now, clockOffset)
	m.load, m.cpuSeconds, m.changed = load, m.counterAt(now), now
}
