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
	// firstReprobe is the wait after an answer that has failed or left a doubt. It doubles with each further one that is counted.
	firstReprobe        = 10 * time.Second
	mostFailuresCounted = 4
)

// addExporter gives the node the exporter for its operating system, if that is turned on.
// A virtual node, or one with a path of its own, is not a machine that an exporter could describe.
func (p *plan) addExporter(isOn func(source.ID) bool) {
	for id := range source.Count {
		s := source.Of(id)
		if s.StandsIn && s.IsOn(p.node.Windows) && isOn(id) && !p.node.Virtual && p.node.ResourcePath == "" {
			p.sources, p.status.HasExporter = append(p.sources, id), true
		}
	}
}

// isProbe reports whether an answer is only to be compared with the kubelet's, because that gives the values.
func (p *plan) isProbe(id source.ID, now time.Time) bool {
	return source.Of(id).StandsIn && !exporterIsNeeded(p, now)
}

// countExporterFailure notes whether an exporter's answer has failed or fallen short.
// If it was needed, the first that does is tried again before the values go stale.
func (p *plan) countExporterFailure(id source.ID, fellShort bool, now time.Time) {
	if !fellShort {
		p.failuresInARow[id] = 0
		return
	}
	if p.failuresInARow[id] == 0 && p.round.results[id] != answered && exporterIsNeeded(p, now) {
		p.schedule.retry(now)
	}
	p.failuresInARow[id] = min(p.failuresInARow[id]+1, mostFailuresCounted)
}

// probeWait returns how long after the last probe the source calls for the next.
func (p *plan) probeWait(id source.ID) time.Duration {
	if p.failuresInARow[id] == 0 {
		return probeInterval
	}
	return firstReprobe << (p.failuresInARow[id] - 1)
}

// theExporter is the exporter's source for the node, and once that has answered, its source for
// pods. Only one request is in flight, because windows_exporter serves one at a time.
func theExporter(p *plan, id source.ID) bool {
	s := source.Of(id)
	if !s.StandsIn || p.anyExporterSource(func(e source.ID) bool { return p.round.results[e] == waiting }) {
		return false
	}
	return s.GivesNode || p.anyExporterSource(func(e source.ID) bool { return source.Of(e).GivesNode && p.hasAnswered(e) })
}

// exporterIsNeeded holds while the kubelet gives no readings, and then until its rates are ready again.
func exporterIsNeeded(p *plan, now time.Time) bool {
	handingBack := p.onExporter && p.round.results[p.status.Primary].mayMend() && !p.round.hasCompleteAnswer()
	lacksNode := p.node.Windows && primaryIsSlow(p, now) // no other source of the kubelet's has its CPU
	return handingBack || lacksNode || givesNoStats(p, now) && cadvisorIsDown(p, now)
}

// cadvisorIsDown reports whether the node has no cAdvisor that gives readings promptly.
func cadvisorIsDown(p *plan, now time.Time) bool {
	status := p.status.Of(source.Cadvisor)
	switch {
	case !slices.Contains(p.sources, source.Cadvisor), status.Failure != nil && p.round.results[source.Cadvisor] != notAsked, p.backedOff(source.Cadvisor, now):
		return true
	case status.Ended.After(p.status.LastStats) && status.WasLate(p.hangWait()):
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
func (p *plan) hasAnswered(id source.ID) bool {
	result := p.round.results[id]
	return result != notAsked && result != waiting && result != failed
}

func (p *plan) anyExporterSource(is func(source.ID) bool) bool {
	return slices.ContainsFunc(p.sources, func(e source.ID) bool { return source.Of(e).StandsIn && is(e) })
}
