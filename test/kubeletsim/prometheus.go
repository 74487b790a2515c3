package kubeletsim

import (
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
)

// series is a node, a pod or a container, as a Prometheus endpoint labels it.
type series struct {
	labels []*dto.LabelPair
	sample Sample
}

// column is the figure of a Sample that a family prints.
type column struct {
	figure  Figure
	value   func(*Sample) float64
	untimed bool
}

func counterColumn() column {
	return column{figure: Counter, value: func(s *Sample) float64 { return s.CPUSeconds }}
}
func memoryColumn() column {
	return column{figure: Memory, value: func(s *Sample) float64 { return s.Memory }}
}
func swapColumn() column {
	return column{figure: Swap, value: func(s *Sample) float64 { return s.Swap }}
}
func zeroColumn(figure Figure) column {
	return column{figure: figure, value: func(*Sample) float64 { return 0 }}
}

// startColumn overflows on Go's zero time, just as the kubelet's arithmetic does.
func startColumn(precision time.Duration) column {
	return column{figure: StartLine, untimed: true, value: func(s *Sample) float64 {
		return float64(s.Start.Truncate(precision).UnixNano()) / float64(time.Second)
	}}
}

// family is one metric family, yet to be encoded. It is a counter if its name ends in _total.
type family struct {
	name, help string
	series     []series
	column     column
}

// constant returns a family of one series with no time.
func constant(name, help string, value float64, labels ...string) family {
	return family{name, help, []series{{labels: labelPairs(labels...)}}, column{untimed: true, value: func(*Sample) float64 { return value }}}
}

func labelPairs(namesAndValues ...string) []*dto.LabelPair {
	pairs := make([]*dto.LabelPair, len(namesAndValues)/2)
	for i := range pairs {
		pairs[i] = &dto.LabelPair{Name: &namesAndValues[2*i], Value: &namesAndValues[2*i+1]}
	}
	return pairs
}

func (k *Kubelet) encodeMetrics(encoder expfmt.Encoder, endpoint Endpoint, stats *Stats) error {
	var families []family
	if endpoint == Cadvisor {
		families = k.cadvisorFamilies(stats)
	} else {
		families = resourceFamilies(stats)
	}
	var rows []row
	var metrics []*dto.Metric
	for _, f := range families {
		if len(rows) < len(f.series) {
			rows = make([]row, len(f.series))
		}
		if metrics = f.appendMetrics(metrics[:0], rows); len(metrics) == 0 {
			continue
		}
		if err := encoder.Encode(&dto.MetricFamily{Name: &f.name, Help: &f.help, Type: f.kind().Enum(), Metric: metrics}); err != nil {
			return err
		}
	}
	return nil
}

// row is the storage behind one dto.Metric. Families reuse it, which saves four allocations a line.
type row struct {
	metric  dto.Metric
	counter dto.Counter
	gauge   dto.Gauge
	value   float64
	millis  int64
}

func (f *family) kind() dto.MetricType {
	if strings.HasSuffix(f.name, "_total") {
		return dto.MetricType_COUNTER
	}
	return dto.MetricType_GAUGE
}

func (f *family) appendMetrics(metrics []*dto.Metric, rows []row) []*dto.Metric {
	kind := f.kind()
	for i := range f.series {
		s, r := &f.series[i], &rows[i]
		if !s.sample.has(f.column.figure) {
			continue
		}
		*r = row{value: f.column.value(&s.sample), millis: s.sample.Time.UnixMilli()}
		r.metric.Label = s.labels
		if !f.column.untimed && s.sample.has(Timestamp) {
			r.metric.TimestampMs = &r.millis
		}
		if kind == dto.MetricType_COUNTER {
			r.counter.Value, r.metric.Counter = &r.value, &r.counter
		} else {
			r.gauge.Value, r.metric.Gauge = &r.value, &r.gauge
		}
		metrics = append(metrics, &r.metric)
	}
	return metrics
}
