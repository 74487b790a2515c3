package events

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// Pauses notices when holdfast itself has not been running.
type Pauses struct {
	store *storage.Store
	count prometheus.Counter
}

// NewPauses returns a value that does nothing until it is Run.
func NewPauses(store *storage.Store, registry prometheus.Registerer) *Pauses {
	return &Pauses{store: store, count: promauto.With(registry).NewCounter(prometheus.CounterOpts{
		Name: "holdfast_pauses_total",
		Help: "Times that holdfast itself did not run for several seconds, as in a VM freeze.",
	})}
}

// Run gives the store its heartbeat until ctx ends. It never waits for anything but time.
func (p *Pauses) Run(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if paused := p.store.Heartbeat(time.Now()); paused > 0 {
			p.count.Inc()
			klog.FromContext(ctx).Error(nil, "holdfast was paused, so values are stale through no fault of the nodes", "for", paused.Round(time.Second),
				"fix", "If it recurs, remove holdfast's CPU limit, and check its own node.")
		}
	}, time.Second)
}
