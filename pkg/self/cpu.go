package self

import (
	"runtime/metrics"
	"time"

	"k8s.io/klog/v2"
)

const (
	// longWait is a wait for a CPU of which a handshake can afford only a few before it times out.
	longWait = 250 * time.Millisecond
	// leastLongWaits keeps one stall of an idle process from counting. Go records one wait in eight.
	leastLongWaits = 5
	// shortageLasts covers the requests that were in flight during a shortage, and the round that follows.
	shortageLasts = 30 * time.Second
)

// waits counts, since the process began, the times that a goroutine was ready to run and waited for a CPU.
type waits struct{ all, long uint64 }

func schedulerWaits() (w waits) {
	samples := []metrics.Sample{{Name: "/sched/latencies:seconds"}}
	metrics.Read(samples)
	histogram := samples[0].Value.Float64Histogram()
	for i, count := range histogram.Counts {
		w.all += count
		if histogram.Buckets[i] >= longWait.Seconds() {
			w.long += count
		}
	}
	return w
}

// cpuWatch notices when holdfast gets too little CPU, whether for a limit, a busy machine or its own load.
type cpuWatch struct {
	last       waits
	shortUntil time.Time
}

// observe finds a shortage if a quarter of the waits since its last call were long.
func (c *cpuWatch) observe(logger klog.Logger, total waits, now time.Time) {
	all, long := total.all-c.last.all, total.long-c.last.long
	c.last = total
	if long < leastLongWaits || 4*long < all {
		return
	}
	if !c.isShort(now) {
		logger.Error(nil, "holdfast is short of CPU, so timeouts are blamed on no node", "fix", "Raise its CPU request, and remove any CPU limit.")
	}
	c.shortUntil = now.Add(shortageLasts)
}

func (c *cpuWatch) isShort(now time.Time) bool { return now.Before(c.shortUntil) }
