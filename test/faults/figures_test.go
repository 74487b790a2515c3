package faults

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/scraper"
	sim "github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

func TestHealthyNode(t *testing.T) {
	run(t, "linux has values at once", func(r *rig) {
		r.wait(time.Millisecond)
		r.expect(5*time.Minute, nodeFresh, podFresh, diagnosed(""))
	})
	// The simulator's Windows node counter runs at a tenth of its gauge.
	run(t, "windows has the node at once and pods after a second reading", func(r *rig) {
		r.wait(time.Millisecond)
		r.expect(5*time.Second, nodeFresh, podMissing)
		r.expect(5*time.Minute, nodeFresh, podFresh, diagnosed(""))
	}, windows)
}

func TestWindowsGauges(t *testing.T) {
	run(t, "container gauges of 22 cores and 0", func(r *rig) {
		r.wait(6 * time.Second)
		r.expect(3*time.Minute, podFresh)
	}, windows, fromStart(sim.ReplyFault{Edit: func(s *sim.Stats) {
		s.Pod("web").Container("app").CPUCores, s.Pod("web").Container("proxy").CPUCores = 22, 0
	}}))

	zeroGauge := sim.ReplyFault{Edit: func(s *sim.Stats) { s.Node.CPUCores = 0 }}
	run(t, "a node gauge of 0 every other round", func(r *rig) {
		r.warmUp()
		r.spoil(everyOtherRound(zeroGauge))
		r.expect(3*time.Minute, nodeRight, podFresh)
	}, windows)
	run(t, "a node gauge stuck at 0 beside a busy counter", func(r *rig) {
		r.warmUp()
		r.spoil(zeroGauge)
		r.wait(staleAfter)
		r.expect(3*time.Minute, nodeStale(holdfast.ReasonIncomplete), podFresh)
	}, windows, func(node *sim.Node, _ *scraper.Config) { node.Cores = 64 })
	run(t, "a node that falls idle reads 0", func(r *rig) {
		r.warmUp()
		r.SetNodeLoad(sim.Load{Memory: sim.GiB})
		r.wait(3 * round)
		r.expect(time.Minute, func(r *rig) error { return fresh("node", r.nodeView(), use{0, sim.GiB}) })
	}, windows)
}

func TestMissingContainers(t *testing.T) {
	finishedInit := withPod(web(sim.Container{Name: "setup", Kind: sim.Init, State: sim.Finished, Lingers: true}))
	whole := func(r *rig) {
		r.wait(6 * time.Second)
		r.expect(2*time.Minute, podFresh)
	}
	onBoth(t, "a finished init container lingers with zeros", whole, finishedInit)
	onBoth(t, "a finished init container lingers with a null time", whole, finishedInit,
		fromStart(sim.ReplyFault{Edit: func(s *sim.Stats) { s.Pod("web").Container("setup").Time = time.Time{} }}))
	onBoth(t, "a finished init container lingers with its last figures", whole, finishedInit,
		fromStart(sim.ReplyFault{Edit: func(s *sim.Stats) {
			setup := s.Pod("web").Container("setup")
			setup.CPUSeconds, setup.Memory = 3, sim.MiB
		}}))
	onBoth(t, "a waiting container has no stats", whole, withPod(web(sim.Container{Name: "crashing", State: sim.Waiting, Lingers: true})))

	for name, fault := range map[string]sim.ReplyFault{
		"reads all zeros":      editApp((*sim.Sample).Zero),
		"is left out":          {Edit: func(s *sim.Stats) { s.Pod("web").DropContainer("app") }},
		"has no memory":        editApp(func(s *sim.Sample) { s.Omit |= sim.Memory }),
		"has no time":          editApp(func(s *sim.Sample) { s.Time = time.Time{} }),
		"is a sidecar, and 0":  {Edit: func(s *sim.Stats) { s.Pod("web").Container("proxy").Zero() }},
		"goes with its pod":    {Edit: func(s *sim.Stats) { s.DropPod("web") }},
		"has a negative count": editApp(func(s *sim.Sample) { s.CPUSeconds = -1 }),
	} {
		onBoth(t, "every other round a running container "+name, func(r *rig) {
			r.warmUp()
			r.spoil(everyOtherRound(fault))
			r.expect(4*time.Minute, nodeFresh, podRight)
			r.Heal()
			r.expect(round, podRight)
			r.expect(time.Minute, podFresh)
		})
	}

	onBoth(t, "a pod that was never whole is shown in part, to interactive clients only", func(r *rig) {
		r.expect(3*round, podMissing)
		r.wait(6 * time.Second)
		r.expect(5*time.Minute, diagnosed(holdfast.CauseIncomplete), func(r *rig) error {
			if view := r.podView(); view.State != holdfast.StateWithheld {
				return fmt.Errorf("pod is %s, want Withheld", view.State)
			}
			return stale("pod", r.podView(), holdfast.ReasonIncomplete, proxyUse)
		})
		if pods := r.diagnose().Pods; len(pods) != 1 || fmt.Sprint(pods[0].MissingContainers) != "[app]" ||
			pods[0].Detail != "app: the sample has placeholder zeros" {
			r.Errorf("diagnosis lists %+v, want the pod with app missing, and why", pods)
		}
		r.Heal()
		r.wait(2 * round)
		r.expect(round, podFresh)
	}, fromStart(editApp((*sim.Sample).Zero)))
}

