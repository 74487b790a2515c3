package kubelet

import (
	"sync"
	"time"
)

// renewalInterval keeps the handshakes that renewals cost rare.
const renewalInterval = 10 * time.Minute

// renewal decides when to replace a connection for the sake of its memory. One
// large body grows its TLS and HTTP/2 buffers for good, by about 35 kB. Every
// Linux node sends one at first contact, and then only small ones.
type renewal struct {
	mu      sync.Mutex
	reads   int // in flight
	swollen bool
	last    time.Time
}

func (r *renewal) beginRead() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reads++
}

// endRead reports whether the connections should be closed now.
func (r *renewal) endRead(unusuallyLarge bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reads--
	r.swollen = r.swollen || unusuallyLarge
	if !r.swollen || r.reads > 0 || time.Since(r.last) < renewalInterval {
		return false
	}
	r.swollen, r.last = false, time.Now()
	return true
}
