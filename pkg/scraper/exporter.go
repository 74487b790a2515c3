package scraper

import (
	"cmp"
	"slices"
	"time"

	"github.com/holdfast-metrics/holdfast/internal/source"
	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// This file has the parts of the plan and the rules that are about a node's exporter.

const (
	// probeInterval is how often a healthy node's exporter is asked, to show that it could stand in.
	probeInterval = 10 * time.Minute
	// After an answer that failed or left a doubt, the next probe comes sooner. The wait doubles from the first to the last.
	firstReprobe, lastReprobe = 10 * time.Second, 80 * time.Second
)

// addExporter gives the node the exporter for its operating system, if that is turned on.
// A virtual node, or one with a path of its own, is not a machine that an exporter could describe.
func (p *plan) addExporter(isOn func(sample.Endpoint) bool) {
	for endpoint := range sample.Endpoint(source.Count) {
		s := source.Of(endpoint)
		if s.StandsIn && s.IsOn(p.node.Windows) && isOn(endpoint) && !p.node.Virtual && p.node.ResourcePath == "" {
			p.sources, p.status.HasExporter = append(p.sources, endpoint), true
		}
	}
}

// recordProbe notes that an exporter's reading has made no values, because the kubelet gives them.
func (p *plan) recordProbe(endpoint sample.Endpoint, leftDoubt bool) {
	p.round.results[endpoint] = answered
	p.recordDoubt(endpoint, leftDoubt)
}

// recordDoubt notes whether an exporter's answer has failed or fallen short.
func (p *plan) recordDoubt(endpoint sample.Endpoint, doubt bool) {
	switch {
	case !doubt:
		p.reprobeAfter[endpoint] = 0
	case p.reprobeAfter[endpoint] == 0:
		p.reprobeAfter[endpoint] = firstReprobe
	default:
		p.reprobeAfter[endpoint] = min(2*p.reprobeAfter[endpoint], lastReprobe)
	}
}

// recordStandIn is recordDoubt for an answer that was needed. The first that falls short is tried again before the values go stale.
func (p *plan) recordStandIn(endpoint sample.Endpoint, fellShort bool, now time.Time) {
	if fellShort && p.reprobeAfter[endpoint] == 0 && exporterIsNeeded(p, now) {
		p.schedule.retry(now)
	}
	p.recordDoubt(endpoint, fellShort)
}

// theExporter is the exporter's source for the node, and once that has answered, its source for
// pods. Only one request is in flight, because windows_exporter serves one at a time.
func theExporter(p *plan, endpoint sample.Endpoint) bool {
	s := source.Of(endpoint)
	if !s.StandsIn || p.anyExporterSource(func(e sample.Endpoint) bool { return p.round.results[e] == waiting }) {
		return false
	}
	return s.GivesNode || p.anyExporterSource(func(e sample.Endpoint) bool { return source.Of(e).GivesNode && p.hasAnswered(e) })
}

// exporterIsNeeded holds while the kubelet gives no readings, and then until its rates are ready again.
func exporterIsNeeded(p *plan, now time.Time) bool {
	handingBack := p.onExporter && p.round.results[p.status.Primary].mayMend() && !p.round.hasCompleteAnswer()
	return handingBack || givesNoStats(p, now) && cadvisorIsDown(p, now)
}

// cadvisorIsDown reports whether the node has no cAdvisor that gives readings.
func cadvisorIsDown(p *plan, now time.Time) bool {
	status := p.status.Of(sample.Cadvisor)
	switch {
	case !slices.Contains(p.sources, sample.Cadvisor), status.Failure != nil && p.round.results[sample.Cadvisor] != notAsked, p.backedOff(sample.Cadvisor, now):
		return true
	case status.Ended.After(p.status.LastStats):
		return status.Overdue(now, p.hangWait()) // it has been standing in
	default:
		return status.Overdue(now, p.firstAnswerWait())
	}
}

// probeIsDue holds if the kubelet has just answered, and the exporter has not been asked lately or is half-way through a probe.
func probeIsDue(p *plan, now time.Time) bool {
	isDue := p.anyExporterSource(func(e sample.Endpoint) bool {
		wait := cmp.Or(p.reprobeAfter[e], probeInterval)
		// Every probe begins with the node, whichever source it is for.
		return !p.backedOff(e, now) && p.anyExporterSource(func(node sample.Endpoint) bool {
			return source.Of(node).GivesNode && now.Sub(p.status.Of(node).Asked) >= wait
		})
	})
	probeHasBegun := p.anyExporterSource(func(e sample.Endpoint) bool { return p.hasAnswered(e) && !p.onExporter })
	return p.hasAnswered(p.status.Primary) && (isDue || probeHasBegun)
}

// hasAnswered reports whether the source has given a reading in this round.
func (p *plan) hasAnswered(endpoint sample.Endpoint) bool {
	result := p.round.results[endpoint]
	return result != notAsked && result != waiting && result != failed
}

func (p *plan) anyExporterSource(is func(sample.Endpoint) bool) bool {
	return slices.ContainsFunc(p.sources, func(e sample.Endpoint) bool { return source.Of(e).StandsIn && is(e) })
}
