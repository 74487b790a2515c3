package scraper

import (
	"sync"
	"time"
)

const (
	// First contact is a TLS handshake and two requests. Thousands at once would
	// be the memory peak, and miss their own deadlines for want of CPU.
	entrancePlaces = 100
	// longestStay keeps slow nodes from holding up the rest. However slow they are, 200 begin in a second.
	longestStay = 500 * time.Millisecond
)

// entrance limits how many nodes are being connected to at once. So its pace follows how fast they answer.
type entrance struct {
	mu      sync.Mutex
	inside  int
	waiting []func(leave func())
}

// join calls begin on a goroutine of its own once there is a place, in the order of joining.
func (e *entrance) join(begin func(leave func())) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.waiting = append(e.waiting, begin)
	e.admit()
}

func (e *entrance) leave() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.inside--
	e.admit()
}

func (e *entrance) admit() {
	for e.inside < entrancePlaces && len(e.waiting) > 0 {
		leave := sync.OnceFunc(e.leave)
		time.AfterFunc(longestStay, leave)
		go e.waiting[0](leave)
		e.inside, e.waiting[0], e.waiting = e.inside+1, nil, e.waiting[1:]
	}
}
