package scraper

import (
	"sync"
	"time"
)

const (
	// First contact is a TLS handshake and a large answer. Thousands at once would
	// be the memory peak, and miss their own deadlines for want of CPU.
	turnsAtOnce = 100
	// A node that has not answered after some time gives up its turn, so that dead and hung ones do not hold up
	// the rest. That time is turnTimeFactor times what a connection has lately taken to open, within these bounds.
	minTurnTime, maxTurnTime = 500 * time.Millisecond, 8 * time.Second
	turnTimeFactor           = 4
	// recentConnects is about how many connections that is the mean of.
	recentConnects = 16
)

// connectLimiter limits how many nodes are being connected to at once. So its pace follows how fast they answer.
//
// Opening a connection needs no container runtime. When that is slow, holdfast or the network
// is at its limit, and handing out more turns would only make every handshake time out.
type connectLimiter struct {
	mu    sync.Mutex
	inUse int
	// The urgent ones that wait are served before the others.
	urgent, others []func(release func())
	usualConnect   time.Duration
}

// observe takes note of how long a new connection took to open.
func (c *connectLimiter) observe(took time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.usualConnect += (took - c.usualConnect) / recentConnects
}

// acquire calls begin on a goroutine of its own once a turn is free. First come, first served.
func (c *connectLimiter) acquire(begin func(release func())) { c.join(&c.others, begin) }

// acquireUrgently is acquire, ahead of all who have called that.
func (c *connectLimiter) acquireUrgently(begin func(release func())) { c.join(&c.urgent, begin) }

func (c *connectLimiter) join(queue *[]func(release func()), begin func(release func())) {
	c.mu.Lock()
	defer c.mu.Unlock()
	*queue = append(*queue, begin)
	c.handOutTurns()
}

func (c *connectLimiter) hasQueue() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.urgent)+len(c.others) > 0
}

func (c *connectLimiter) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inUse--
	c.handOutTurns()
}

func (c *connectLimiter) handOutTurns() {
	for _, queue := range []*[]func(release func()){&c.urgent, &c.others} {
		for ; c.inUse < turnsAtOnce && len(*queue) > 0; c.inUse++ {
			release := sync.OnceFunc(c.release)
			c.expire(release, 0, minTurnTime)
			go (*queue)[0](release)
			(*queue)[0], *queue = nil, (*queue)[1:]
		}
	}
}

// expire calls release once a turn is over, which may get later meanwhile. It has been held for a while, and may be for longer.
func (c *connectLimiter) expire(release func(), held, longer time.Duration) {
	time.AfterFunc(longer, func() {
		c.mu.Lock()
		left := min(turnTimeFactor*c.usualConnect, maxTurnTime) - held - longer
		c.mu.Unlock()
		if left > 0 {
			c.expire(release, held+longer, min(left, minTurnTime))
		} else {
			release()
		}
	})
}
