package faults

import (
	"fmt"
	"testing"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/scraper"
	sim "github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

// These tests follow the principles in docs/values.md. Each figure in them needs a second piece of evidence.

// steady is for a fault that must cost nothing once there have been two samples.
func steady(r *rig) {
	r.wait(2 * round)
	r.expect(6*time.Minute, nodeFresh, podFresh, diagnosed(""))
}

func inParallel(_ *sim.Node, config *scraper.Config) { config.Parallel = true }

func TestAZeroMayBeAPlaceholder(t *testing.T) {
	zeroWhileYoung := eachContainer(func(s *sim.Sample) {
		if s.Time.Sub(s.Start) < 15*time.Second {
			s.CPUCores = 0
		}
	})
	for offset := time.Duration(0); offset < round; offset += 1700 * time.Millisecond {
		for mode, setup := range map[string]setup{"adaptive": linux, "parallel": inParallel} {
			run(t, fmt.Sprintf("a container restarts %s into a round, %s", offset, mode), func(r *rig) {
				r.warmUp()
				r.wait(offset)
				r.Restart("default", "web", "app")
				r.report()
				r.expect(2*time.Minute, podRight)
			}, fromStart(zeroWhileYoung), setup)
		}
	}
	run(t, "an idle container's first gauge of 0 counts", func(r *rig) {
		r.wait(time.Millisecond)
		r.expect(time.Minute, podUses(use{0, sim.MiB}))
	}, fromStart(eachContainer(func(s *sim.Sample) { s.CPUSeconds, s.CPUCores = 0.03, 0 })),
		withPod(sim.Pod{Name: "web", Containers: []sim.Container{{Name: "app", Load: sim.Load{Memory: sim.MiB}}}}))

	onBoth(t, "every working set is 0, and then only one container is left", func(r *rig) {
		r.wait(2 * round)
		r.SetState("default", "web", "proxy", sim.Waiting)
		r.report()
		r.expect(3*time.Minute, diagnosed(holdfast.CauseMemoryUnreliable))
	}, fromStart(eachContainer(func(s *sim.Sample) { s.Memory = 0 })))

	onBoth(t, "every working set drops to 0", func(r *rig) {
		r.warmUp()
		r.spoil(noMemoryInAnyContainer())
		r.expect(3*round, func(r *rig) error {
			if r.podView().Value.MemoryUnreliable {
				return nil
			}
			return podFresh(r)
		})
		r.SetLoad("default", "web", "app", sim.Load{Cores: 0.5})
		r.wait(4 * round)
		r.expect(2*time.Minute, nodeFresh, diagnosed(holdfast.CauseMemoryUnreliable), func(r *rig) error {
			if view := r.podView(); !view.Value.MemoryUnreliable {
				return fmt.Errorf("the memory of %+v is served", *view.Value)
			}
			return podUses(use{500, 0}, use{100, 0})(r)
		})
		r.SetLoad("default", "web", "app", web().Containers[0].Load)
		r.Heal()
		r.wait(4 * round)
		r.expect(round, podFresh, diagnosed(""))
	})
}

func TestTheAPISaysWhatExists(t *testing.T) {
	onBoth(t, "40 containers that the pod does not have", steady, fromStart(strangers(40, false)))
	onBoth(t, "new names in each round", steady, fromStart(strangers(40, true)))
}

func TestTheCounterOutranksTheMetadata(t *testing.T) {
	run(t, "the start time is always 40 s before the sample, and the summary is forbidden", steady, fromStart(driftingStart(), forbid(sim.Summary)))
	onBoth(t, "the start time is always 40 s before the sample", steady, fromStart(driftingStart()))
	onBoth(t, "the start time begins to drift", func(r *rig) {
		r.warmUp()
		r.spoil(driftingStart())
		r.expect(3*round, podRight)
		steady(r)
	})
	run(t, "kwok, which has only /metrics/resource", steady, fromStart(likeKwok(), status(404, sim.Summary, sim.Cadvisor)),
		func(node *sim.Node, _ *scraper.Config) { node.Refresh = time.Millisecond })
}

func TestCapacityIsAHint(t *testing.T) {
	small := func(node *sim.Node, _ *scraper.Config) {
		node.MemoryBytes, node.Load = 1208*sim.MiB, sim.Load{Cores: 1, Memory: sim.GiB}
	}
	nodeUses := func(u use) check { return func(r *rig) error { return fresh("node", r.nodeView(), u) } }

	onBoth(t, "over twice the memory from the start", func(r *rig) {
		r.wait(2 * round)
		r.expect(6*time.Minute, nodeUses(use{1000, 2420 * sim.MiB}), podFresh, diagnosed(holdfast.CauseCapacityOutOfDate))
	}, small, func(node *sim.Node, _ *scraper.Config) { node.Load.Memory = 2420 * sim.MiB })
	for name, load := range map[string]sim.Load{"memory": {Cores: 1, Memory: 3474 * sim.MiB}, "CPU": {Cores: 12, Memory: sim.GiB}} {
		onBoth(t, "the node's "+name+" grows past it", func(r *rig) {
			r.wait(time.Minute)
			r.SetNodeLoad(load)
			r.wait(5 * round)
			r.expect(6*time.Minute, nodeUses(use{load.Cores * 1000, load.Memory}), diagnosed(holdfast.CauseCapacityOutOfDate))
		}, small)
	}
	onBoth(t, "over 16 times is no measurement", func(r *rig) {
		r.warmUp()
		r.SetNodeLoad(sim.Load{Cores: 1, Memory: 17 * 16 * sim.GiB})
		r.wait(2*round + staleAfter)
		r.expect(2*time.Minute, nodeStale(holdfast.ReasonIncomplete))
		if got, want := r.diagnose().Detail, "the node: a figure is negative, or more than the node can use"; got != want {
			r.Errorf("the detail is %q, want %q", got, want)
		}
	})
}

// The Node says 2 cores, and one rate falls between the old use and the new (kubernetes#67500).
func TestUseRisesPastCapacityBetweenTwoSamples(t *testing.T) {
	for name, faults := range map[string]sim.Faults{"": {}, ", as the runtime hangs": {Runtime: sim.Hung}} {
		for offset := time.Duration(0); offset < round; offset += 2 * time.Second {
			run(t, fmt.Sprint(offset, " into a round", name), func(r *rig) {
				r.warmUp()
				r.wait(offset)
				r.SetFaults(faults)
				r.SetNodeLoad(sim.Load{Cores: 5.5, Memory: 2 * sim.GiB})
				r.SetLoad("default", "web", "app", sim.Load{Cores: 5.3, Memory: 200 * sim.MiB})
				r.wait(8 * round)
				r.expect(2*time.Minute, podUses(use{5300, 200 * sim.MiB}, proxyUse),
					func(r *rig) error { return fresh("node", r.nodeView(), use{5500, 2 * sim.GiB}) })
				if faults.Runtime == sim.Healthy {
					r.expect(time.Second, diagnosed(holdfast.CauseCapacityOutOfDate))
				}
			}, func(node *sim.Node, _ *scraper.Config) { node.Cores = 2 })
		}
	}
}

func TestAmbiguityIsNotSettledByGuessing(t *testing.T) {
	for name, counter := range map[string]float64{"a low counter": 9, "a high counter": 90_000, "a counter just above the live one": 735} {
		twin := on(deadTwin(counter), sim.Resource)
		run(t, "from the start, with "+name, steady, fromStart(twin))
		run(t, "from the start and with no summary, with "+name, steady, fromStart(twin, forbid(sim.Summary)))
		run(t, "later, with "+name, func(r *rig) {
			r.warmUp()
			r.spoil(twin)
			r.expect(3*time.Minute, podRight)
			r.expect(time.Minute, podFresh)
		})
	}
	onlyResource := status(404, sim.Summary, sim.Cadvisor)
	run(t, "the dead one has zeros, and no source can tell", func(r *rig) {
		r.wait(2 * round)
		steady(r)
	}, fromStart(deadTwin(0), onlyResource))
	run(t, "the live one has zeros, and no source can tell", func(r *rig) {
		r.expect(5*time.Minute, func(r *rig) error {
			if view := r.podView(); view.State == holdfast.StateFresh {
				return fmt.Errorf("the dead instance is served: %+v", *view.Value)
			}
			return nil
		})
	}, fromStart(deadTwin(9), editApp((*sim.Sample).Zero), onlyResource))
	run(t, "with no source that can tell", func(r *rig) {
		r.expect(3*round, podMissing)
		r.wait(2 * round)
		if pods := r.diagnose().Pods; len(pods) != 1 || pods[0].Detail != "app: the answer lists several instances that cannot be told apart" {
			r.Errorf("the diagnosis lists %+v", pods)
		}
	}, fromStart(deadTwin(9), onlyResource))
}

func TestAFallbackMustAgree(t *testing.T) {
	for name, other := range map[string]sim.ReplyFault{
		"a lower counter":  sandboxHelper(),
		"a higher counter": on(eachContainer(func(s *sim.Sample) { s.CPUSeconds *= 3 }), sim.Cadvisor),
	} {
		run(t, name, func(r *rig) {
			r.warmUp()
			r.SetFaults(sim.Faults{Runtime: sim.Hung, Replies: []sim.ReplyFault{other}})
			r.expect(staleAfter, nodeFresh, podRight)
			r.expect(15*time.Minute, nodeFresh, podStale(holdfast.ReasonTimeout))
			r.Heal()
			r.wait(2 * round)
			r.expect(time.Minute, podFresh)
		})
	}
	run(t, "one glitch does not rule it out", func(r *rig) {
		r.warmUp()
		glitch := sandboxHelper()
		glitch.When = func(request sim.Request) bool { return request.Number == 0 }
		r.SetFaults(sim.Faults{Runtime: sim.Hung, Replies: []sim.ReplyFault{glitch}})
		r.expect(4*round, podRight)
		r.expect(time.Minute, podFresh)
	})

	sandboxed := web()
	sandboxed.RuntimeClass = "gvisor"
	run(t, "with no baseline, it does not speak for a pod with a runtime class", func(r *rig) {
		r.wait(2 * round)
		r.expect(3*time.Minute, nodeFresh, podMissing)
	}, withPod(sandboxed), func(node *sim.Node, _ *scraper.Config) { node.Faults.Runtime = sim.Hung })
	run(t, "with one, it does", func(r *rig) {
		r.warmUp()
		r.SetFaults(sim.Faults{Runtime: sim.Hung})
		r.expect(3*time.Minute, nodeFresh, podFresh)
	}, withPod(sandboxed))
	run(t, "an answer that stays incomplete is a reason to ask it", func(r *rig) {
		r.warmUp()
		r.spoil(on(editApp((*sim.Sample).Zero), sim.Resource, sim.Summary))
		r.expect(3*round, podRight)
		r.expect(3*time.Minute, podFresh)
	})
}

func TestAnAddressIsNotAnIdentity(t *testing.T) {
	const address = "127.0.0.1"
	// replace gives the node's address to a new machine, whose certificate has that subject.
	replace := func(r *rig, subject string, faults ...sim.ReplyFault) *sim.Kubelet {
		r.warmUp()
		r.unplug()
		successor := sim.New(sim.Node{
			Name: "node-2", Load: sim.Load{Cores: 3, Memory: sim.GiB}, Faults: sim.Faults{Replies: faults},
			Pods: []sim.Pod{{Name: "other", Containers: web().Containers}},
		})
		r.Cleanup(r.network.Serve(address+":10250", r.network.authority.Server(subject, address), successor))
		return successor
	}
	held := func(r *rig) {
		r.expect(staleAfter+round, nodeRight, podRight)
		r.expect(5*time.Minute, nodeStale(holdfast.ReasonUnreachable), podStale(holdfast.ReasonUnreachable), diagnosed(holdfast.CauseWrongNode))
	}

	onBoth(t, "the certificate is another node's", func(r *rig) {
		replace(r, "system:node:node-2")
		held(r)
	})
	for name, faults := range map[string][]sim.ReplyFault{"the summary names another node": nil, "none of the node's pods are listed": {forbid(sim.Summary)}} {
		onBoth(t, "two Nodes share the address, and "+name, func(r *rig) {
			r.kubelets = append(r.kubelets, replace(r, "kubelet", faults...))
			r.report()
			if faults != nil {
				r.expect(4*round, nodeRight, podRight) // so far, the denial is the cause
			}
			held(r)
			if err := fresh("the new node", r.store.Get("node-2").NodeView(time.Now()), use{3000, sim.GiB}); err != nil {
				r.Error(err)
			}
		})
	}
}

func TestAgeIsNeverUnderstated(t *testing.T) {
	for _, offset := range []time.Duration{3 * time.Minute, 0, -3 * time.Minute} {
		slow := sim.Faults{ClockOffset: offset, Replies: []sim.ReplyFault{{Lag: 110 * time.Second}}}
		heldAsStale := func(r *rig) {
			r.expect(10*time.Minute, nodeStale(holdfast.ReasonTimeout), podStale(holdfast.ReasonTimeout))
		}
		onBoth(t, fmt.Sprintf("the clock is off by %s, and answers lag from the start", offset), func(r *rig) {
			r.wait(5 * time.Minute)
			heldAsStale(r)
		}, func(node *sim.Node, _ *scraper.Config) { node.Faults = slow })
		onBoth(t, fmt.Sprintf("the clock is off by %s, and answers begin to lag", offset), func(r *rig) {
			r.warmUp()
			r.SetFaults(slow)
			r.wait(staleAfter)
			heldAsStale(r)
		}, func(node *sim.Node, _ *scraper.Config) { node.Faults.ClockOffset = offset })
	}
}
