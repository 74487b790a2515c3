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

	run(t, "are rationed while every answer is slow, and only then", func(r *rig) {
		const ration = 5 * 15 // a round's
		kubelets := crowd(r)
		set(r.kubelets, sim.Faults{Replies: []sim.ReplyFault{{Delay: 12 * time.Second}}})
		got := perRound(r)
		if fallbacks := got[sim.Summary] + got[sim.Cadvisor]; got[sim.Resource] != others+1 || fallbacks > ration || fallbacks < ration*9/10 {
			r.Errorf("resource, summary and cAdvisor are asked %v times a round, want every node's first and %d fallbacks", got, ration)
		}

		r.Heal()
		set(kubelets, sim.Faults{Runtime: sim.Hung})
		r.wait(2 * round)
		if got := perRound(r); got[sim.Cadvisor] != others {
			r.Errorf("cAdvisor is asked %d times a round, want once for each of %d hung nodes", got[sim.Cadvisor], others)
		}
	})

	run(t, "are not rationed beside a slow minority", func(r *rig) {
		kubelets := crowd(r)
		set(kubelets[:others/4], sim.Faults{Replies: []sim.ReplyFault{{Delay: 4 * time.Second}}})
		set(kubelets[others/4:], sim.Faults{Runtime: sim.Hung})
		if got := perRound(r); got[sim.Cadvisor] != others*3/4 {
			r.Errorf("cAdvisor is asked %d times a round, want %d", got[sim.Cadvisor], others*3/4)
		}
	})
}
