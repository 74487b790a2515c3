package scraper

import (
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// passingDenials outlast a restart of kube-apiserver. It denies every request until it
// has read the roles (kubernetes#121635), and a kubelet remembers a denial for 30 s.
const passingDenials = 5

// requestStarted notes that a request has been sent.
func (p *plan) requestStarted(id source.ID, now time.Time) {
	p.round.results[id], p.status.Of(id).WaitingSince = waiting, now
}

// requestEnded notes how a request has ended, and arranges what follows from that. Without a failure,
// the outcome is what storage made of the reading. For a probe, Incomplete means that it left a doubt.
func (p *plan) requestEnded(id source.ID, failure *source.Failure, outcome storage.Outcome, now time.Time) {
	makesValues := id != source.Ping && !p.isProbe(id, now)
	p.status = p.statusAfter(id, failure, now)
	if failure == nil {
		p.denialsToPass[id] = passingDenials
	} else if failure.Cause == holdfast.CauseForbidden && p.denialsToPass[id] > 0 {
		p.denialsToPass[id]--
	}
	switch {
	case failure != nil:
		p.round.results[id] = failed
	case makesValues:
		p.round.results[id] = resultOf(outcome)
	default:
		p.round.results[id] = answered
	}

	result := p.round.results[id]
	switch {
	case id == source.Ping:
		if failure == nil && p.status.PingedSince.IsZero() && runtimeIsSuspect(p, now) {
			p.status.PingedSince = now
		}
	case source.Of(id).StandsIn:
		p.onExporter = p.onExporter || result.gaveValues()
		p.countExporterFailure(id, failure != nil || outcome.Incomplete, now)
	case p.status.Of(id).WasRefused():
		p.replacePrimary(now)
	case id == p.status.Primary && failure != nil && !p.round.hasCompleteAnswer():
		p.schedule.retryOnce(now)
	case id == p.status.Primary && failure == nil && !result.mayMend():
		p.onExporter = false
	}

	switch {
	case !result.gaveValues():
	case p.round.hasCompleteAnswer():
		p.schedule.cancelRetry(now)
	case outcome.Pending && id == source.Resource:
		p.schedule.retryAnew(p.status.Of(id).Asked, now) // for every source, this would put off an exporter's first rate
	case outcome.Pending:
		p.schedule.retry(now)
	default:
		p.schedule.retryOnce(now)
	}
}

// statusAfter returns the status that the end of a request leads to. Storage needs it before the outcome is known.
func (p *plan) statusAfter(id source.ID, failure *source.Failure, now time.Time) source.Status {
	status, from, before := p.status, source.Of(id), p.status.Of(id)
	if source.MayBeRuntime(id, failure) && before.Overdue(now, p.timeout) {
		// The kubelet reports an error when it gives up on its runtime, two minutes into a hang.
		failure = new(*failure)
		failure.Cause = holdfast.CauseHung
	}
	after := status.Of(id)
	*after = source.EndpointStatus{Asked: before.WaitingSince, Ended: now, Failure: failure}
	if wait := p.backOff(id, failure); wait > 0 {
		after.BackedOffUntil = now.Add(wait)
	}

	switch {
	case id == source.Ping && failure != nil:
		status.PingedSince, status.PingFailed = time.Time{}, now
	case from.NeedsRuntime && failure == nil:
		status.PingedSince, status.LastStats = time.Time{}, now
	case from.NeedsRuntime && !after.WasRefused() && !source.MayBeRuntime(id, failure):
		status.PingedSince = time.Time{}
	}
	return status
}

// backOff returns how long a source is left alone for a failure that is about to be noted. An exporter's
// first two may pass: one failure is not a configuration, and nor is one that the retry meets again.
func (p *plan) backOff(id source.ID, failure *source.Failure) time.Duration {
	switch isExporter := source.Of(id).StandsIn; {
	case failure == nil, id == source.Ping,
		isExporter && (p.status.Of(id).Failure == nil || p.failuresInARow[id] < 2),
		!isExporter && failure.Cause == holdfast.CauseForbidden && p.denialsToPass[id] > 0:
		return 0
	default:
		return failure.Cause.Info().From(isExporter).BackOff
	}
}

func resultOf(outcome storage.Outcome) result {
	switch {
	case !outcome.Incomplete:
		return complete
	case outcome.Lasting:
		return staysIncomplete
	case outcome.Pending:
		return ratePending
	default:
		return incomplete
	}
}
