package cluster

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/watch"
)

const (
	// provenAfter is how long a watch must stay open to count. client-go hands out an empty one when a connection times out.
	provenAfter = 2 * time.Second
	// lostAfter leaves time for the usual gap between two watches, and for a retry.
	lostAfter = 15 * time.Second
)

// currency tracks whether a watch keeps one index current.
type currency struct {
	mu sync.Mutex
	// opened is when the open watch began, or zero. ended is when the last one that counted ended, or zero.
	opened, ended time.Time
}

// track counts a watch as open until it is stopped.
func (c *currency) track(w watch.Interface) watch.Interface {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.opened = time.Now()
	return trackedWatch{w, sync.OnceFunc(c.recordEnd)}
}

func (c *currency) recordEnd() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if now := time.Now(); c.ended.IsZero() || now.Sub(c.opened) >= provenAfter {
		c.ended = now
	}
	c.opened = time.Time{}
}

func (c *currency) lostSince(now time.Time) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.opened.IsZero() && now.Sub(c.opened) >= provenAfter || now.Sub(c.ended) < lostAfter {
		return time.Time{}
	}
	return c.ended
}

type trackedWatch struct {
	watch.Interface
	recordEnd func()
}

func (w trackedWatch) Stop() {
	w.recordEnd()
	w.Interface.Stop()
}

// LostSince returns since when the watch of nodes or of pods has been down. It is zero while both work.
func (c *Cluster) LostSince(now time.Time) time.Time {
	nodes, pods := c.nodes.currency.lostSince(now), c.pods.currency.lostSince(now)
	if nodes.IsZero() || !pods.IsZero() && pods.Before(nodes) {
		return pods
	}
	return nodes
}
