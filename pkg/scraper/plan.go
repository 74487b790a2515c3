package scraper

import (
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

const (
	// retryDelay is the wait before an extra round: the shortest window that gives a rate.
	retryDelay = 5 * time.Second
	// restPeriod is how long an endpoint that gave 403 or 404 is left alone.
	restPeriod = 3 * time.Minute
)

// plan decides what one node is asked, and when. It does no I/O and reads no clock.
//
// A failing node's only back-off is that an endpoint with a request in flight is not
// asked again. The resource endpoint ignores a hang-up, so each retry would leave one
// more call waiting in a runtime that such pile-ups have been seen to wedge.
type plan struct {
	node                *sample.Node
	resolution, timeout time.Duration
	parallel            bool
	// phase is any past moment at which a regular round would have begun.
	phase time.Time
	// allowFallback is asked before each request that stands in for a slow one.
	allowFallback func(now time.Time) bool

	status sample.Status
	// retryAt is when an extra round begins, or zero.
	retryAt time.Time
	// answered is when the summary or the resource endpoint last gave a reading.
	answered time.Time
	// mayRetry is set by a complete answer, and spent on the retry after the next bad one.
	mayRetry bool
	// settled is set once the node has answered in full, or shown that it will not.
	settled bool

	round round
}

// round is what has happened since the current round began.
type round struct {
	asked [sample.EndpointCount]bool
	// wantOther is whether the primary endpoint is not enough.
	wantOther bool
	// complete is whether some answer has confirmed everything, which a later one cannot undo.
	complete bool
}

func newPlan(node *sample.Node, policy storage.Policy, parallel bool, phase time.Time, allowFallback func(time.Time) bool) *plan {
	return &plan{
		node: node, resolution: policy.Resolution, timeout: policy.RequestTimeout,
		parallel: parallel, phase: phase, allowFallback: allowFallback, mayRetry: true,
	}
}

// due returns the endpoints to ask now, and records them as in flight.
func (p *plan) due(now time.Time) []sample.Endpoint {
	if !now.Before(p.status.NextRound) {
		p.beginRound(now)
	}
	var due []sample.Endpoint
	ask := func(endpoint sample.Endpoint, fallback bool) {
		status := &p.status.Endpoints[endpoint]
		if !p.round.asked[endpoint] && status.WaitingSince.IsZero() && p.usable(endpoint, now) && (!fallback || p.allowFallback(now)) {
			status.WaitingSince = now
			due = append(due, endpoint)
		}
		// A request left over from an earlier round stands for this round's.
		p.round.asked[endpoint] = p.round.asked[endpoint] || !status.WaitingSince.IsZero()
	}

	primary := p.status.Primary
	ask(primary, false)
	if p.round.wantOther || p.status.Endpoints[primary].Overdue(now, p.timeout) {
		ask(other(primary), !p.round.wantOther)
	}
	if p.runtimeDown(now) {
		ask(sample.Cadvisor, p.perhapsOnlySlow(now))
	}
	return due
}

func (p *plan) beginRound(now time.Time) {
	// On Linux the summary's gauges give values at once, and the resource endpoint's times are finer.
	firstContact := p.status.NextRound.IsZero() && !p.node.Windows
	p.round = round{wantOther: p.parallel || firstContact}
	if !now.Before(p.retryAt) {
		p.retryAt = time.Time{}
	}
	p.choosePrimary(now)
	p.schedule(now)
}

func (p *plan) choosePrimary(now time.Time) {
	p.status.Primary = sample.Resource
	if p.node.Windows {
		p.status.Primary = sample.Summary // it has the only correct node CPU
	}
	if !p.usable(p.status.Primary, now) {
		p.status.Primary = other(p.status.Primary)
	}
}

// schedule sets the next round: the regular one, or a retry that comes before it.
func (p *plan) schedule(now time.Time) {
	p.status.NextRound = now.Add(p.resolution - now.Sub(p.phase)%p.resolution)
	if !p.retryAt.IsZero() && p.retryAt.Before(p.status.NextRound) {
		p.status.NextRound = p.retryAt
	}
}

// nextWake returns when due may next have something to say, if no answer comes first.
func (p *plan) nextWake(now time.Time) time.Time {
	wake := p.status.NextRound
	for _, endpoint := range [...]sample.Endpoint{sample.Resource, sample.Summary} {
		since := p.status.Endpoints[endpoint].WaitingSince // if zero, its deadlines are long past
		for _, deadline := range []time.Time{since.Add(p.timeout / 2), since.Add(p.timeout)} {
			if deadline.After(now) && deadline.Before(wake) {
				wake = deadline
			}
		}
	}
	return wake
}

// usable reports whether an endpoint exists on this node and is not resting.
func (p *plan) usable(endpoint sample.Endpoint, now time.Time) bool {
	if p.node.ResourcePath != "" {
		return endpoint == sample.Resource
	}
	if endpoint == sample.Cadvisor && p.node.Windows {
		return false
	}
	if endpoint == sample.Cadvisor && p.status.Endpoints[sample.Resource].Refused() && p.status.Endpoints[sample.Summary].Refused() {
		return true // the last usable endpoint does not rest
	}
	return !now.Before(p.status.Endpoints[endpoint].RestingUntil)
}

// perhapsOnlySlow reports whether the primary endpoint's trouble is a timeout,
// which may be our doing, and not the kubelet's own word.
func (p *plan) perhapsOnlySlow(now time.Time) bool {
	primary := &p.status.Endpoints[p.status.Primary]
	return primary.Overdue(now, p.timeout/2) ||
		primary.Failure != nil && (primary.Failure.Cause == sample.CauseHung || primary.Failure.Cause == sample.CauseUnreachable)
}

// runtimeDown reports whether neither endpoint that needs the container runtime is giving readings.
func (p *plan) runtimeDown(now time.Time) bool {
	primary, second := &p.status.Endpoints[p.status.Primary], &p.status.Endpoints[other(p.status.Primary)]
	down := func(status *sample.EndpointStatus) bool { return p.failing(status) || status.Overdue(now, p.timeout/2) }
	silent := primary.Overdue(now, p.timeout/2) && !p.answered.After(primary.WaitingSince)
	return silent || down(primary) && (down(second) || second.Refused())
}

// failing reports whether an endpoint has failed since the last reading from either.
func (p *plan) failing(status *sample.EndpointStatus) bool {
	return status.Failure != nil && !status.Ended.Before(p.answered)
}

// ended records the end of a request.
func (p *plan) ended(endpoint sample.Endpoint, failure *sample.Failure, now time.Time) {
	status := &p.status.Endpoints[endpoint]
	if failure != nil && failure.Cause == sample.CauseKubeletError && status.Overdue(now, p.timeout) {
		// This is the kubelet giving up on its runtime, two minutes into the same hang.
		failure = &sample.Failure{Cause: sample.CauseHung, Detail: failure.Detail}
	}
	*status = sample.EndpointStatus{Asked: status.WaitingSince, Ended: now, Failure: failure}
	if status.Refused() {
		status.RestingUntil = now.Add(restPeriod)
	}
	if endpoint == sample.Cadvisor {
		return
	}

	second := &p.status.Endpoints[other(endpoint)]
	switch {
	case failure == nil:
		p.answered = now
		return
	case status.Refused() && (second.Refused() || p.node.ResourcePath != ""):
		// With nothing else to turn to, a granted permission must show in the next round.
		status.RestingUntil, second.RestingUntil = time.Time{}, time.Time{}
	}
	p.settled = p.settled || second.Failure != nil || p.node.ResourcePath != ""
	if endpoint == p.status.Primary {
		p.round.wantOther = true
		if !status.Refused() {
			p.retryOnce(now)
		}
	}
	if status.Refused() {
		p.choosePrimary(now)
	}
}

// merged records what storage made of a reading.
func (p *plan) merged(endpoint sample.Endpoint, outcome storage.Outcome, now time.Time) {
	if !outcome.Incomplete {
		p.round.complete, p.settled, p.mayRetry = true, true, true
		p.setRetry(time.Time{}, now)
	}
	if p.round.complete {
		return
	}
	// A rate that is pending needs time or a gauge, and the resource endpoint has no gauges.
	if endpoint == p.status.Primary && (endpoint == sample.Resource || !outcome.Pending) {
		p.round.wantOther = true
	}
	if outcome.Pending {
		p.retry(now)
	} else {
		p.retryOnce(now)
	}
}

// retryOnce gives a blip a second chance, and leaves a lasting fault to the regular rounds.
func (p *plan) retryOnce(now time.Time) {
	if p.mayRetry && !p.round.complete {
		p.mayRetry = false
		p.retry(now)
	}
}

func (p *plan) retry(now time.Time) {
	if p.retryAt.IsZero() {
		p.setRetry(now.Add(retryDelay), now)
	}
}

func (p *plan) setRetry(at, now time.Time) {
	p.retryAt = at
	if now.Before(p.status.NextRound) { // a round that is already due must still begin
		p.schedule(now)
	}
}

// other returns the second of the two endpoints that share the runtime.
func other(endpoint sample.Endpoint) sample.Endpoint {
	if endpoint == sample.Summary {
		return sample.Resource
	}
	return sample.Summary
}
