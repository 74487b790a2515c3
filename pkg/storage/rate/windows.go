package rate

import (
	"cmp"

	"github.com/holdfast-metrics/holdfast/pkg/storage/verdict"
)

// ClassifyWindowsNode is Classify for the sample of a Windows node that has a gauge.
//
// Most Windows kubelets run the node's counter at a tenth of the true rate, so the
// rate always comes from the gauge. The counter only serves to check a gauge of 0.
// cores is the node's capacity, or 0 if it states none.
func ClassifyWindowsNode(b *Baseline, s *Sample, cores float64, limits Limits) *verdict.Verdict {
	readsZero := s.CPUCores.Value == 0

	if v := checkCapacity(b, s, limits); v != nil {
		return v
	}
	if SameInstant(s.Time, b.Time) {
		switch {
		case b.Source.HasGauges && b.HasRate():
			return verdict.Repeated
		case readsZero:
			return verdict.Placeholder
		default:
			return verdict.GaugeOnly // the gauge replaces a rate that came from the counter
		}
	}
	if v := cmp.Or(checkRepeat(b, s), checkOrder(b, s)); v == verdict.Overtaken || v == verdict.OutOfOrder {
		return v
	}
	if readsZero && s.CPUSeconds.Reported && s.CPUSeconds.Value != b.Counter {
		return checkIdleNode(b, s, cores)
	}
	return cmp.Or(checkZeroGauge(b, s), verdict.GaugeOnly)
}

// checkIdleNode judges a gauge of 0 beside a moving counter. The gauge counts whole
// percents, so a node under 1% does read 0. But a busy node sometimes reads 0 too.
func checkIdleNode(b *Baseline, s *Sample, cores float64) *verdict.Verdict {
	readZeroBefore := b.origin == verdict.ZeroGauge || b.origin == verdict.ZeroGaugeDisproved || b.origin == verdict.Idle
	counterCores := (s.CPUSeconds.Value - b.Counter) / s.Time.Sub(b.Time).Seconds()
	// This is 1% of the node, as a counter that runs at a tenth would show it.
	idleCores := max(cores, 1) / 1000
	switch {
	case !readZeroBefore:
		return verdict.ZeroGauge
	case counterCores < idleCores:
		return verdict.Idle
	default:
		return verdict.ZeroGaugeDisproved
	}
}
