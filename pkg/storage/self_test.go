package storage

import (
	"testing"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

func TestAPauseIsBlamedOnNoNode(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	store := NewStore(Policy{Resolution: 15 * time.Second, RequestTimeout: 10 * time.Second, StaleHold: time.Hour})
	answerNow := func(name string) {
		store.Open(&cluster.Node{Meta: cluster.Meta{Name: name}}).Update(func(s *Snapshot) *Snapshot {
			next, _ := s.Merge(&source.Reading{Node: source.Point{Time: now, CPUCores: source.Reported(1), Memory: source.Reported(1)}}, source.Status{}, nil, now)
			return next
		})
	}
	run := func(seconds int) (paused time.Duration) {
		for range seconds {
			paused += store.Heartbeat(now)
			now = now.Add(time.Second)
		}
		return paused
	}
	expect := func(when, name string, want holdfast.Cause) {
		t.Helper()
		if got := store.Get(name).Condition(now); got.State != holdfast.StateStale || got.Cause != want {
			t.Errorf("%s, %s is %+v, want it stale for %s", when, name, got, want)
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
