package scraper

import (
	"slices"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// plan is the record of one node's scraping, from which the rules decide what to ask.
// It does no I/O and reads no clock. Only beginRoundIfDue and the record methods change it.
type plan struct {
	node     *cluster.Node
	timeout  time.Duration
	parallel bool
	// sources are those that this node has, the preferred one first.
	// runtimeSources are those of them that need the container runtime.
	sources, runtimeSources []source.ID

	schedule schedule
	round    round
	status   source.Status
	// addressIsShared is set while another Node leads to the same address, port and path.
	addressIsShared bool
	// onExporter is set from an exporter's first values until the kubelet gives its own again.
	onExporter bool
	// doubts counts, for an exporter's source, the answers in a row that have failed or fallen short.
	doubts [source.Count]uint8
}

// round is what has happened since the current round began.
type round struct {
	number  int // counts from 1
	results [source.Count]result
}

// result is what has come of one source in a round.
type result uint8

const (
	notAsked        result = iota
	waiting                // its request is in flight
	failed                 // it gave no reading
	incomplete             // its reading left the node or a pod without a current value
	ratePending            // the same, but a second reading a few seconds on may mend that
	staysIncomplete        // the same as incomplete, and earlier answers have lacked it too
	complete               // its reading gave everything a current value
	answered               // it gave a reading that was not meant to make values
)

// mayMend reports whether the reading left a gap that has not yet shown itself to last.
func (r result) mayMend() bool { return r == incomplete || r == ratePending }

// hasCompleteAnswer is about the kubelet. No one answer of an exporter covers the node and its pods.
func (r *round) hasCompleteAnswer() bool { return r.kubeletHas(complete) }

func (r *round) kubeletHas(wanted result) bool {
	for endpoint := range source.Count {
		if r.results[endpoint] == wanted && !source.Of(endpoint).StandsIn {
			return true
		}
	}
	return false
}

// newPlan returns a plan whose first round is due at once. phase is any past moment at which a regular round would have begun.
func newPlan(node *cluster.Node, policy storage.Policy, parallel bool, phase time.Time) *plan {
	p := &plan{
		node: node, timeout: policy.RequestTimeout, parallel: parallel, sources: sourcesOf(node),
		schedule: schedule{resolution: policy.Resolution, phase: phase},
	}
	p.runtimeSources = slices.DeleteFunc(slices.Clone(p.sources), func(e source.ID) bool { return !source.Of(e).NeedsRuntime })
	return p
}

// beginRoundIfDue forgets the last round's results once it is time for the next.
//
// A request that is still in flight counts as the new round's, so its source is not asked again.
// That is a hung node's only back-off. The resource endpoint goes on waiting after we disconnect, so each retry
// would leave one more call waiting in the runtime, and such pile-ups have wedged Windows nodes (kubernetes#104111).
func (p *plan) beginRoundIfDue(now time.Time) {
	if !p.schedule.isDue(now) {
		return
	}
	p.schedule.beginRound(now)
	p.round.number++
	for endpoint, last := range p.round.results {
		if last != waiting {
			p.round.results[endpoint] = notAsked
		}
	}
	p.status.Primary = p.bestPrimary(now)
}

// recordSharing notes whether another Node has the same address. It takes effect with the next round.
func (p *plan) recordSharing(shared bool) {
	p.addressIsShared = shared
	if shared {
		p.status.PingedSince = time.Time{}
	}
}

// recordStart notes that a request has been sent.
func (p *plan) recordStart(endpoint source.ID, now time.Time) {
	p.round.results[endpoint] = waiting
	p.status.Of(endpoint).WaitingSince = now
}

// recordStage notes how far a request in flight has got.
func (p *plan) recordStage(endpoint source.ID, stage source.Stage) {
	p.status.Of(endpoint).Stage = stage
}

// recordPing notes that a ping has ended. failure is nil if it was answered.
func (p *plan) recordPing(failure *source.Failure, now time.Time) {
	status := p.status.Of(source.Ping)
	*status = source.EndpointStatus{Asked: status.WaitingSince, Ended: now, Failure: failure}
	p.round.results[source.Ping] = answered
	switch {
	case failure != nil:
		p.round.results[source.Ping], p.status.PingedSince, p.status.PingFailed = failed, time.Time{}, now
	case p.status.PingedSince.IsZero() && runtimeIsSuspect(p, now):
		p.status.PingedSince = now
	}
}

// recordFailure notes that a request has ended without a reading.
func (p *plan) recordFailure(endpoint source.ID, failure *source.Failure, now time.Time) {
	status := p.status.Of(endpoint)
	if source.MayBeRuntime(endpoint, failure) && status.Overdue(now, p.timeout) {
		// The kubelet reports an error when it gives up on its runtime, two minutes into a hang.
		failure = new(*failure)
		failure.Cause = holdfast.CauseHung
	}
	from, mayPass := source.Of(endpoint), p.failureMayPass(endpoint)
	*status = source.EndpointStatus{Asked: status.WaitingSince, Ended: now, Failure: failure}
	p.round.results[endpoint] = failed
	if backOff := failure.Cause.Info().From(from.StandsIn).BackOff; backOff > 0 && !mayPass {
		status.RestingUntil = now.Add(backOff)
	}
	if from.NeedsRuntime && !status.Refused() && !source.MayBeRuntime(endpoint, failure) {
		p.status.PingedSince = time.Time{}
	}

	switch {
	case from.StandsIn:
		p.recordStandIn(endpoint, true, now)
	case status.Refused():
		p.recordRefusal(now)
	case endpoint == p.status.Primary && !p.round.hasCompleteAnswer():
		p.schedule.retryOnce(now)
	}
}

// recordReading notes that a request has ended with a reading. recordOutcome or recordProbe must follow.
func (p *plan) recordReading(endpoint source.ID, now time.Time) {
	status := p.status.Of(endpoint)
	*status = source.EndpointStatus{Asked: status.WaitingSince, Ended: now}
	if source.Of(endpoint).NeedsRuntime {
		p.status.LastStats, p.status.PingedSince = now, time.Time{}
	}
}

// recordOutcome notes what storage made of a reading, and arranges a retry if the round still lacks something.
func (p *plan) recordOutcome(endpoint source.ID, outcome storage.Outcome, now time.Time) {
	switch {
	case !outcome.Incomplete:
		p.round.results[endpoint] = complete
	case outcome.Lasting:
		p.round.results[endpoint] = staysIncomplete
	case outcome.Pending:
		p.round.results[endpoint] = ratePending
	default:
		p.round.results[endpoint] = incomplete
	}

	if source.Of(endpoint).StandsIn {
		p.onExporter = true
		p.recordStandIn(endpoint, outcome.Incomplete, now)
	} else if endpoint == p.status.Primary && !p.round.results[endpoint].mayMend() {
		p.onExporter = false
	}

	switch {
	case p.round.hasCompleteAnswer():
		p.schedule.cancelRetry(now)
	case outcome.Pending:
		p.schedule.retry(now)
	default:
		p.schedule.retryOnce(now)
	}
}

// isSettled reports whether the node has answered in full in this round, or has shown that it will not.
func (p *plan) isSettled() bool {
	return p.round.hasCompleteAnswer() || p.everyRuntimeSource(func(s *source.EndpointStatus) bool { return s.Failure != nil })
}

func (p *plan) everyRuntimeSource(is func(*source.EndpointStatus) bool) bool {
	return !slices.ContainsFunc(p.runtimeSources, func(endpoint source.ID) bool { return !is(p.status.Of(endpoint)) })
}

// currentStatus returns how scraping stands, for the node's snapshot.
func (p *plan) currentStatus(address string) source.Status {
	status := p.status
	status.Address, status.NextRound = address, p.schedule.next
	return status
}
