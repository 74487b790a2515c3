// Package self notices trouble with holdfast itself, so that no node is blamed for it.
package self

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// Cluster tells since when its watch of kube-apiserver has been down, or zero.
type Cluster interface {
	LostSince(now time.Time) time.Time
}

// Scraper tells whether most kubelets answer slowly.
type Scraper interface {
	Congested(now time.Time) bool
}

// Monitor tells the store when holdfast has not been running, when it is overloaded, and when its view of the cluster is out of date.
type Monitor struct {
	store    *storage.Store
	cluster  Cluster
	scraper  Scraper
	cpu      cpuWatch
	pauses   prometheus.Counter
	viewLost prometheus.Gauge
}

// New returns a monitor that does nothing until it is Run.
func New(store *storage.Store, cluster Cluster, scraper Scraper, registry prometheus.Registerer) *Monitor {
	return &Monitor{
		store: store, cluster: cluster, scraper: scraper,
		pauses: promauto.With(registry).NewCounter(prometheus.CounterOpts{
			Name: "holdfast_pauses_total",
			Help: "Times that holdfast itself did not run for several seconds, as in a VM freeze.",
		}),
		viewLost: promauto.With(registry).NewGauge(prometheus.GaugeOpts{
			Name: "holdfast_cluster_view_lost_since_timestamp_seconds",
			Help: "Since when the watch of nodes or pods has been down, in seconds since the epoch. It is 0 while both work.",
		}),
	}
}

// Run looks every second until ctx ends. It never waits for anything but time.
func (m *Monitor) Run(ctx context.Context) {
	logger := klog.FromContext(ctx)
	wait.UntilWithContext(ctx, func(context.Context) {
		now := time.Now()
		paused := m.store.Heartbeat(now)
		if paused > 0 {
			m.pauses.Inc()
			logger.Error(nil, "holdfast was paused, so values are stale through no fault of the nodes", "for", paused.Round(time.Second),
				"fix", "If it recurs, remove holdfast's CPU limit, and check its own node.")
		}

		m.cpu.observe(logger, schedulerWaits(), now)
		m.store.NoteOverload(m.cpu.isShort(now) || m.scraper.Congested(now))

		since := m.cluster.LostSince(now)
		switch wasLost := !m.store.ClusterViewLostSince().IsZero(); {
		case !wasLost && !since.IsZero():
			logger.Error(nil, "The view of the cluster is out of date, because the watch of nodes or pods is down", "since", since)
		case wasLost && since.IsZero():
			logger.Info("The view of the cluster is current again")
		}
		m.store.NoteClusterView(since)
		m.viewLost.Set(float64(max(since.Unix(), 0)))
	}, time.Second)
}
