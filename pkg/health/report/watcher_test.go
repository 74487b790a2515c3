package report

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// listener notes the changes that it accepts, which is none while it is busy.
type listener struct {
	busy     bool
	accepted []string
}

func (l *listener) Accept(_ context.Context, change Change) bool {
	if !l.busy {
		l.accepted = append(l.accepted, fmt.Sprintf("{%s %s} to {%s %s}", change.from.reason, change.from.cause, change.to.reason, change.to.cause))
	}
	return !l.busy
}

// watcherFixture is a watcher of one node, with two listeners.
type watcherFixture struct {
	store         *storage.Store
	slot          *storage.Slot
	watcher       *Watcher
	first, second listener
	now           time.Time
}

func newWatcherFixture(restored *storage.Value) *watcherFixture {
	f := &watcherFixture{now: time.Now(), store: storage.NewStore(storage.Policy{Resolution: 15 * time.Second, RequestTimeout: 10 * time.Second, StaleHold: time.Hour})}
	node := &cluster.Node{Meta: cluster.Meta{Name: "node", UID: "uid"}}
	if restored != nil {
		f.store.Restore(node, restored, nil, nil, f.now)
	}
	f.slot, f.watcher = f.store.Open(node), NewWatcher(f.store, &f.first, &f.second)
	f.watcher.sweep(context.Background(), f.now)
	return f
}

// round has the node answer, or fail with a cause, and then sweeps.
func (f *watcherFixture) round(cause holdfast.Cause) {
	f.now = f.now.Add(15 * time.Second)
	f.slot.Update(func(s *storage.Snapshot) *storage.Snapshot {
		var status source.Status
		if cause != "" {
			status.Of(status.Primary).Failure = &source.Failure{Cause: cause}
			return s.WithStatus(status)
		}
		next, _ := s.Merge(&source.Reading{Node: source.Point{Time: f.now, CPUCores: source.Reported(1), Memory: source.Reported(1)}}, status, nil, f.now)
		return next
	})
	f.watcher.sweep(context.Background(), f.now)
}

func expect(t *testing.T, l *listener, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, l.accepted); diff != "" {
		t.Errorf("changes (-want +got):\n%s", diff)
	}
}

func TestEachListenerHearsWhatItHasNotAccepted(t *testing.T) {
	f := newWatcherFixture(nil)
	f.round("")
	f.second.busy = true
	for range 3 {
		f.round(holdfast.CauseUnreachable)
	}
	f.second.busy = false
	f.round(holdfast.CauseUnreachable)
	f.round("")
	expect(t, &f.first, "{ } to { Unreachable}", "{ Unreachable} to {MetricsStale Unreachable}", "{MetricsStale Unreachable} to { }")
	expect(t, &f.second, "{ } to {MetricsStale Unreachable}", "{MetricsStale Unreachable} to { }")
	if remembered := len(f.watcher.accepted[0]); remembered != 0 {
		t.Errorf("%d healthy nodes are remembered", remembered)
	}
}

func TestARestoredValueIsNotReportedAgain(t *testing.T) {
	f := newWatcherFixture(&storage.Value{Usage: []storage.Usage{{}}, StaleAt: time.Now().Add(-time.Minute)})
	f.round("")
	expect(t, &f.first, "{MetricsStale Restored} to { }")
}

func TestADeletedNodeIsForgotten(t *testing.T) {
	f := newWatcherFixture(nil)
	f.round(holdfast.CauseUnreachable)
	f.store.Remove("node")
	f.round(holdfast.CauseUnreachable)
	expect(t, &f.first, "{ } to {MetricsStale Unreachable}")
	if remembered := len(f.watcher.accepted[0]); remembered != 0 {
		t.Errorf("%d deleted nodes are remembered", remembered)
	}
}
