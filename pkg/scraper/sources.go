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
	for endpoint := range source.Count {
		if s := source.Of(endpoint); endpoint != preferred && s.IsOn(node.Windows) && s.Server == source.Kubelet {
			sources = append(sources, endpoint)
		}
	}
	return sources
}

// bestPrimary returns the most preferred runtime source that is not backed off.
// There always is one, because recordRefusal never backs off the last.
func (p *plan) bestPrimary(now time.Time) source.ID {
	if p.addressIsShared && slices.Contains(p.sources, source.Summary) && !p.backedOff(source.Summary, now) {
		return source.Summary // only it says which node is answering
	}
	i := slices.IndexFunc(p.runtimeSources, func(endpoint source.ID) bool { return !p.backedOff(endpoint, now) })
	return p.runtimeSources[i]
}

func (p *plan) backedOff(endpoint source.ID, now time.Time) bool {
	return now.Before(p.status.Of(endpoint).RestingUntil)
}

// recordRefusal lets another source be the primary, now that one is backed off.
func (p *plan) recordRefusal(now time.Time) {
	if p.everyRuntimeSource((*source.EndpointStatus).Refused) {
		// The node has nothing else to turn to, so a permission that is granted must show in the next round.
		for _, endpoint := range p.sources {
			if !source.Of(endpoint).StandsIn {
				p.status.Of(endpoint).RestingUntil = time.Time{}
			}
		}
	}
	p.status.Primary = p.bestPrimary(now)
}
