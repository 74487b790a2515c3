package storage

import (
	"cmp"
	"math"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage/rate"
	"github.com/holdfast-metrics/holdfast/pkg/storage/verdict"
)

const (
	// headroom is how many times a node's capacity one sample may show.
	// Short windows and whole-second times overshoot, but never by this much.
	headroom = 2
	// maxGrowth is how many times its capacity two samples may show. A machine can grow while its Node does not (kubernetes#67500).
	maxGrowth = 16
	// These stand in for a capacity that the node does not state.
	anyCores = 4096
	anyBytes = 1 << 50
	// maxCounter, in core-seconds, is 285 years. A kubelet that converts a negative
	// number or NaN to unsigned nanoseconds reports a little more than this.
	maxCounter = 9e9
)

// limitsOf returns the largest figures that a node can produce.
func limitsOf(node *cluster.Node) rate.Limits {
	times := func(factor, capacity, unknown float64) float64 {
		return min(cmp.Or(factor*max(capacity, 0), unknown), unknown)
	}
	return rate.Limits{
		UsualCores: times(headroom, node.Cores, anyCores), UsualBytes: times(headroom, node.MemoryBytes, anyBytes),
		MaxCores: times(maxGrowth, node.Cores, anyCores), MaxBytes: times(maxGrowth, node.MemoryBytes, anyBytes),
	}
}

// exceeds reports whether a usage is more than the node's stated capacity can explain.
func (u Usage) exceeds(l rate.Limits) bool {
	return float64(u.NanoCores)/1e9 > l.UsualCores || float64(u.MemoryBytes) > l.UsualBytes
}

// validate returns nil if a point is a measurement: it needs a time, memory, and a CPU counter or gauge.
// A counter of 0 is what kubelets send when they have no stats. Beside a counter above 0, a working set of 0 is valid.
func validate(p *source.Point, l rate.Limits) *verdict.Verdict {
	switch {
	case !rate.IsDate(p.Time):
		return verdict.NoTime
	case !p.CPUSeconds.Reported:
		return validateWithGaugeOnly(p, l)
	case p.CPUSeconds.Value == 0 && p.CPUCores.Value == 0:
		return verdict.Placeholder
	case p.CPUSeconds.Value == 0:
		return verdict.ZeroCounter
	default:
		return cmp.Or(validateFigure(p.CPUSeconds, maxCounter), validateFigure(p.Memory, l.MaxBytes))
	}
}

// validateWithGaugeOnly is for a point with no counter. There, only memory
// above 0 shows that a gauge of 0 is idleness and not a placeholder.
func validateWithGaugeOnly(p *source.Point, l rate.Limits) *verdict.Verdict {
	v := cmp.Or(validateFigure(p.CPUCores, l.MaxCores), validateFigure(p.Memory, l.MaxBytes))
	switch {
	case v == nil && p.Memory.Value > 0:
		return nil
	case p.CPUCores.Value == 0:
		return verdict.Placeholder
	default:
		return cmp.Or(v, verdict.FigureMissing)
	}
}

// gaugeCanStandIn reports whether a valid sample's gauge may serve as its first rate.
func gaugeCanStandIn(p *rate.Sample, l rate.Limits) bool {
	// idleCores is next to nothing: the least that kubectl top shows.
	const idleCores = 0.001
	switch {
	case !p.CPUSeconds.Reported:
		return true // it is all that there is, and the classify step asks for a second sample where one is needed
	case validateFigure(p.CPUCores, l.UsualCores) != nil, isYoungerThanItsGauge(p):
		return false
	case p.CPUCores.Value > 0:
		return true
	default:
		// A kubelet reports 0 until it has sampled a container twice. So the counter must show idleness too.
		// Some runtimes keep a container's first start time through restarts, so the status has a say in its age.
		age := min(p.Time.Sub(p.Start), p.Time.Sub(p.StatusSince))
		return rate.IsStartTime(p.Start) && p.CPUSeconds.Value < idleCores*age.Seconds()
	}
}

// isYoungerThanItsGauge reports whether a container has run for less than the window that a gauge is served with.
// Its gauge then covers some instant of its start, and can be a tenth of its rate.
func isYoungerThanItsGauge(p *rate.Sample) bool {
	isRecent := func(start time.Time) bool { return p.Time.Sub(start).Abs() < rate.GaugeWindow }
	return isRecent(p.Start) && (p.StatusSince.IsZero() || isRecent(p.StatusSince))
}

// validateFigure checks that a figure is present, and between 0 and limit.
func validateFigure(n source.Number, limit float64) *verdict.Verdict {
	switch {
	case !n.Reported:
		return verdict.FigureMissing
	case math.IsNaN(n.Value):
		return verdict.NotANumber
	case n.Value < 0 || n.Value > limit:
		return verdict.OutOfRange
	default:
		return nil
	}
}
