package report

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

// topic is one thing that can be said of one node.
type topic struct {
	nodeUID string
	news
}

// damper keeps a node that flaps from being reported again and again.
type damper struct {
	lastReported *simplelru.LRU[topic, time.Time]
}

func newDamper() damper {
	lastReported, _ := simplelru.NewLRU[topic, time.Time](remembered, nil) // fails only for a size under 1
	return damper{lastReported}
}

func (d damper) reportedLately(about topic, now time.Time) bool {
	at, ok := d.lastReported.Peek(about)
	return ok && now.Sub(at) < damping
}

func (d damper) recordReport(about topic, now time.Time) { d.lastReported.Add(about, now) }
