package scraper

import (
	"sync"
	"time"
)

const (
	// First contact is a TLS handshake and two requests. Thousands at once would
	// be the memory peak, and miss their own deadlines for want of CPU.
	connectSlots = 100
	// A node that has not answered after some time gives up its slot, so that dead and hung ones do not hold up
	// the rest. That time is slotTimeFactor times what a connection has lately taken to open, within these bounds.
	minSlotTime, maxSlotTime = 500 * time.Millisecond, 8 * time.Second
	slotTimeFactor           = 4
	// recentConnects is about how many connections that is the mean of.
	recentConnects = 16
)

// connectLimiter limits how many nodes are being connected to at once. So its pace follows how fast they answer.
//
// Opening a connection needs no container runtime. When that is slow, holdfast or the network
// is at its limit, and handing out more slots would only make every handshake time out.
type connectLimiter struct {
	mu           sync.Mutex
	inUse        int
	waiting      []func(release func())
	usualConnect time.Duration
}

// observe takes note of how long a new connection took to open.
func (c *connectLimiter) observe(took time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.usualConnect += (took - c.usualConnect) / recentConnects
}

// acquire calls begin on a goroutine of its own once a slot is free. First come, first served.
func (c *connectLimiter) acquire(begin func(release func())) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting = append(c.waiting, begin)
	c.handOutSlots()
}

func (c *connectLimiter) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inUse--
	c.handOutSlots()
}

func (c *connectLimiter) handOutSlots() {
	for c.inUse < connectSlots && len(c.waiting) > 0 {
		release := sync.OnceFunc(c.release)
		c.expire(release, 0, minSlotTime)
		go c.waiting[0](release)
		c.inUse, c.waiting[0], c.waiting = c.inUse+1, nil, c.waiting[1:]
	}
}

// expire calls release once a slot has had its time, which may grow meanwhile. The slot has been held for a while, and may be for longer.
func (c *connectLimiter) expire(release func(), held, longer time.Duration) {
	time.AfterFunc(longer, func() {
		c.mu.Lock()
		left := min(slotTimeFactor*c.usualConnect, maxSlotTime) - held - longer
		c.mu.Unlock()
		if left > 0 {
			c.expire(release, held+longer, min(left, minSlotTime))
		} else {
			release()
		}
	})
}
