package events

import (
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	// damping is the least time between two reports of the same thing about a node.
	damping = 5 * time.Minute
	// remembered is how many reports a damper keeps. Losing one costs a repeat.
	remembered = 16_384
)

// damper keeps a node that flaps from being reported again and again.
type damper[Topic comparable] struct {
	lastReported *simplelru.LRU[Topic, time.Time]
}

func newDamper[Topic comparable]() damper[Topic] {
	lastReported, _ := simplelru.NewLRU[Topic, time.Time](remembered, nil) // fails only for a size under 1
	return damper[Topic]{lastReported}
}

func (d damper[Topic]) reportedLately(topic Topic, now time.Time) bool {
	at, ok := d.lastReported.Peek(topic)
	return ok && now.Sub(at) < damping
}

func (d damper[Topic]) recordReport(topic Topic, now time.Time) { d.lastReported.Add(topic, now) }
