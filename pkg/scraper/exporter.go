package scraper

import (
	"slices"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// This file has the parts of the plan and the rules that are about a node's exporter.

const (
	// probeInterval is how often a healthy node's exporter is asked, to show that it could stand in.
	probeInterval = 10 * time.Minute
	// firstReprobe is the wait after an answer that has failed or left a doubt. It doubles with each further one, up to mostDoubts.
	firstReprobe = 10 * time.Second
	mostDoubts   = 4
)

// addExporter gives the node the exporter for its operating system, if that is turned on.
// A virtual node, or one with a path of its own, is not a machine that an exporter could describe.
func (p *plan) addExporter(isOn func(source.ID) bool) {
	for endpoint := range source.Count {
		s := source.Of(endpoint)
		if s.StandsIn && s.IsOn(p.node.Windows) && isOn(endpoint) && !p.node.Virtual && p.node.ResourcePath == "" {
			p.sources, p.status.HasExporter = append(p.sources, endpoint), true
		}
	}
}

// recordProbe notes that an exporter's reading has made no values, because the kubelet gives them.
func (p *plan) recordProbe(endpoint source.ID, leftDoubt bool) {
	p.round.results[endpoint] = answered
	p.recordDoubt(endpoint, leftDoubt)
}

// recordDoubt notes whether an exporter's answer has failed or fallen short.
func (p *plan) recordDoubt(endpoint source.ID, doubt bool) {
	if doubt {
		p.doubts[endpoint] = min(p.doubts[endpoint]+1, mostDoubts)
	} else {
		p.doubts[endpoint] = 0
	}
}

// failureMayPass reports whether a failure that is about to be recorded is too new for a back-off. One failure
// is not a configuration, and nor is one that the retry meets again.
func (p *plan) failureMayPass(endpoint source.ID) bool {
	return source.Of(endpoint).StandsIn && (p.status.Of(endpoint).Failure == nil || p.doubts[endpoint] < 2)
}

// probeWait returns how long after the last probe the source calls for the next.
func (p *plan) probeWait(endpoint source.ID) time.Duration {
	if p.doubts[endpoint] == 0 {
		return probeInterval
	}
	return firstReprobe << (p.doubts[endpoint] - 1)
}

// recordStandIn is recordDoubt for an answer that was needed. The first that falls short is tried again before the values go stale.
func (p *plan) recordStandIn(endpoint source.ID, fellShort bool, now time.Time) {
	if fellShort && p.doubts[endpoint] == 0 && exporterIsNeeded(p, now) {
		p.schedule.retry(now)
	}
	p.recordDoubt(endpoint, fellShort)
}

// theExporter is the exporter's source for the node, and once that has answered, its source for
// pods. Only one request is in flight, because windows_exporter serves one at a time.
func theExporter(p *plan, endpoint source.ID) bool {
	s := source.Of(endpoint)
	if !s.StandsIn || p.anyExporterSource(func(e source.ID) bool { return p.round.results[e] == waiting }) {
		return false
	}
	return s.GivesNode || p.anyExporterSource(func(e source.ID) bool { return source.Of(e).GivesNode && p.hasAnswered(e) })
}

// exporterIsNeeded holds while the kubelet gives no readings, and then until its rates are ready again.
func exporterIsNeeded(p *plan, now time.Time) bool {
	handingBack := p.onExporter && p.round.results[p.status.Primary].mayMend() && !p.round.hasCompleteAnswer()
	return handingBack || givesNoStats(p, now) && cadvisorIsDown(p, now)
}

// cadvisorIsDown reports whether the node has no cAdvisor that gives readings.
func cadvisorIsDown(p *plan, now time.Time) bool {
	status := p.status.Of(source.Cadvisor)
	switch {
	case !slices.Contains(p.sources, source.Cadvisor), status.Failure != nil && p.round.results[source.Cadvisor] != notAsked, p.backedOff(source.Cadvisor, now):
		return true
	case status.Ended.After(p.status.LastStats):
		return status.Overdue(now, p.hangWait()) // it has been standing in
	default:
		return status.Overdue(now, p.firstAnswerWait())
	}
}

// probeIsDue holds if the kubelet has just answered, and the exporter has not been asked lately or is half-way through a probe.
func probeIsDue(p *plan, now time.Time) bool {
	isDue := p.anyExporterSource(func(e source.ID) bool {
		// Every probe begins with the node, whichever source it is for.
		return !p.backedOff(e, now) && p.anyExporterSource(func(node source.ID) bool {
			return source.Of(node).GivesNode && now.Sub(p.status.Of(node).Asked) >= p.probeWait(e)
		})
	})
	probeHasBegun := p.anyExporterSource(func(e source.ID) bool { return p.hasAnswered(e) && !p.onExporter })
	return p.hasAnswered(p.status.Primary) && (isDue || probeHasBegun)
}

// hasAnswered reports whether the source has given a reading in this round.
func (p *plan) hasAnswered(endpoint source.ID) bool {
	result := p.round.results[endpoint]
	return result != notAsked && result != waiting && result != failed
}

func (p *plan) anyExporterSource(is func(source.ID) bool) bool {
	return slices.ContainsFunc(p.sources, func(e source.ID) bool { return source.Of(e).StandsIn && is(e) })
}
