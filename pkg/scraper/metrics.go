package scraper

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// metrics counts requests to kubelets. None has a node label: at 5,000 nodes
// one histogram would be 70,000 series.
type metrics struct {
	scrapes   *prometheus.CounterVec
	durations *prometheus.HistogramVec

	// These keep metrics-server's names, for the dashboards that use them.
	requests        *prometheus.CounterVec
	requestDuration prometheus.Histogram
	lastRequest     prometheus.Gauge
}

func newMetrics(registry prometheus.Registerer) *metrics {
	with := promauto.With(registry)
	return &metrics{
		scrapes: with.NewCounterVec(prometheus.CounterOpts{
			Name: "holdfast_scrapes_total",
			Help: "Requests to kubelets and exporters that have ended, by endpoint and result: Success or a stale reason.",
		}, []string{"endpoint", "result"}),
		durations: with.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "holdfast_scrape_duration_seconds",
			Help:    "How long requests to kubelets and exporters took, by endpoint.",
			Buckets: []float64{.01, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 120, 180},
		}, []string{"endpoint"}),
		requests: with.NewCounterVec(prometheus.CounterOpts{
			Name: "metrics_server_kubelet_request_total",
			Help: "Requests for stats to kubelets that have ended, by whether they gave a reading.",
		}, []string{"success"}),
		requestDuration: with.NewHistogram(prometheus.HistogramOpts{
			Name: "metrics_server_kubelet_request_duration_seconds",
			Help: "How long requests for stats to kubelets took, over all nodes.",
		}),
		lastRequest: with.NewGauge(prometheus.GaugeOpts{
			Name: "metrics_server_kubelet_last_request_time_seconds",
			Help: "When a request for stats to any kubelet last ended, in seconds since the epoch.",
		}),
	}
}

func (m *metrics) observe(id source.ID, status *source.EndpointStatus) {
	result, seconds := "Success", status.Ended.Sub(status.Asked).Seconds()
	if status.Failure != nil {
		result = string(status.Failure.Cause.Reason())
	}
	m.scrapes.WithLabelValues(id.String(), result).Inc()
	m.durations.WithLabelValues(id.String()).Observe(seconds)
	if !source.Of(id).NeedsRuntime {
		return // a ping or a fallback that is answered would keep metrics-server's alerts quiet during a wedge
	}
	m.requests.WithLabelValues(strconv.FormatBool(status.Failure == nil)).Inc()
	m.requestDuration.Observe(seconds)
	m.lastRequest.Set(float64(status.Ended.Unix()))
}
