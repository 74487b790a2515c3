package scraper

import (
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/klog/v2"

	"github.com/holdfast-metrics/holdfast/pkg/source"
)

const (
	// recentAnswers is about how many answers the share of slow ones is taken over.
	recentAnswers = 64
	// congestionHold is how long congestion outlasts its last sign. A backlog
	// drains in bursts, between which answers are prompt.
	congestionHold = 30 * time.Second
	// The rate limit is for all nodes together. A small cluster stays under it.
	fallbacksPerSecond, fallbackBurst = 5, 50
)

// congestion notices when most kubelets answer slowly, and then puts a rate limit on fallback requests.
//
// Runtimes hang one by one, and a hung one gives no answers to count. So when most answers
// are slow, there is a common cause: holdfast is short of CPU, or the network is congested.
// Without a limit, every node would then be asked for cAdvisor's body, which is fifty times
// the usual size. That load would keep the answers slow after the cause had gone.
type congestion struct {
	// slow is the latency past which an answer counts as slow.
	slow time.Duration
	// Pings have a limit of their own, so that they cost no node its fallback.
	fallbacks, pings *rate.Limiter

	mu        sync.Mutex
	slowShare float64
	// until is when congestion ends, unless it shows again. It is zero once that has been logged.
	until time.Time
}

func newCongestion(requestTimeout time.Duration) *congestion {
	// The first fallback is due at half the timeout, and this must know before then.
	return &congestion{slow: requestTimeout / 3, fallbacks: rate.NewLimiter(fallbacksPerSecond, fallbackBurst), pings: rate.NewLimiter(fallbacksPerSecond, fallbackBurst)}
}

// observe takes note of how long a reading took to come. It leaves out the sources that bypass
// the runtime. cAdvisor's answers are large, and so always slow.
func (c *congestion) observe(id source.ID, status *source.EndpointStatus) {
	if status.Failure != nil || !source.Of(id).NeedsRuntime {
		return
	}
	latency, now := status.Ended.Sub(status.Asked), status.Ended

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
			klog.ErrorS(nil, "Most kubelets answer slowly, so fallback requests are rate-limited", "slowerThan", c.slow.Round(100*time.Millisecond),
				"fix", "Give holdfast more CPU, or check its network. If the kubelets are slow, raise --kubelet-request-timeout.")
		}
		c.until = now.Add(congestionHold)
	case !c.until.IsZero() && !now.Before(c.until):
		c.until = time.Time{}
		klog.InfoS("Most kubelets answer promptly again")
	}
}

// Congested reports whether most kubelets have lately been slow to answer. The cause may well be holdfast's own.
func (s *Scraper) Congested(now time.Time) bool {
	s.congestion.mu.Lock()
	defer s.congestion.mu.Unlock()
	return now.Before(s.congestion.until)
}

// takeTurn counts one request against the rate limit, and returns false if that is used up. It never waits.
// There is no limit without congestion.
func (c *congestion) takeTurn(id source.ID, now time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	limiter := c.fallbacks
	if id == source.Ping {
		limiter = c.pings
	}
	return !now.Before(c.until) || limiter.AllowN(now, 1)
}
