package cluster

import (
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/watch"
)

func TestTheViewIsLostOnlyWhileNoWatchStaysOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New()
		expect := func(after time.Duration, when string, want time.Time) {
			t.Helper()
			time.Sleep(after)
			if got := c.LostSince(time.Now()); !got.Equal(want) {
				t.Errorf("%s, the view is lost since %s, want %s", when, got, want)
			}
		}
		c.nodes.currency.track(watch.NewFake())
		pods := c.pods.currency.track(watch.NewFake())
		expect(time.Hour, "with both watches open", time.Time{})

		pods.Stop()
		ended := time.Now()
		expect(5*time.Second, "between two watches", time.Time{})
		for range 10 {
			c.pods.currency.track(watch.NewEmptyWatch()).Stop()
			time.Sleep(5 * time.Second)
		}
		expect(0, "after watches that ended at once", ended)

		c.pods.currency.track(watch.NewFake())
		expect(provenAfter, "once one stays open", time.Time{})
	})
}