func TestValidZeros(t *testing.T) {
	onBoth(t, "working set 0 beside a live counter", func(r *rig) {
		r.wait(6 * time.Second)
		r.expect(2*time.Minute, podUses(use{200, 0}, proxyUse))
	}, fromStart(editApp(func(s *sim.Sample) { s.Memory = 0 })))

	onBoth(t, "a container that falls idle", func(r *rig) {
		r.warmUp()
		r.SetLoad("default", "web", "app", sim.Load{Memory: sim.MiB})
		r.wait(4 * round)
		r.expect(2*time.Minute, podUses(use{0, sim.MiB}, proxyUse))
	})
}

func TestNodeReadsZeros(t *testing.T) {
	for name, edit := range map[string]func(*sim.Stats){
		"throughout": func(s *sim.Stats) { s.Node.Zero() },
		"for CPU":    func(s *sim.Stats) { s.Node.CPUSeconds, s.Node.CPUCores = 0, 0 },
		"for memory": func(s *sim.Stats) { s.Node.Memory = 0 },
	} {
		onBoth(t, name, func(r *rig) {
			r.warmUp()
			r.spoil(sim.ReplyFault{Edit: edit})
			r.expect(staleAfter, nodeRight, podFresh)
			r.expect(2*time.Minute, nodeStale(holdfast.ReasonIncomplete), podFresh)
		})
	}
}

func TestAbsurdFigures(t *testing.T) {
	for name, edit := range map[string]func(*sim.Sample){
		"counter up 518,400 s":  func(s *sim.Sample) { s.CPUSeconds, s.CPUCores = s.CPUSeconds+518_400, 518_400/10 },
		"counter stuck at 1e7":  func(s *sim.Sample) { s.CPUSeconds, s.CPUCores = 1e7, 1e6 },
		"gauge alone of 5.2e18": func(s *sim.Sample) { s.CPUCores, s.Omit = 5.2e9, sim.Counter },
		"memory of 5.2e18":      func(s *sim.Sample) { s.Memory = 5.2e18 },
		"CPU NaN":               func(s *sim.Sample) { s.CPUSeconds, s.CPUCores = math.NaN(), math.NaN() },
		"CPU +Inf":              func(s *sim.Sample) { s.CPUSeconds, s.CPUCores = math.Inf(1), math.Inf(1) },
		"memory NaN":            func(s *sim.Sample) { s.Memory = math.NaN() },
		"memory -Inf":           func(s *sim.Sample) { s.Memory = math.Inf(-1) },
	} {
		for _, rounds := range []time.Duration{1, 2, 4} {
			onBoth(t, fmt.Sprintf("%s for %d rounds", name, rounds), func(r *rig) {
				r.warmUp()
				r.spoil(editAll(edit))
				r.expect(rounds*round, nodeRight, podRight)
				r.Heal()
				r.expect(2*round+time.Second, nodeRight, podRight)
				r.expect(time.Minute, nodeFresh, podFresh)
			})
		}
	}

	run(t, "a first gauge of 5.2e18", func(r *rig) {
		r.expect(5*time.Second, podMissing)
		r.wait(2 * round)
		r.expect(time.Minute, nodeFresh, podFresh)
	}, fromStart(editAll(func(s *sim.Sample) { s.CPUCores = 5.2e9 })))

	for name, line := range map[string]string{
		"for a container of the pod": `container_start_time_seconds{container="gone",namespace="default",pod="web"} -6.7953645788713455e+09 -62135596800000`,
		"that does not parse":        `container_cpu_usage_seconds_total{container="app",namespace=`,
	} {
		run(t, "one bad line "+name, func(r *rig) {
			r.wait(time.Millisecond)
			r.expect(2*time.Minute, nodeFresh, podFresh)
		}, fromStart(sim.ReplyFault{ExtraLines: line + "\n"}))
	}
	onBoth(t, "a running container's start time is Go's zero", func(r *rig) {
		r.wait(6 * time.Second)
		r.expect(2*time.Minute, nodeFresh, podFresh)
	}, fromStart(editApp(func(s *sim.Sample) { s.Start = time.Time{} })))
}
