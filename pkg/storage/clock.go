package storage

import (
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage/rate"
)

const (
	// promptAnswer is the longest that a request may take for its timestamps to show how the node's clock stands.
	promptAnswer = 2 * time.Second
	// offsetError is about how wrong a known clock offset can be.
	offsetError = 5 * time.Second
	// furthestAhead is more than a wrong time zone makes. A timestamp past it says nothing of the clock.
	furthestAhead = 24 * time.Hour
)

// clockOffset is what is known of a node's clock. It serves to tell how old a slow answer is.
type clockOffset struct {
	known bool
	// ahead is how far the node's clock is ahead of ours.
	ahead time.Duration
	// caughtUpAt is when, on our clock, a node's clock that was set back will again show the time that it was set back from.
	caughtUpAt time.Time
	// shown is the newest time in the last prompt answer. A kubelet that stays near it is frozen, which says nothing of its clock.
	shown time.Time
}

// updatedBy learns from an answer that came promptly.
func (c clockOffset) updatedBy(reading *source.Reading, asked, now time.Time) clockOffset {
	var newest time.Time
	consider := func(t time.Time) {
		if t.After(newest) && t.Sub(now) < furthestAhead {
			newest = t
		}
	}
	consider(reading.Node.Time)
	for i := range reading.Instances {
		consider(reading.Instances[i].Time)
	}
	if now.Sub(asked) > promptAnswer || !rate.IsDate(newest) || newest.Sub(c.shown).Abs() < offsetError {
		return c
	}
	c.shown = newest
	// A kubelet hands out samples that it took a while ago, so each answer understates the
	// offset. The largest one seen is the best, unless the clock has since been set back.
	ahead := newest.Sub(now)
	setBackBy := c.ahead - ahead
	switch {
	case setBackBy >= rate.ClockStep: // a clock that is first seen far behind ours may have been set back too
		// Or else the sample is frozen. The offset is known once the time is seen to move.
		c.known, c.ahead, c.caughtUpAt = false, ahead, now.Add(setBackBy)
		return c
	case c.known && setBackBy > 0:
		return c
	}
	c.known, c.ahead = true, ahead
	return c
}

// ageOnArrival returns how long before the end of its request the kubelet read a sample.
// That is as long as the request took, unless the sample's own time proves it newer.
func (c clockOffset) ageOnArrival(sampled, asked, now time.Time) time.Duration {
	latency, age := now.Sub(asked), now.Sub(sampled)+c.ahead
	if !c.known || age < -offsetError { // a sample from the future shows that the clock has been set
		return latency
	}
	return min(max(age, 0), latency)
}
