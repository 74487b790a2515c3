package storage

import (
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// nodeEntry is the node's own part of a snapshot.
type nodeEntry struct {
	value  Value // zero until there is a good one
	series series
}

// mergeNode brings the node's entry up to date with the answer.
func (m *merger) mergeNode(entry *nodeEntry, point sample.Point, status *sample.Status, node *sample.Node) {
	// Endpoints disagree on when a node started, and the boot ID already covers reboots.
	point.Start = entry.series.start

	var confirmed, unreliable bool
	switch {
	case point.Memory.Value == 0:
	case !m.windows:
		confirmed = entry.series.advance(&point, m, time.Time{})
	case m.endpoint == sample.Summary:
		confirmed = entry.series.advanceWindowsNode(&point, m, node.Cores)
	case node.ResourcePath != "" || status.Endpoints[sample.Summary].Refused():
		// The counter runs at a tenth of the truth on most versions and at the
		// full rate on others, so it can be marked but not corrected.
		confirmed, unreliable = entry.series.advance(&point, m, time.Time{}), true
	}

	if confirmed {
		entry.value = m.confirm(entry.value.orNil(), &entry.series)
		entry.value.CPUUnreliable = unreliable
		return
	}
	m.outcome.Incomplete = true
	if held := entry.value.orNil(); held != nil {
		entry.value = m.hold(held)
	}
}

// advanceWindowsNode is advance for a Windows node's summary, where only the
// gauge is right. The counter serves to catch a gauge that wrongly reads 0.
func (s *series) advanceWindowsNode(p *sample.Point, m *merger, cores float64) bool {
	if !realTime(p.Time) || !within(p.Memory, m.limits.bytes) || !within(p.CPUCores, m.limits.cores) {
		return false
	}
	zero := p.CPUCores.Value == 0 && p.CPUSeconds.Reported
	switch {
	case zero && !m.limits.usable(p):
		return false
	case !sameInstant(p.Time, s.time):
		if p.Time.Before(s.time) && !s.clockWentBack(p) {
			return false
		}
	case s.source == sample.Summary && s.window > 0:
		return true
	case zero:
		return false
	}

	previous := *s
	s.rebase(p, m)
	if zero && s.counter != previous.counter {
		// The gauge counts whole percents, so a node under 1% does read 0, round
		// after round. Even a counter that runs at a tenth can disprove that.
		counterCores := (s.counter - previous.counter) / p.Time.Sub(previous.time).Seconds()
		s.readZero = true
		if idle := previous.readZero && counterCores < max(cores, 1)/1000; !idle {
			m.outcome.Pending = m.outcome.Pending || !previous.readZero
			return false
		}
	}
	return s.rate(p, m, p.CPUCores.Value, gaugeWindow)
}
