// Package monitor reports on the snapshots as gauges, Events and log lines.
package monitor

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/holdfast-metrics/holdfast/internal/health/events"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// Recorder writes Events.
type Recorder interface {
	Event(object runtime.Object, eventType, reason, message string)
}

// Monitor reports changes of a node's health as Events and log lines.
// A report that was held back is made later if it is still true.
type Monitor struct {
	watcher *events.Watcher
}

// New returns a monitor that does nothing until it is Run.
func New(store *storage.Store, recorder Recorder) *Monitor {
	write := func(_ context.Context, event events.Event) error {
		recorder.Event(event.Node, event.Type, event.Reason, event.Message)
		return nil
	}
	return &Monitor{events.NewWatcher(store, events.NewLog(), events.NewEvents(write))}
}

// Run reports until ctx ends.
func (m *Monitor) Run(ctx context.Context) { m.watcher.Run(ctx) }
