package cluster

import (
	"cmp"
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

// watchHealth tracks whether a watch keeps one index current.
type watchHealth struct {
	mu sync.Mutex
	// opened is when the open watch began, or zero.
	// ended is when the last one that counted ended, or else the first list. Until then it is zero.
	opened, ended time.Time
}

// recordList starts the wait for the first watch, which may never open.
func (h *watchHealth) recordList() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.ended = cmp.Or(h.ended, time.Now())
}

// track counts a watch as open until it is stopped.
func (h *watchHealth) track(w watch.Interface) watch.Interface {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.opened = time.Now()
	return trackedWatch{w, sync.OnceFunc(h.recordEnd)}
}

func (h *watchHealth) recordEnd() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if now := time.Now(); now.Sub(h.opened) >= provenAfter {
		h.ended = now
	}
	h.opened = time.Time{}
}

func (h *watchHealth) lostSince(now time.Time) time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.opened.IsZero() && now.Sub(h.opened) >= provenAfter || now.Sub(h.ended) < lostAfter {
		return time.Time{}
	}
	return h.ended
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
	nodes, pods := c.nodes.watchHealth.lostSince(now), c.pods.watchHealth.lostSince(now)
	if nodes.IsZero() || !pods.IsZero() && pods.Before(nodes) {
		return pods
	}
	return nodes
}
