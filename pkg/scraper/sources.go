package scraper

import (
	"slices"
	"time"

	"github.com/holdfast-metrics/holdfast/internal/source"
	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// sourcesOf returns the sources that a node's kubelet has, the preferred one first.
func sourcesOf(node *sample.Node) []sample.Endpoint {
	if node.ResourcePath != "" {
		return []sample.Endpoint{sample.Resource}
	}
	preferred := sample.Resource // it has the finest times
	if node.Windows {
		preferred = sample.Summary // it has the only correct node CPU
	}

	sources := []sample.Endpoint{preferred}
	for endpoint := range sample.Endpoint(source.Count) {
		if s := source.Of(endpoint); endpoint != preferred && s.IsOn(node.Windows) && s.Server == source.Kubelet {
			sources = append(sources, endpoint)
		}
	}
	return sources
}

// bestPrimary returns the most preferred runtime source that is not backed off.
// There always is one, because recordRefusal never backs off the last.
func (p *plan) bestPrimary(now time.Time) sample.Endpoint {
	if p.addressIsShared && slices.Contains(p.sources, sample.Summary) && !p.backedOff(sample.Summary, now) {
		return sample.Summary // only it says which node is answering
	}
	i := slices.IndexFunc(p.runtimeSources, func(endpoint sample.Endpoint) bool { return !p.backedOff(endpoint, now) })
	return p.runtimeSources[i]
}

func (p *plan) backedOff(endpoint sample.Endpoint, now time.Time) bool {
	return now.Before(p.status.Of(endpoint).RestingUntil)
}

// recordRefusal lets another source be the primary, now that one is backed off.
func (p *plan) recordRefusal(now time.Time) {
	if p.everyRuntimeSource((*sample.EndpointStatus).Refused) {
		// The node has nothing else to turn to, so a permission that is granted must show in the next round.
		for _, endpoint := range p.sources {
			if !source.Of(endpoint).StandsIn {
				p.status.Of(endpoint).RestingUntil = time.Time{}
			}
		}
	}
	p.status.Primary = p.bestPrimary(now)
}
