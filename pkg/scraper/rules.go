package scraper

import (
	"cmp"
	"slices"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// rule says which sources to ask in one situation. Its functions change nothing.
type rule struct {
	when func(p *plan, now time.Time) bool
	ask  func(p *plan, id source.ID) bool
	// rateLimited is for a rule that reacts to slowness, which may be holdfast's own. See congestion.
	rateLimited bool
}

// rules is the scrape plan. Keep the table in docs/architecture.md in step with it.
// They are looked at whenever a round begins, a request ends or a request becomes overdue.
// A source is asked at most once in a round, by the first rule that calls for it. The order of the rows is not
// that of time: in a hang, cAdvisor is asked at half the timeout, and the secondary at the full timeout.
var rules = []rule{
	{when: always, ask: thePrimary},
	{when: parallelMode, ask: theSecondary},
	{when: primaryFailed, ask: theSecondary},
	{when: primaryIncomplete, ask: theSecondary},
	{when: primaryOverdue, ask: theSecondary, rateLimited: true},
	{when: runtimeFails, ask: only(source.Cadvisor)},
	{when: givesNoStats, ask: only(source.Cadvisor), rateLimited: true},
	{when: runtimeIsSuspect, ask: only(source.Ping), rateLimited: true},
	{when: answersStayIncomplete, ask: only(source.Cadvisor), rateLimited: true},
	{when: exporterIsNeeded, ask: theExporter, rateLimited: true},
	{when: probeIsDue, ask: theExporter, rateLimited: true},
}

// request is a source to ask now.
type request struct {
	id          source.ID
	rateLimited bool
}

// due returns the requests that the rules call for and that this round has not made yet.
func (p *plan) due(now time.Time) []request {
	var due []request
	for _, id := range p.sources {
		if p.round.results[id] != notAsked || p.backedOff(id, now) {
			continue
		}
		if i := slices.IndexFunc(rules, func(r rule) bool { return r.ask(p, id) && r.when(p, now) }); i >= 0 {
			due = append(due, request{id, rules[i].rateLimited})
		}
	}
	return due
}

// nextDeadline returns when a rule may next apply if no answer comes first: at the
// next round, or when a request has waited for one of the times that the rules go by.
func (p *plan) nextDeadline(now time.Time) time.Time {
	next := p.schedule.next
	for _, id := range p.sources {
		since := p.status.Of(id).WaitingSince // if it is zero, its deadlines are long past
		for _, wait := range [...]time.Duration{p.firstAnswerWait(), p.hangWait(), p.timeout} {
			if deadline := since.Add(wait); deadline.After(now) && deadline.Before(next) {
				next = deadline
			}
		}
	}
	return next
}

// firstAnswerWait is how long a source gets to show that it works, when it is first asked and time is short.
func (p *plan) firstAnswerWait() time.Duration { return p.timeout / 20 }

// hangWait is how long the runtime may be silent before a fallback is asked. That is soon enough for the
// fallback to answer before the values go stale. An exporter must answer twice by then, so it is asked sooner.
func (p *plan) hangWait() time.Duration {
	if p.status.HasExporter {
		return p.timeout * 2 / 5
	}
	return p.timeout / 2
}

// thePrimary is the source that a healthy node is asked for.
func thePrimary(p *plan, id source.ID) bool { return id == p.status.Primary }

// theSecondary is any other source that gets its figures from the container runtime, as the primary does.
func theSecondary(p *plan, id source.ID) bool {
	return id != p.status.Primary && source.Of(id).NeedsRuntime
}

func only(wanted source.ID) func(*plan, source.ID) bool {
	return func(_ *plan, id source.ID) bool { return id == wanted }
}

func always(*plan, time.Time) bool { return true }

func parallelMode(p *plan, _ time.Time) bool { return p.parallel }

func primaryFailed(p *plan, _ time.Time) bool { return p.round.results[p.status.Primary] == failed }

// primaryIncomplete holds if the primary's answer left something without a value, and another source may have it.
// That goes for a rate that is pending too: the summary has gauges, and the resource endpoint has times fine enough for a short window.
func primaryIncomplete(p *plan, _ time.Time) bool {
	return p.round.results[p.status.Primary].gaveValues() && !p.round.hasCompleteAnswer()
}

func primaryOverdue(p *plan, now time.Time) bool {
	return p.status.Of(p.status.Primary).Overdue(now, p.timeout)
}

// runtimeFails holds if the runtime gives no readings, and the primary's trouble is an error and not a timeout.
func runtimeFails(p *plan, now time.Time) bool {
	return givesNoStats(p, now) && !primaryTimesOut(p, now)
}

// runtimeIsSuspect holds if no stats come, and the primary is silent now or has told of a runtime error in this round.
// It never holds where the answer to a ping would prove nothing: no runtime need stand behind
// a virtual node, and at a shared address the kubelet may be another node's.
func runtimeIsSuspect(p *plan, now time.Time) bool {
	primary := p.status.Of(p.status.Primary)
	silent := primary.Overdue(now, p.hangWait()) && primary.Stage != source.StageBody
	return !p.node.Virtual && !p.addressIsShared && givesNoStats(p, now) &&
		(silent || primaryFailed(p, now) && source.MayBeRuntime(p.status.Primary, primary.Failure))
}

// answersStayIncomplete holds if every runtime source has had its turn in this round,
// and a gap that earlier answers had too is still there.
func answersStayIncomplete(p *plan, now time.Time) bool {
	stillToCome := func(id source.ID) bool {
		result := p.round.results[id]
		return result == waiting || result == notAsked && !p.backedOff(id, now)
	}
	return p.round.kubeletHas(staysIncomplete) && !p.round.hasCompleteAnswer() &&
		!slices.ContainsFunc(p.runtimeSources, stillToCome)
}

// givesNoStats reports whether no source that needs the container runtime is giving readings.
func givesNoStats(p *plan, now time.Time) bool {
	primary := p.status.Of(p.status.Primary)
	answeredPromptly := func(id source.ID) bool {
		status := p.status.Of(id)
		return status.Failure == nil && status.Ended.After(cmp.Or(primary.WaitingSince, primary.Asked)) && !status.WasLate(p.hangWait())
	}
	if primaryIsSlow(p, now) && !slices.ContainsFunc(p.runtimeSources, answeredPromptly) {
		return true // nothing has come since the primary was asked, or only what may be old
	}
	for _, id := range p.runtimeSources {
		status := p.status.Of(id)
		failedSinceLastReading := status.Failure != nil && !status.Ended.Before(p.status.LastStats)
		refusedSecondary := id != p.status.Primary && status.WasRefused()
		if !failedSinceLastReading && !refusedSecondary && !status.Overdue(now, p.hangWait()) {
			return false
		}
	}
	return true
}

// primaryIsSlow reports whether the primary is silent now, or its last answer came so late that it may have been old.
func primaryIsSlow(p *plan, now time.Time) bool {
	primary := p.status.Of(p.status.Primary)
	return primary.Overdue(now, p.hangWait()) || primary.Failure == nil && primary.WasLate(p.timeout)
}

// primaryTimesOut reports whether the primary is slow now, or last failed in a way that slowness can cause.
func primaryTimesOut(p *plan, now time.Time) bool {
	primary := p.status.Of(p.status.Primary)
	return primaryIsSlow(p, now) ||
		primary.Failure != nil && (primary.Failure.Cause.Reason() == holdfast.ReasonTimeout || primary.Failure.Cause == holdfast.CauseUnreachable)
}
