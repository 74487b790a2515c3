package scraper

import (
	"slices"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// sourcesOf returns the sources that a node's kubelet has, the preferred one first.
func sourcesOf(node *cluster.Node) []source.ID {
	if node.ResourcePath != "" {
		return []source.ID{source.Resource}
	}
	preferred := source.Resource // it has the finest times
	if node.Windows {
		preferred = source.Summary // it has the only correct node CPU
	}

	sources := []source.ID{preferred}
	for id := range source.Count {
		if s := source.Of(id); id != preferred && s.IsOn(node.Windows) && s.Server == source.Kubelet {
			sources = append(sources, id)
		}
	}
	return sources
}

// bestPrimary returns the most preferred runtime source that is not backed off.
// There always is one, because replacePrimary never backs off the last.
func (p *plan) bestPrimary(now time.Time) source.ID {
	// Only the summary says which node is answering, and has the gauges that give first values with no second sample.
	if (p.addressIsShared || p.status.LastStats.IsZero()) && slices.Contains(p.sources, source.Summary) && !p.backedOff(source.Summary, now) {
		return source.Summary
	}
	i := slices.IndexFunc(p.runtimeSources, func(id source.ID) bool { return !p.backedOff(id, now) })
	return p.runtimeSources[i]
}

func (p *plan) backedOff(id source.ID, now time.Time) bool {
	return now.Before(p.status.Of(id).BackedOffUntil)
}

// replacePrimary lets another source be the primary, now that one is backed off.
func (p *plan) replacePrimary(now time.Time) {
	if p.everyRuntimeSource((*source.EndpointStatus).WasRefused) {
		// The node has nothing else to turn to, so a permission that is granted must show in the next round.
		for _, id := range p.sources {
			if !source.Of(id).StandsIn {
				p.status.Of(id).BackedOffUntil = time.Time{}
			}
		}
	}
	p.status.Primary = p.bestPrimary(now)
}
