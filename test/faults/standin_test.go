package faults

import (
	"cmp"
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/scraper"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
	"github.com/holdfast-metrics/holdfast/test/exportersim"
	sim "github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

// These tests hold an exporter that stands in to the principles in docs/values.md.

// stopKubelet has every endpoint fail, cAdvisor too.
func (r *rig) stopKubelet() { r.spoil(sim.ReplyFault{RuntimeError: true}) }

// standIn stops the kubelet and triples the load, and returns once the exporter has shown that.
func (r *rig) standIn() (live check) {
	r.Helper()
	r.warmUp()
	r.stopKubelet()
	r.wait(time.Minute)
	node, pod := r.triple()
	live = func(r *rig) error { return cmp.Or(node(r), r.onWindows(pod)(r)) }
	r.wait(2 * round)
	r.expect(round, live)
	return live
}

// awaitExporter returns within 50 ms of the exporter's next answer.
func (r *rig) awaitExporter() {
	before := r.exporter.Counts().Requests
	for deadline := time.Now().Add(time.Minute); r.exporter.Counts().Requests == before && time.Now().Before(deadline); {
		r.wait(50 * time.Millisecond)
	}
}

// onWindows is for a check of the pod, which only windows_exporter keeps live.
func (r *rig) onWindows(c check) check {
	if r.Machine().Windows {
		return c
	}
	return func(*rig) error { return nil }
}

// neverWrong passes if the figures, fresh or not, are those of the tripled load.
func neverWrong(r *rig) error {
	return cmp.Or(near("node", r.nodeView().Value, []use{tripledNode}),
		r.onWindows(func(r *rig) error { return near("pod", r.podView().Value, []use{tripledApp, proxyUse}) })(r))
}

func isHeld(what string, view storage.View) error {
	if view.Value == nil || view.State == holdfast.StateFresh {
		return fmt.Errorf("the %s is %s, want it held", what, view.State)
	}
	return nil
}

func nodeHeld(r *rig) error { return isHeld("node", r.nodeView()) }
func podHeld(r *rig) error  { return isHeld("pod", r.podView()) }

func spoilSeries(pattern string, kind exportersim.Kind, factor float64, once bool) exportersim.Faults {
	return exportersim.Faults{Series: []exportersim.SeriesFault{{Match: regexp.MustCompile(pattern), Kind: kind, Factor: factor, Once: once}}}
}

// Patterns for the series of both exporters.
const (
	oneCore  = `(cpu="2"|core="0,2")`
	userMode = `mode="user"`
	appCPU   = `cpu_usage_seconds_total.*"app"`
)

func TestASourceWithNoTimestampsMustShowThatItsTimeMoves(t *testing.T) {
	onBoth(t, "one answer is repeated", func(r *rig) {
		live := r.standIn()
		r.exporter.SetFaults(exportersim.Faults{Cache: exportersim.Cache{For: time.Hour}})
		r.expect(staleAfter, neverWrong)
		r.expect(11*time.Minute, exporterIs(holdfast.CauseExporterFrozen, "cache"),
			func(r *rig) error { return stale("node", r.nodeView(), holdfast.ReasonFrozen, tripledNode) },
			r.onWindows(func(r *rig) error { return stale("pod", r.podView(), holdfast.ReasonFrozen, tripledApp, proxyUse) }))
		r.exporter.SetFaults(exportersim.Faults{})
		r.expect(2*round, neverWrong)
		r.expect(time.Minute, live, exporterIs("", ""))
	}, goodExporter)

	onBoth(t, "it is repeated from before the outage", func(r *rig) {
		r.warmUp()
		r.exporter.SetFaults(exportersim.Faults{Cache: exportersim.Cache{For: time.Hour}})
		r.wait(12 * time.Minute)
		r.expect(time.Second, exporterIs(holdfast.CauseExporterFrozen, ""))
		r.stopKubelet()
		r.expect(time.Minute, nodeRight, podRight)
		r.exporter.SetFaults(exportersim.Faults{})
		r.wait(2 * round)
		r.expect(time.Minute, nodeFresh, r.onWindows(podFresh))
	}, goodExporter)

	for name, faults := range map[string]exportersim.Faults{
		"a cache that keeps an answer for 20 s": {Cache: exportersim.Cache{For: 20 * time.Second}},
		"a cache that keeps an answer for 50 s": {Cache: exportersim.Cache{For: 50 * time.Second}},
		"a cache that lags":                     {Cache: exportersim.Cache{Behind: 1}},
		"a cache that alternates":               {Cache: exportersim.Cache{Behind: 2, Alternates: true}},
		"modes that add up to 1.25 s a second":  {IdleDrift: 0.25}, // node_exporter#3105
		"modes that add up to 0.8 s a second":   {IdleDrift: -0.2},
		"frozen CPU times":                      spoilSeries(`mode=`, exportersim.Frozen, 0, false),
	} {
		onBoth(t, name, func(r *rig) {
			live := r.standIn()
			r.exporter.SetFaults(faults)
			r.expect(3*time.Minute, neverWrong)
			r.exporter.SetFaults(exportersim.Faults{})
			r.expect(3*round, neverWrong)
			r.expect(time.Minute, live)
		}, goodExporter)
	}
	run(t, "an answer from a cache is followed by one with no clock", func(r *rig) {
		r.saveState()
		r.standIn()
		r.exporter.SetFaults(exportersim.Faults{Cache: exportersim.Cache{For: time.Hour}})
		r.wait(5 * time.Second)
		r.restartHoldfast(0)
		r.wait(time.Second)
		r.exporter.SetFaults(spoilSeries(`mode=`, exportersim.Zeroed, 0, true))
		r.expect(time.Minute, neverWrong)
	}, windows, goodExporter)
	run(t, "stolen time that is counted twice does no harm", func(r *rig) {
		r.expect(11*time.Minute, r.standIn(), neverWrong)
	}, withExporter(exportersim.Faults{DoubleSteal: 0.25}))

	for name, pattern := range map[string]string{"one container's counter": appCPU, "the container collector": "windows_container_"} {
		run(t, name+" is frozen", func(r *rig) {
			live := r.standIn()
			r.exporter.SetFaults(spoilSeries(pattern, exportersim.Frozen, 0, false))
			r.expect(staleAfter, neverWrong)
			r.expect(time.Minute, func(r *rig) error { return stale("pod", r.podView(), holdfast.ReasonFrozen, tripledApp, proxyUse) })
			r.exporter.SetFaults(exportersim.Faults{})
			r.expect(2*round, neverWrong)
			r.expect(time.Minute, live)
		}, windows, goodExporter)
	}
	for into := 500 * time.Millisecond; into < round; into += 2 * time.Second {
		run(t, fmt.Sprint("a counter that sticks ", into, " into a round is held at its last sound rate"), func(r *rig) {
			live := r.standIn()
			r.awaitExporter()
			r.wait(into)
			r.exporter.SetFaults(spoilSeries(appCPU, exportersim.Stuck, 0, false))
			r.wait(2 * round)
			r.expect(staleAfter, neverWrong)
			r.expect(time.Minute, neverWrong, podHeld, exporterIs(holdfast.CauseExporterFrozen, ""))
			r.exporter.SetFaults(exportersim.Faults{})
			r.expect(2*round, neverWrong)
			r.expect(time.Minute, live)
		}, windows, goodExporter)
	}
	run(t, "a counter that sticks just after a sample is not taken for idle", func(r *rig) {
		r.standIn()
		r.awaitExporter()
		r.exporter.SetFaults(spoilSeries(appCPU, exportersim.Stuck, 0, false))
		r.wait(2*round + staleAfter)
		r.expect(time.Minute, neverWrong, podHeld)
	}, windows, goodExporter)
	run(t, "a counter that has stuck is not trusted again for another fault", func(r *rig) {
		live := r.standIn()
		r.awaitExporter()
		r.wait(round / 2)
		r.exporter.SetFaults(spoilSeries(appCPU, exportersim.Stuck, 0, false))
		r.wait(2 * round)
		r.exporter.SetFaults(spoilSeries(`mode="idle"`, exportersim.Frozen, 0, true))
		r.expect(3*round, neverWrong)
		r.expect(time.Minute, live)
	}, windows, goodExporter)
	run(t, "a counter that stuck with a low rate is not taken for idle later", func(r *rig) {
		r.standIn()
		r.awaitExporter()
		r.wait(50 * time.Millisecond)
		r.exporter.SetFaults(spoilSeries(appCPU, exportersim.Stuck, 0, false))
		r.wait(round)
		r.exporter.SetFaults(spoilSeries(appCPU, exportersim.Zeroed, 0, false))
		r.wait(2 * round)
		r.exporter.SetFaults(spoilSeries(appCPU, exportersim.Stuck, 0, false))
		r.wait(2*round + staleAfter)
		r.expect(time.Minute, podHeld)
	}, windows, goodExporter)
	run(t, "nor after a restart", func(r *rig) {
		r.saveState()
		r.standIn()
		r.awaitExporter()
		r.wait(50 * time.Millisecond)
		r.exporter.SetFaults(spoilSeries(appCPU, exportersim.Stuck, 0, false))
		r.wait(round)
		r.restartHoldfast(0)
		r.expect(2*time.Minute, podHeld)
	}, windows, goodExporter)
	run(t, "a probe does not vouch for a counter that stands where it stood", func(r *rig) {
		r.wait(time.Minute)
		r.exporter.SetFaults(spoilSeries(appCPU, exportersim.Frozen, 0, false))
		r.wait(round)
		r.Heal()
		r.wait(round)
		r.awaitExporter()
		r.exporter.SetFaults(exportersim.Faults{})
		r.stopKubelet()
		r.expect(2*time.Minute, podRight)
	}, windows, goodExporter, fromStart(sim.ReplyFault{RuntimeError: true}))
	run(t, "a stuck counter takes back no memory", func(r *rig) {
		r.standIn()
		r.awaitExporter()
		r.wait(round / 2)
		r.SetLoad("default", "web", "app", sim.Load{Cores: 0.8, Memory: 900 * sim.MiB})
		r.exporter.SetFaults(spoilSeries(appCPU, exportersim.Stuck, 0, false))
		r.wait(2*round + staleAfter)
		r.expect(round, func(r *rig) error {
			return stale("pod", r.podView(), holdfast.ReasonFrozen, use{800, 900 * sim.MiB}, proxyUse)
		})
	}, windows, goodExporter)
	run(t, "a first value that is taken back does not return from the saved state", func(r *rig) {
		r.stopKubelet()
		r.saveState()
		r.wait(4 * time.Second)
		r.exporter.SetFaults(spoilSeries(appCPU, exportersim.Stuck, 0, false))
		r.wait(staleAfter)
		r.expect(2*time.Minute, podMissing)
	}, windows, goodExporter)
	run(t, "a container that was idle may stand still", func(r *rig) {
		r.SetLoad("default", "web", "proxy", sim.Load{Memory: 100 * sim.MiB})
		r.wait(time.Minute)
		r.stopKubelet()
		r.expect(5*time.Minute, podUses(appUse, use{0, 100 * sim.MiB}))
	}, windows, goodExporter)

	for _, delay := range []time.Duration{2 * time.Second, 4 * time.Second, 7 * time.Second} {
		onBoth(t, fmt.Sprint("an exporter that takes ", delay), func(r *rig) {
			r.expect(5*time.Minute, r.standIn(), exporterIs("", ""))
		}, withExporter(exportersim.Faults{Delay: delay}))
	}
}

func TestASumOverASetThatChangesIsNotACounter(t *testing.T) {
	for _, pattern := range []string{oneCore, userMode, `mode="idle"`, oneCore + `,` + userMode} {
		for _, kind := range []exportersim.Kind{exportersim.Dropped, exportersim.Zeroed, exportersim.Frozen, exportersim.Scaled, exportersim.Added} {
			for _, once := range []bool{true, false} {
				onBoth(t, fmt.Sprintf("%s is %s, once %t", pattern, kind, once), func(r *rig) {
					live := r.standIn()
					r.exporter.SetFaults(spoilSeries(pattern, kind, 2, once))
					r.expect(3*round, neverWrong)
					if once {
						r.expect(round, live)
					}
					r.exporter.SetFaults(exportersim.Faults{})
					r.expect(3*round, neverWrong)
					r.expect(round, live)
				}, goodExporter)
			}
		}
	}
	onBoth(t, "a core comes online", func(r *rig) {
		live := r.standIn()
		r.exporter.SetFaults(exportersim.Faults{AddedCores: 1})
		r.expect(3*round, neverWrong)
		r.expect(time.Minute, live)
	}, goodExporter)
	onBoth(t, "a core is left out for good", func(r *rig) {
		r.standIn()
		r.exporter.SetFaults(spoilSeries(oneCore, exportersim.Dropped, 0, false))
		r.wait(staleAfter)
		r.expect(10*time.Minute, neverWrong, nodeHeld, exporterIs(holdfast.CauseExporterUnreliable, ""))
	}, goodExporter)
}

func TestAnExporterMustAgreeWithTheKubelet(t *testing.T) {
	marksMemory := func(r *rig) error {
		if view := r.podView(); view.State != holdfast.StateFresh || !view.Value.MemoryUnreliable {
			return fmt.Errorf("the pod is %s with %+v, want it fresh and its memory marked", view.State, view.Value)
		}
		return nil
	}
	for name, faults := range map[string]exportersim.Faults{
		"a HostProcess container has a working set of 0": {HostProcess: []string{"proxy"}},
		"a container has half the kubelet's working set": spoilSeries(`working_set.*"app"`, exportersim.Scaled, 0.5, false),
	} {
		run(t, name, func(r *rig) {
			r.warmUp()
			r.stopKubelet()
			r.wait(2 * round)
			r.expect(2*time.Minute, marksMemory)
		}, windows, withExporter(faults))
	}

	run(t, "cAdvisor has a working set of 0 for one container", func(r *rig) {
		r.warmUp()
		r.SetFaults(sim.Faults{Runtime: sim.Hung, Replies: []sim.ReplyFault{editApp(func(s *sim.Sample) { s.Memory = 0 })}})
		r.wait(3 * round)
		r.expect(3*time.Minute, marksMemory)
	})
	run(t, "that 0 stays marked when the kubelet only repeats its sample", func(r *rig) {
		r.warmUp()
		onCadvisor := []sim.ReplyFault{{On: []sim.Endpoint{sim.Resource, sim.Summary}, RuntimeError: true}, editApp(func(s *sim.Sample) { s.Memory = 0 })}
		r.spoil(onCadvisor...)
		r.wait(8 * round)
		r.SetFaults(sim.Faults{Frozen: true, Replies: onCadvisor})
		r.wait(round)
		r.SetFaults(sim.Faults{Frozen: true, Replies: []sim.ReplyFault{{On: []sim.Endpoint{sim.Cadvisor}, RuntimeError: true}}})
		r.expect(round, marksMemory)
	})

	estimated := func(r *rig) error {
		if value := r.nodeView().Value; !value.MemoryEstimated() {
			return fmt.Errorf("the node's memory is not marked: %+v", *value)
		}
		return nil
	}
	unseen := exportersim.Faults{UnseenMemory: 430 * sim.MiB} // kubernetes#118916
	for name, atFirst := range map[string]exportersim.Faults{"from the start": unseen, "since the last probe": {}} {
		run(t, "the Linux exporter shows less memory "+name, func(r *rig) {
			r.warmUp()
			if atFirst.UnseenMemory == 0 {
				r.SetNodeLoad(sim.Load{Cores: 1, Memory: 2*sim.GiB + unseen.UnseenMemory})
				r.exporter.SetFaults(unseen)
				r.wait(3 * round)
			}
			steady := func(r *rig) error { return fresh("node", r.nodeView(), use{1000, r.Machine().Memory}) }
			r.stopKubelet()
			r.expect(time.Minute, steady)
			r.expect(time.Minute, steady, estimated)
			r.Heal()
			r.expect(time.Minute, steady)
		}, withExporter(atFirst))
	}
	run(t, "the Linux exporter's memory has never been compared", func(r *rig) {
		r.wait(2 * round)
		r.expect(time.Minute, estimated)
	}, withExporter(unseen), fromStart(sim.ReplyFault{RuntimeError: true}))
	run(t, "a Linux node's memory leaps just as its kubelet stops", func(r *rig) {
		r.warmUp()
		r.stopKubelet()
		node, _ := r.triple()
		r.wait(3 * round)
		r.expect(time.Minute, node)
	}, withExporter(unseen))

	run(t, "node_exporter sees a larger machine, as on kind", func(r *rig) {
		host := sim.New(sim.Node{Name: r.Name(), Load: sim.Load{Cores: 3, Memory: 8 * sim.GiB}})
		r.exporter.SetFaults(exportersim.Faults{Machine: host})
		r.wait(11 * time.Minute)
		r.expect(time.Second, exporterIs(holdfast.CauseExporterUnreliable, "just this machine"))
		r.stopKubelet()
		r.expect(3*time.Minute, nodeRight)
	}, goodExporter)

	// With cgroup v1 the kubelet's CPU is exact, while the kernel samples the exporter's at its ticks.
	ticks := withExporter(exportersim.Faults{OtherWork: 0.1})
	run(t, "node_exporter counts 100m more on a quiet node, which is too large a share", func(r *rig) {
		r.wait(time.Minute)
		r.expect(time.Second, exporterIs(holdfast.CauseExporterUnreliable, ""))
		r.stopKubelet()
		r.wait(staleAfter)
		r.expect(10*time.Minute, func(r *rig) error { return stale("node", r.nodeView(), holdfast.ReasonKubeletError, use{300, sim.GiB}) })
	}, ticks, func(node *sim.Node, _ *scraper.Config) { node.Load = sim.Load{Cores: 0.3, Memory: sim.GiB} })
	run(t, "node_exporter counts 100m more on a busy node, and stands in", func(r *rig) {
		node, _ := r.triple()
		r.wait(11 * time.Minute)
		r.stopKubelet()
		r.expect(10*time.Minute, node, exporterIs("", ""))
	}, ticks)

	for _, factor := range []float64{0.5, 10} {
		scaled := spoilSeries(appCPU, exportersim.Scaled, factor, false)
		run(t, fmt.Sprintf("a container's counter is %g times the kubelet's", factor), func(r *rig) {
			r.warmUp()
			r.expect(time.Second, exporterIs(holdfast.CauseExporterUnreliable, ""))
			r.stopKubelet()
			r.expect(time.Minute, podRight)
			r.expect(time.Minute, podHeld, nodeFresh)
		}, windows, withExporter(scaled))
		run(t, fmt.Sprintf("it is scaled by %g during the outage", factor), func(r *rig) {
			live := r.standIn()
			r.exporter.SetFaults(scaled)
			r.expect(20*time.Minute, neverWrong)
			r.exporter.SetFaults(exportersim.Faults{})
			r.expect(2*round, neverWrong)
			r.expect(time.Minute, live)
		}, windows, goodExporter)
	}
}

func TestMissingEvidenceIsNotContraryEvidence(t *testing.T) {
	for name, faults := range map[string]exportersim.Faults{
		"the memory collector fails":    {Failing: []string{"memory", "meminfo"}},
		"the CPU collector fails":       {Failing: []string{"cpu"}},
		"the container collector fails": {Failing: []string{"container"}},
		"the container collector hangs": {HungContainers: true},
		"the status is 400":             {Status: 400},
		"the status is 403":             {Status: 403},
		"memory reads 0":                spoilSeries(`AnonPages|available_bytes`, exportersim.Zeroed, 0, false),
	} {
		onBoth(t, name+" in one round", func(r *rig) {
			live := r.standIn()
			before := r.exporter.Counts().Requests
			r.exporter.SetFaults(faults)
			for waited := 0; r.exporter.Counts().Requests == before && waited < 30; waited++ {
				r.expect(time.Second, neverWrong)
			}
			r.exporter.SetFaults(exportersim.Faults{})
			r.expect(3*time.Minute, live)
		}, goodExporter)
	}
	onBoth(t, "a refusal that lasts a round brings no back-off", func(r *rig) {
		live := r.standIn()
		r.exporter.SetFaults(exportersim.Faults{Status: 400})
		r.wait(round)
		r.exporter.SetFaults(exportersim.Faults{})
		r.wait(round + 5*time.Second)
		r.expect(time.Minute, live)
	}, goodExporter)
	for name, faults := range map[string]exportersim.Faults{
		"fails": {Failing: []string{"os", "uname"}}, "is turned off": {Disabled: []string{"os", "uname"}},
	} {
		onBoth(t, "after a probe, the host name's collector "+name, func(r *rig) {
			live := r.standIn()
			r.exporter.SetFaults(faults)
			r.expect(3*time.Minute, live)
		}, goodExporter)
	}
	run(t, "pods do not need the memory collector", func(r *rig) {
		r.warmUp()
		r.stopKubelet()
		r.expect(3*time.Minute, podFresh, exporterIs(holdfast.CauseCollectorDisabled, "[defaults],container"))
	}, windows, withExporter(exportersim.Faults{Disabled: []string{"memory"}}))

	versions := []exportersim.Faults{{Version: 27, Enabled: []string{"memory"}}}
	for version := 25; version <= 31; version++ {
		versions = append(versions, exportersim.Faults{Version: version})
	}
	for _, faults := range versions {
		name := fmt.Sprintf("windows_exporter 0.%d with %v added", faults.Version, faults.Enabled)
		run(t, name, func(r *rig) {
			live, before := r.standIn(), r.exporter.Counts().Requests
			r.expect(4*round, live, exporterIs("", ""))
			if got := r.exporter.Counts().Requests - before; got != 4*2 {
				r.Errorf("4 rounds took %d requests", got)
			}
		}, windows, withExporter(faults))
		run(t, name+", wedged before holdfast starts", func(r *rig) {
			r.wait(2 * round)
			r.expect(time.Minute, podFresh)
		}, windows, withExporter(faults), func(node *sim.Node, _ *scraper.Config) { node.Faults.Runtime = sim.Hung })
	}

	for _, late := range []time.Duration{20 * time.Second, 32 * time.Minute} {
		onBoth(t, fmt.Sprint("an exporter that starts ", late, " after holdfast"), func(r *rig) {
			r.unplugExporter()
			r.restartHoldfast(0)
			r.wait(late)
			r.expect(time.Second, exporterIs(holdfast.CauseConnectionRefused, ""))
			r.network.Serve("127.0.0.1:9100", nil, r.exporter)
			r.wait(90 * time.Second)
			r.expect(time.Second, exporterIs("", ""))
		}, goodExporter)
	}
}

func TestAnAddressThatTwoNodesShareVouchesForNoExporter(t *testing.T) {
	for shared, want := range map[bool]holdfast.Cause{false: "", true: holdfast.CauseWrongNode} {
		onBoth(t, fmt.Sprint("shared ", shared), func(r *rig) {
			if shared { // the other kubelet has a port of its own, so this node's still answers for it
				r.kubelets = append(r.kubelets, sim.New(sim.Node{Name: "node-2", Port: 10251}))
			}
			r.restartHoldfast(0)
			r.wait(time.Minute)
			r.expect(11*time.Minute, nodeFresh, exporterIs(want, ""))
		}, withExporter(exportersim.Faults{HostName: "node-2"}))
	}
}
