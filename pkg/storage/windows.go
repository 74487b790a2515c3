package storage

import (
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage/rate"
	"github.com/holdfast-metrics/holdfast/pkg/storage/verdict"
)

// On Windows, a node's gauge is right and its counter is not. For containers it is the other way round.

// gaugeIsTrusted reports whether a sample's gauge may stand in for a rate from its counter. A Windows
// container's covers the time since anyone last asked, and reads anything from 0 to many times capacity (kubernetes#134253).
func (m *merger) gaugeIsTrusted(s *rate.Sample) bool {
	return !m.node.Windows && gaugeCanStandIn(s, m.limits)
}

// hasWindowsNodeCounter reports whether the node's counter is one that may run slow (kubernetes#122382).
func (m *merger) hasWindowsNodeCounter() bool { return m.node.Windows && m.source.SlowWindowsCounter }

// followWindowsNode takes the node's CPU from the gauge. It uses the counter only if no gauge is to be had.
func (m *merger) followWindowsNode(baseline *rate.Baseline, s rate.Sample, current *Value) (rate.Baseline, verdict.Verdict) {
	if !m.source.HasGauges {
		if m.node.ResourcePath != "" || m.status.Of(source.Summary).Refused() {
			return m.followCounter(baseline, s, current)
		}
		// The summary is only failing for now, and a held value is better than a wrong one.
		return *baseline, verdict.NoNodeGauge
	}

	if v := validateWindowsNode(&s.Point, m.limits); v != verdict.Valid {
		return *baseline, v
	}
	v := rate.ClassifyWindowsNode(baseline, &s, m.node.Cores, m.rateLimits())
	return rate.Apply(*baseline, &s, v, m.rateLimits()), v
}

// validateWindowsNode demands a valid gauge. The counter matters only when it has to check a gauge of 0.
func validateWindowsNode(point *source.Point, l limits) verdict.Verdict {
	if !rate.IsDate(point.Time) {
		return verdict.NoTime
	}
	v := firstInvalid(validateFigure(point.CPUCores, l.maxCores), validateFigure(point.Memory, l.maxBytes))
	if v == verdict.Valid && point.CPUCores.Value == 0 {
		return validate(point, l)
	}
	return v
}

// nodeCPUIsUnreliable reports whether the node's CPU came from a Windows counter. That runs at a tenth
// of the true rate on most versions and at the full rate on others, so it can be marked but not corrected.
func (m *merger) nodeCPUIsUnreliable() bool {
	return m.hasWindowsNodeCounter() && !m.source.HasGauges
}
