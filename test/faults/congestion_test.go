package faults

import (
	"fmt"
	"testing"
	"time"

	sim "github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

func TestFallbacksInALargeCluster(t *testing.T) {
	const others = 200
	crowd := func(r *rig) []*sim.Kubelet {
		for i := range others {
			r.add(sim.Node{Name: fmt.Sprint("other-", i), Addresses: internalIPs(fmt.Sprint("127.0.1.", i))})
		}
		r.warmUp()
		return r.kubelets[1:]
	}
	set := func(kubelets []*sim.Kubelet, faults sim.Faults) {
		for _, k := range kubelets {
			k.SetFaults(faults)
		}
	}
	// perRound is how often each endpoint is asked in a round, over all nodes, once a change has settled.
	perRound := func(r *rig) (requests [3]int) {
		const rounds = 2
		count := func(sign int) {
			for _, k := range r.kubelets {
				for endpoint, n := range k.Counts().Requests {
					requests[endpoint] += sign * n
				}
			}
		}
		r.wait(3 * round)
		count(-1)
		r.wait(rounds * round)
		count(+1)
		return [3]int{requests[0] / rounds, requests[1] / rounds, requests[2] / rounds}
	}

	run(t, "are rate-limited while every answer is slow, and only then", func(r *rig) {
		const limit = 5 * 15 // a round's
		kubelets := crowd(r)
		set(r.kubelets, sim.Faults{Replies: []sim.ReplyFault{{Delay: 12 * time.Second}}})
		got := perRound(r)
		if fallbacks := got[sim.Summary] + got[sim.Cadvisor]; got[sim.Resource] != others+1 || fallbacks > limit || fallbacks < limit*9/10 {
			r.Errorf("resource, summary and cAdvisor are asked %v times a round, want every node's first and %d fallbacks", got, limit)
		}

		// The kubelet's own word that its runtime is down is not rate-limited.
		r.SetFaults(sim.Faults{Runtime: sim.Crashed})
		r.wait(3 * round)
		before := r.Counts().Requests[sim.Cadvisor]
		r.expect(4*round, nodeFresh, podFresh)
		if got := r.Counts().Requests[sim.Cadvisor] - before; got != 4 {
			r.Errorf("a crashed node's cAdvisor was asked %d times in 4 rounds", got)
		}

		r.Heal()
		set(kubelets, sim.Faults{Runtime: sim.Hung})
		r.wait(2 * round)
		if got := perRound(r); got[sim.Cadvisor] != others {
			r.Errorf("cAdvisor is asked %d times a round, want once for each of %d hung nodes", got[sim.Cadvisor], others)
		}
	})

	run(t, "are not rate-limited for a slow minority, nor for slow cAdvisors", func(r *rig) {
		const slow, hung = 15, 125
		kubelets, delayed := crowd(r), []sim.ReplyFault{{Delay: 4 * time.Second}}
		set(kubelets[:slow], sim.Faults{Replies: delayed})
		set(kubelets[slow:slow+hung], sim.Faults{Runtime: sim.Hung, Replies: delayed})
		if got := perRound(r); got[sim.Cadvisor] != hung {
			r.Errorf("cAdvisor is asked %d times a round, want %d", got[sim.Cadvisor], hung)
		}
	})
}
