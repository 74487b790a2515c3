package storage

import (
	"cmp"

	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage/rate"
	"github.com/holdfast-metrics/holdfast/pkg/storage/verdict"
)

// On Windows, a node's gauge is right and its counter is not. For containers it is the other way round.

// hasWindowsNodeCounter reports whether the node's counter is one that may run slow (kubernetes#122382).
func (m *merger) hasWindowsNodeCounter() bool { return m.node.Windows && m.source.SlowWindowsCounter }

// followWindowsNode takes the node's CPU from the gauge. It uses the counter only if no gauge is to be had.
func (m *merger) followWindowsNode(baseline *rate.Baseline, s rate.Sample, current *Value) (rate.Baseline, *verdict.Verdict) {
	if !m.source.HasGauges {
		if m.node.ResourcePath != "" || m.status.Of(source.Summary).IsBackedOff() {
			return m.followCounter(baseline, s, current)
		}
		// The summary is only failing for now, and a held value is better than a wrong one.
		return *baseline, verdict.NoNodeGauge
	}

	if v := validateWindowsNode(&s.Point, m.limits); v != nil {
		return *baseline, v
	}
	v := rate.ClassifyWindowsNode(baseline, &s, m.node.Cores, m.limits)
	return rate.Apply(*baseline, &s, v, m.limits), v
}

// validateWindowsNode demands a valid gauge. The counter matters only when it has to check a gauge of 0.
func validateWindowsNode(point *source.Point, l rate.Limits) *verdict.Verdict {
	if !rate.IsDate(point.Time) {
		return verdict.NoTime
	}
	v := cmp.Or(validateFigure(point.CPUCores, l.MaxCores), validateFigure(point.Memory, l.MaxBytes))
	if v == nil && point.CPUCores.Value == 0 {
		return validate(point, l)
	}
	return v
}
