package storage

import (
	"math"

	"github.com/holdfast-metrics/holdfast/internal/rate"
	"github.com/holdfast-metrics/holdfast/internal/verdict"
	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

const (
	// headroom is how many times a node's capacity a figure may be.
	// Short windows and whole-second times overshoot, but never by this much.
	headroom = 2
	// These stand in for a capacity that the node does not state.
	anyCores = 4096
	anyBytes = 1 << 50
	// maxCounter, in core-seconds, is 285 years. A kubelet that converts a negative
	// number or NaN to unsigned nanoseconds reports a little more than this.
	maxCounter = 9e9
)

// limits are the largest figures that a node can produce.
type limits struct {
	cores, bytes float64
}

func limitsOf(node *sample.Node) limits {
	l := limits{cores: anyCores, bytes: anyBytes}
	if node.Cores > 0 {
		l.cores = min(l.cores, headroom*node.Cores)
	}
	if node.MemoryBytes > 0 {
		l.bytes = min(l.bytes, headroom*node.MemoryBytes)
	}
	return l
}

// validate says whether a point is a measurement: it needs a time, memory, and a CPU counter or gauge.
func validate(p *sample.Point, l limits) verdict.Verdict {
	switch {
	case !rate.IsDate(p.Time):
		return verdict.NoTime
	case p.CPUSeconds.Reported:
		return validateWithCounter(p, l)
	default:
		return validateWithGaugeOnly(p, l)
	}
}

// validateWithCounter refuses a counter of 0, which is what kubelets send when they have no stats.
// Beside a counter above 0, a working set of 0 is valid.
func validateWithCounter(p *sample.Point, l limits) verdict.Verdict {
	switch {
	case p.CPUSeconds.Value == 0 && p.CPUCores.Value == 0:
		return verdict.Placeholder
	case p.CPUSeconds.Value == 0:
		return verdict.ZeroCounter
	default:
		return firstInvalid(validateFigure(p.CPUSeconds, maxCounter), validateFigure(p.Memory, l.bytes))
	}
}

// validateWithGaugeOnly is for a point with no counter. There, only memory
// above 0 shows that a gauge of 0 is idleness and not a placeholder.
func validateWithGaugeOnly(p *sample.Point, l limits) verdict.Verdict {
	v := firstInvalid(validateFigure(p.CPUCores, l.cores), validateFigure(p.Memory, l.bytes))
	switch {
	case v == verdict.Valid && p.Memory.Value > 0:
		return verdict.Valid
	case p.CPUCores.Value == 0:
		return verdict.Placeholder
	default:
		return firstInvalid(v, verdict.FigureMissing)
	}
}

// validateFigure checks that a figure is present, and between 0 and limit.
func validateFigure(n sample.Number, limit float64) verdict.Verdict {
	switch {
	case !n.Reported:
		return verdict.FigureMissing
	case math.IsNaN(n.Value):
		return verdict.NotANumber
	case n.Value < 0 || n.Value > limit:
		return verdict.OutOfRange
	default:
		return verdict.Valid
	}
}

func firstInvalid(a, b verdict.Verdict) verdict.Verdict {
	if a != verdict.Valid {
		return a
	}
	return b
}
