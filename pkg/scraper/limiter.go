package scraper

import (
	"sync"
	"time"
)

const (
	// First contact is a TLS handshake and two requests. Thousands at once would
	// be the memory peak, and miss their own deadlines for want of CPU.
	connectSlots = 100
	// maxSlotTime keeps slow nodes from holding up the rest. However slow they are, 200 begin in a second.
	maxSlotTime = 500 * time.Millisecond
)

// connectLimiter limits how many nodes are being connected to at once. So its pace follows how fast they answer.
type connectLimiter struct {
	mu      sync.Mutex
	inUse   int
	waiting []func(release func())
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
		time.AfterFunc(maxSlotTime, release)
		go c.waiting[0](release)
		c.inUse, c.waiting[0], c.waiting = c.inUse+1, nil, c.waiting[1:]
	}
}
