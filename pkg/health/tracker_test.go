package health

import (
	"testing"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/self"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

func TestAPauseIsBlamedOnNoNode(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	store := storage.NewStore(storage.Policy{Resolution: 15 * time.Second, RequestTimeout: 10 * time.Second, StaleHold: time.Hour})
	tracker := NewTracker(store)
	answerNow := func(name string) {
		store.Open(&cluster.Node{Meta: cluster.Meta{Name: name}}).Update(func(s *storage.Snapshot) *storage.Snapshot {
			next, _ := s.Merge(&source.Reading{Node: source.Point{Time: now, CPUCores: source.Reported(1), Memory: source.Reported(1)}}, source.Status{}, nil, now)
			return next
		})
	}
	run := func(seconds int) (paused time.Duration) {
		for range seconds {
			paused += tracker.Self.Record(self.Beat{At: now})
			now = now.Add(time.Second)
		}
		return paused
	}
	expect := func(when, name string, want holdfast.Cause) {
		t.Helper()
		if got := tracker.Assess(store.Get(name), now); got.View.State != holdfast.StateStale || got.Cause != want {
			t.Errorf("%s, %s is %+v, want it stale for %s", when, name, got.View, want)
		}
	}

	answerNow("wedged")
	run(60)
	answerNow("innocent")
	now = now.Add(59 * time.Second)
	expect("even before the next heartbeat", "innocent", holdfast.CausePaused)
	if paused := run(24); paused != time.Minute {
		t.Errorf("the heartbeats report a pause of %s", paused)
	}
	expect("while it has time to answer", "innocent", holdfast.CausePaused)
	expect("since it was stale before", "wedged", holdfast.CauseNoAnswer)
	run(1)
	expect("once it has had its time", "innocent", holdfast.CauseNoAnswer)
}

func TestTroubleHasItsStartWithoutASweep(t *testing.T) {
	r := newRecorded(15 * time.Second)
	r.run(time.Minute, 1)
	wentStale := r.now.Add(10 * time.Second)
	if got := r.Assess(r.slot.Load(), r.now.Add(time.Hour)).TroubleSince; !got.Equal(wentStale) {
		t.Errorf("the node is in trouble since %s, want %s", got, wentStale)
	}
}

func TestARemovedNodeLeavesOnlyItsDiagnosis(t *testing.T) {
	r := newRecorded(15 * time.Second)
	r.run(time.Minute, 1)
	r.run(time.Minute, 0)
	r.Store.Remove("node")
	for _, when := range []string{"before", "after"} {
		if last, ok := r.Departed("node", r.now); !ok || !last.Deleted || len(last.Outages) != 1 {
			t.Errorf("%s the next sweep, the last diagnosis is %+v", when, last)
		}
		r.sweep(r.now)
	}
	if len(r.nodes) != 0 {
		t.Error("its snapshot is still kept")
	}
}
