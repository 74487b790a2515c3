package storage

import (
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

// LongMissingAfter is how long a running pod may go without a fresh value before that is a fault to report.
const LongMissingAfter = time.Minute

// Policy holds the timings that decide when a value goes stale, and how long it is then served.
type Policy struct {
	Resolution     time.Duration
	RequestTimeout time.Duration
	// StaleHold is how long nodes, and pods shown to interactive clients, are served once stale.
	StaleHold time.Duration
	// ControllerHold is how long stale pods are served to everyone else. StaleHold caps it.
	ControllerHold time.Duration
}

// staleAfter is how long a value stays fresh unconfirmed: until the next round has timed out.
func (p *Policy) staleAfter() time.Duration {
	return p.Resolution + p.RequestTimeout
}

// frozenAfter is how long a kubelet may repeat one sample. An idle Linux
// container is sampled only every 30 s, and seen up to a round later.
func (p *Policy) frozenAfter() time.Duration {
	return max(time.Minute, 2*p.Resolution+p.RequestTimeout)
}

// IsCurrent reports whether a view says as much about now as its source ever does. That is not quite being fresh.
// The first rate after an outage is fresh, but a long average. And a kubelet may be set to sample seldom, so that
// its values go stale between samples. It then takes up to twice as long for the next as it did for the last.
func (p *Policy) IsCurrent(view View, now time.Time) bool {
	v := view.Value
	if v == nil || v.Window > p.frozenAfter() && v.Timestamp.Add(-v.Window).Before(v.resumed) {
		return false
	}
	return view.State == holdfast.StateFresh || view.Cause == holdfast.CauseFrozen && v.Exporter() == "" && v.Age(now) < 2*v.Window+p.Resolution
}

// resampledAfter is how long it takes until a kubelet has sampled every container again, and we have seen that.
func (p *Policy) resampledAfter() time.Duration {
	return 30*time.Second + p.Resolution
}

// lingerLimit is how long a container that is not required stays in its pod's value while its
// sample does not move. It is dropped more than a round before it would make the whole pod stale.
func (p *Policy) lingerLimit() time.Duration {
	return p.frozenAfter() - p.Resolution*5/4
}

// baselineLife is how long a baseline can serve as the start of a rate. An average over more
// than five minutes says little about now, so it is longer only when the resolution demands it.
func (p *Policy) baselineLife() time.Duration {
	return max(5*time.Minute, p.frozenAfter())
}

// incompleteAfter is how long a pod with no whole value stays absent before interactive clients get a part of it.
func (p *Policy) incompleteAfter() time.Duration {
	return 3 * p.Resolution
}
