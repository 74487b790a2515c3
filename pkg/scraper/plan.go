package scraper

import (
	"slices"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// plan is the record of one node's scraping, from which the rules decide what to ask.
// It does no I/O and reads no clock. It changes when a round begins, and when a request starts or ends.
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
	// failuresInARow counts, for an exporter's source, the answers in a row that have failed or fallen short.
	failuresInARow [source.Count]uint8
	// denialsToPass is how many more times a kubelet's source may give 403 with no back-off. Each reading renews it.
	denialsToPass [source.Count]uint8
}

// round is what has happened since the current round began.
type round struct {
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

func (r result) gaveValues() bool { return r >= incomplete && r <= complete }

// mayMend reports whether the reading left a gap that has not yet shown itself to last.
func (r result) mayMend() bool { return r == incomplete || r == ratePending }

// hasCompleteAnswer is about the kubelet. No one answer of an exporter covers the node and its pods.
func (r *round) hasCompleteAnswer() bool { return r.kubeletHas(complete) }

func (r *round) kubeletHas(wanted result) bool {
	for id := range source.Count {
		if r.results[id] == wanted && !source.Of(id).StandsIn {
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
	for id, last := range p.round.results {
		if last != waiting {
			p.round.results[id] = notAsked
		}
	}
	p.status.Primary = p.bestPrimary(now)
}

// setShared notes whether another Node has the same address. It takes effect with the next round.
func (p *plan) setShared(shared bool) {
	p.addressIsShared = shared
	if shared {
		p.status.PingedSince = time.Time{}
	}
}

// isSettled reports whether the node has answered in full in this round, or has shown that it will not.
func (p *plan) isSettled() bool {
	return p.round.hasCompleteAnswer() || p.everyRuntimeSource(func(s *source.EndpointStatus) bool { return s.Failure != nil })
}

func (p *plan) everyRuntimeSource(is func(*source.EndpointStatus) bool) bool {
	return !slices.ContainsFunc(p.runtimeSources, func(id source.ID) bool { return !is(p.status.Of(id)) })
}
