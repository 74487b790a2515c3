package faults

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	sim "github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

func TestContainerRestart(t *testing.T) {
	for offset := time.Duration(0); offset < round; offset += 2100 * time.Millisecond {
		for name, reportAfter := range map[string]time.Duration{"at once": 0, "late": 20 * time.Second} {
			onBoth(t, fmt.Sprintf("%s into a round, reported %s", offset, name), func(r *rig) {
				r.warmUp()
				r.wait(offset)
				restarted := time.Now()
				r.Restart("default", "web", "app")
				r.expect(reportAfter, podRight)
				r.report()
				r.expect(2*round-reportAfter, podRight)
				r.expect(time.Minute, podFresh)
				if got := r.podView().Value.Timestamp; got.Before(restarted) {
					r.Errorf("timestamp %s is from before the restart", got)
				}
			})
		}
	}

	onBoth(t, "the status still shows it finished", func(r *rig) {
		r.warmUp()
		r.SetState("default", "web", "proxy", sim.Finished)
		r.report()
		r.wait(round)
		r.expect(round, podUses(appUse))
		r.Restart("default", "web", "proxy")
		r.wait(2 * round)
		r.expect(time.Minute, podFresh)
	})
}

// A real kubelet was seen to give 7m for a new container that ran at 50m.
func TestTheGaugeOfAContainerThatHasJustStarted(t *testing.T) {
	for offset := time.Duration(0); offset < round; offset += 2100 * time.Millisecond {
		onBoth(t, fmt.Sprintf("%s into a round", offset), func(r *rig) {
			r.spoil(sim.ReplyFault{Edit: func(stats *sim.Stats) {
				for _, pod := range stats.Pods {
					for i, c := range pod.Containers {
						if c.Time.Sub(c.Start) < 8*time.Second {
							pod.Containers[i].CPUCores = 0.007
						}
					}
				}
			}})
			r.warmUp()
			r.wait(offset)
			r.Restart("default", "web", "app")
			r.report()
			r.expect(4*round, podRight)
		})
	}
}

func TestDeadInstanceBesideLiveOne(t *testing.T) {
	dead := func(live sim.ContainerStats) sim.ContainerStats {
		live.Start, live.CPUSeconds, live.CPUCores, live.Memory = live.Start.Add(-3*time.Second), 9000, 0.9, sim.GiB
		return live
	}
	for name, arrange := range map[string]func(live sim.ContainerStats) []sim.ContainerStats{
		"listed first": func(live sim.ContainerStats) []sim.ContainerStats { return []sim.ContainerStats{dead(live), live} },
		"listed last":  func(live sim.ContainerStats) []sim.ContainerStats { return []sim.ContainerStats{live, dead(live)} },
		"with zeros and a later time": func(live sim.ContainerStats) []sim.ContainerStats {
			zeros := dead(live)
			zeros.Zero()
			zeros.Time = zeros.Time.Add(2 * time.Second)
			return []sim.ContainerStats{live, zeros}
		},
	} {
		onBoth(t, name, func(r *rig) {
			r.wait(6 * time.Second)
			r.expect(2*time.Minute, podFresh)
		}, fromStart(sim.ReplyFault{Edit: func(s *sim.Stats) {
			pod := s.Pod("web")
			pod.Containers = slices.Replace(pod.Containers, 0, 1, arrange(pod.Containers[0])...)
		}}))
	}

	onBoth(t, "shown alone every other round", func(r *rig) {
		r.warmUp()
		r.spoil(everyOtherRound(sim.ReplyFault{Edit: func(s *sim.Stats) {
			app := s.Pod("web").Container("app")
			*app = dead(*app)
		}}))
		r.expect(4*time.Minute, podRight)
	})
}

func TestOtherPodsOfTheSameName(t *testing.T) {
	onBoth(t, "the pod's old node still reports it", func(r *rig) {
		earlier := web()
		earlier.Containers[0].Load.Cores = 3
		old, _ := r.add(sim.Node{Name: "node-0", Addresses: internalIPs("127.0.0.2")})
		old.AddPod(earlier) // and never reported to the cluster
		r.wait(6 * time.Second)
		r.expect(2*time.Minute, podFresh)
	})

	onBoth(t, "the node still reports the pod's predecessor", func(r *rig) {
		r.warmUp()
		var predecessor sim.PodStats
		r.spoil(sim.ReplyFault{Edit: func(s *sim.Stats) { predecessor = *s.Pod("web") }})
		r.wait(round)
		r.spoil(sim.ReplyFault{Edit: func(s *sim.Stats) {
			earlier := predecessor
			earlier.Containers = slices.Clone(earlier.Containers)
			for i := range earlier.Containers {
				earlier.Containers[i].Time = s.Now
			}
			s.Pods = []sim.PodStats{earlier}
		}})
		r.AddPod(web())
		r.report()
		r.expect(2*time.Minute, podMissing)
		r.Heal()
		r.wait(2 * round)
		r.expect(round, podFresh)
	})

	static := web()
	static.Static = true
	onBoth(t, "a static pod is not taken for another", func(r *rig) {
		r.warmUp()
		r.SetFaults(sim.Faults{Runtime: sim.Crashed})
		r.expect(time.Minute, podRight)
	}, withPod(static))
}

func TestHeldValuesEnd(t *testing.T) {
	wedge := func(r *rig) {
		r.warmUp()
		r.SetFaults(sim.Faults{Runtime: sim.Hung})
		r.wait(staleAfter)
		r.expect(time.Second, nodeStale(holdfast.ReasonTimeout), podStale(holdfast.ReasonTimeout))
	}
	run(t, "when the pod is re-created", func(r *rig) {
		wedge(r)
		r.AddPod(web())
		r.report()
		r.expect(time.Minute, podMissing, nodeStale(holdfast.ReasonTimeout))
	}, windows)
	run(t, "when the node reboots", func(r *rig) {
		wedge(r)
		r.Reboot()
		r.report()
		r.expect(time.Minute, podMissing, func(r *rig) error {
			if view := r.nodeView(); view.Value != nil {
				return fmt.Errorf("node is served: %+v", *view.Value)
			}
			return nil
		})
	}, windows)
	run(t, "for controllers, and then for everyone", func(r *rig) {
		wedge(r)
		since := r.podView().Value.StaleAt
		for _, step := range []struct {
			after     time.Duration
			node, pod holdfast.State
		}{
			{89 * time.Second, holdfast.StateStale, holdfast.StateStale},
			{90 * time.Second, holdfast.StateStale, holdfast.StateWithheld},
			{24*time.Hour - time.Second, holdfast.StateStale, holdfast.StateWithheld},
			{24 * time.Hour, holdfast.StateMissing, holdfast.StateMissing},
		} {
			at := since.Add(step.after)
			node, pod := r.snapshot().NodeView(at).State, r.snapshot().PodView(r.cluster.Pod("default", "web"), at).State
			if node != step.node || pod != step.pod {
				r.Errorf("stale for %s: node %s and pod %s, want %s and %s", step.after, node, pod, step.node, step.pod)
			}
		}
	}, windows)
}
