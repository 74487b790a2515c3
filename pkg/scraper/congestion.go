package scraper

import (
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/klog/v2"
)

const (
	// recentAnswers is about how many answers the share of slow ones is taken over.
	recentAnswers = 64
	// congestionHold is how long congestion outlasts its last sign. A backlog
	// drains in bursts, between which answers are prompt.
	congestionHold = 30 * time.Second
	// The ration of fallbacks, for all nodes together. It keeps a small cluster whole.
	fallbacksPerSecond, fallbackBurst = 5, 50
)

// congestion notices when most kubelets answer slowly, and then rations fallbacks.
//
// Runtimes hang one by one, and a hung one gives no answers to count. So slow
// answers all round have a common cause: holdfast is short of CPU, or the network
// is. Every node would then be asked for cAdvisor's body, fifty times the usual
// one, and that load would outlast its cause.
type congestion struct {
	// slow is the latency past which an answer counts as slow.
	slow   time.Duration
	ration *rate.Limiter

	mu        sync.Mutex
	slowShare float64
	// until is when congestion ends, unless it shows again. It is zero once that has been logged.
	until time.Time
}

func newCongestion(requestTimeout time.Duration) *congestion {
	// The first fallback is due at half the timeout, and this must know before then.
	return &congestion{slow: requestTimeout / 3, ration: rate.NewLimiter(fallbacksPerSecond, fallbackBurst)}
}

// observe takes note of how long a reading took to come.
func (c *congestion) observe(latency time.Duration, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()

	c.slowShare -= c.slowShare / recentAnswers
	slow := latency > c.slow
	if slow {
		c.slowShare += 1.0 / recentAnswers
	}
	switch {
	case slow && c.slowShare > 0.5:
		if c.until.IsZero() {
			klog.ErrorS(nil, "Most kubelets answer slowly, so fallback requests are rationed", "slowerThan", c.slow.Round(100*time.Millisecond),
				"fix", "Give holdfast more CPU, or check its network. If the kubelets are slow, raise --kubelet-request-timeout.")
		}
		c.until = now.Add(congestionHold)
	case !c.until.IsZero() && !now.Before(c.until):
		c.until = time.Time{}
		klog.InfoS("Most kubelets answer promptly again")
	}
}

// allowFallback reports whether a node may be sent one more request on account of a slow one. It never waits.
func (c *congestion) allowFallback(now time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !now.Before(c.until) || c.ration.AllowN(now, 1)
}
