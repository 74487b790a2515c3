package self

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
)

// Monitor returns what keeps the status up to date, and reports on it, until its context ends. It never waits for anything but time.
// congested tells whether most kubelets answer slowly.
func (s *Status) Monitor(watchLostSince func(time.Time) time.Time, congested func(time.Time) bool, registry prometheus.Registerer) func(context.Context) {
	pauses := promauto.With(registry).NewCounter(prometheus.CounterOpts{
		Name: "holdfast_pauses_total",
		Help: "Times that holdfast itself did not run for several seconds, as in a VM freeze.",
	})
	promauto.With(registry).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "holdfast_cluster_view_lost_since_timestamp_seconds",
		Help: "Since when the watch of nodes or pods has been down, in seconds since the epoch. It is 0 while both work.",
	}, func() float64 { return float64(max(s.last.Load().WatchLostSince.Unix(), 0)) })

	var cpu cpuWatch
	look := func(ctx context.Context) {
		logger, now := klog.FromContext(ctx), time.Now()
		cpu.observe(logger, schedulerWaits(), now)
		beat := Beat{At: now, Overloaded: cpu.isShort(now) || congested(now), WatchLostSince: watchLostSince(now)}
		switch wasLost, isLost := !s.last.Load().WatchLostSince.IsZero(), !beat.WatchLostSince.IsZero(); {
		case isLost && !wasLost:
			logger.Error(nil, "The view of the cluster is out of date, because the watch of nodes or pods is down", "since", beat.WatchLostSince)
		case wasLost && !isLost:
			logger.Info("The view of the cluster is current again")
		}
		if paused := s.Record(beat); paused > 0 {
			pauses.Inc()
			logger.Error(nil, "holdfast was paused, so values are stale through no fault of the nodes", "for", paused.Round(time.Second),
				"fix", "If it recurs, remove holdfast's CPU limit, and check its own node.")
		}
	}
	return func(ctx context.Context) { wait.UntilWithContext(ctx, look, time.Second) }
}
