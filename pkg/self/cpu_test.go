package self

import (
	"testing"
	"time"

	"k8s.io/klog/v2"
)

func TestOnlyManyLongWaitsAreAShortage(t *testing.T) {
	before := waits{all: 1000, long: 900}
	for name, test := range map[string]struct {
		since waits
		want  bool
	}{
		"nothing has run":           {waits{}, false},
		"one stall while idle":      {waits{all: 2, long: 2}, false},
		"a few among many":          {waits{all: 500, long: 20}, false},
		"a good share of the waits": {waits{all: 60, long: 20}, true},
	} {
		c, now := cpuWatch{last: before}, time.Now()
		c.observe(klog.Logger{}, waits{before.all + test.since.all, before.long + test.since.long}, now)
		if got := c.isShort(now.Add(shortageLasts / 2)); got != test.want || c.isShort(now.Add(shortageLasts)) {
			t.Errorf("%s: short of CPU is %t, want %t for %s", name, got, test.want, shortageLasts)
		}
	}
}
