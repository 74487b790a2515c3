package faults

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/scraper"
	"github.com/holdfast-metrics/holdfast/test/exportersim"
	sim "github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

// exporterWanted stands in the scraper's configuration until the rig has a network to put an exporter on.
type exporterWanted struct {
	scraper.Exporters
	faults exportersim.Faults
}

func withExporter(faults exportersim.Faults) setup {
	return func(_ *sim.Node, config *scraper.Config) { config.Exporters = exporterWanted{faults: faults} }
}

var goodExporter = withExporter(exportersim.Faults{})

// addExporter starts the exporter of the node under test, and holds holdfast to the rules that apply to every test.
func (r *rig) addExporter(faults exportersim.Faults) {
	r.exporter = exportersim.New(r.Kubelet, faults)
	r.unplugExporter = r.network.Serve("127.0.0.1:9100", nil, r.exporter)
	r.Cleanup(func() {
		if counts := r.exporter.Counts(); counts.WithCredentials > 0 {
			r.Errorf("the exporter has seen %+v", counts)
		}
	})
}

func (r *rig) hang() { r.SetFaults(sim.Faults{Runtime: sim.Hung}) }

// triple takes the node to 3000m and 4Gi, and its pod to 900m. It returns the checks for that.
func (r *rig) triple() (node, pod check) {
	r.SetNodeLoad(sim.Load{Cores: 3, Memory: 4 * sim.GiB})
	r.SetLoad("default", "web", "app", sim.Load{Cores: 0.8, Memory: 300 * sim.MiB})
	return func(r *rig) error { return fresh("node", r.nodeView(), tripledNode) }, podUses(tripledApp, proxyUse)
}

var tripledNode, tripledApp = use{3000, 4 * sim.GiB}, use{800, 300 * sim.MiB}

// from passes if the node's and the pod's values are from these exporters. "" is the kubelet.
func from(node, pod string) check {
	return func(r *rig) error {
		n, p := r.nodeView().Value, r.podView().Value
		if n.Exporter() != node || p.Exporter() != pod || n.MemoryEstimated() != (node == "windows-exporter") {
			return fmt.Errorf("the node is %+v and the pod %+v, want them from %q and %q", *n, *p, node, pod)
		}
		return nil
	}
}

func bothFresh(r *rig) error {
	if node, pod := r.nodeView(), r.podView(); node.State != holdfast.StateFresh || pod.State != holdfast.StateFresh {
		return fmt.Errorf("the node is %s and the pod %s", node.State, pod.State)
	}
	return nil
}

// exporterIs passes if the diagnosis gives that cause for the exporter, with a fix that has the words. "" is ready.
func exporterIs(cause holdfast.Cause, words string) check {
	return func(r *rig) error {
		if e := r.diagnose().Exporter; e == nil || e.Cause != cause || e.Ready != (cause == "") || !strings.Contains(e.Fix, words) {
			return fmt.Errorf("the exporter's diagnosis is %+v, want the cause %q", e, cause)
		}
		return nil
	}
}

const windowsExporter = "windows-exporter"

func TestWindowsStaysLiveThroughAWedge(t *testing.T) {
	for name, faults := range map[string]exportersim.Faults{
		"a current exporter":             {},
		"0.30, with only IDs":            {Version: 30},
		"0.27, with no memory collector": {Version: 27},
		"0.25, with no filter":           {Version: 25},
		"a host name unlike the Node's":  {HostName: "EC2AMAZ-7Q1"},
		"answers that take 0.3 s":        {Delay: 300 * time.Millisecond},
	} {
		for offset := time.Duration(0); offset < round; offset += 3700 * time.Millisecond {
			run(t, fmt.Sprintf("%s, %s into a round", name, offset), func(r *rig) {
				events := r.watchEvents()
				r.warmUp()
				r.hang()
				r.expect(time.Minute, nodeRight, podRight)
				node, pod := r.triple()
				r.expect(2*round, bothFresh)
				r.wait(offset)
				r.expect(3*time.Minute, node, pod, from(windowsExporter, windowsExporter), diagnosed(holdfast.CauseHung), exporterIs("", ""))
				r.Heal()
				r.expect(2*round, node, pod)
				r.expect(time.Minute, node, pod, from("", ""), diagnosed(""))
				if faults.Delay == 0 {
					r.expect(time.Second, events.has("MetricsDegraded", "MetricsRecovered"))
				}
				if peak := r.exporter.Counts().PeakInFlight; peak != 1 {
					r.Errorf("%d requests were in flight at once", peak)
				}
			}, windows, withExporter(faults))
		}
	}

	for name, fault := range map[string]func(*rig){"hangs": (*rig).hang, "crashes": func(r *rig) { r.SetFaults(sim.Faults{Runtime: sim.Crashed}) }, "stops": func(r *rig) { r.unplug() }} {
		run(t, "nothing goes stale when the kubelet "+name, func(r *rig) {
			r.warmUp()
			fault(r)
			r.expect(15*time.Minute, nodeFresh, podFresh)
		}, windows, goodExporter)
	}
	run(t, "the kubelet fails every other round", func(r *rig) {
		r.warmUp()
		r.spoil(everyOtherRound(sim.ReplyFault{RuntimeError: true}))
		r.expect(5*time.Minute, nodeRight, podRight)
	}, windows, goodExporter)

	withClass := web()
	withClass.RuntimeClass = "windows-2022"
	run(t, "a pod with a runtime class, and a container that restarts", func(r *rig) {
		r.warmUp()
		r.hang()
		r.expect(time.Minute, podFresh)
		r.Restart("default", "web", "app")
		r.expect(time.Minute, podRight) // its new ID is unknown
		r.report()
		r.wait(2 * round)
		r.expect(time.Minute, podFresh)
	}, windows, goodExporter, withPod(withClass))
}

func TestWindowsNodeMemoryNeedsAValueToStartFrom(t *testing.T) {
	run(t, "wedged from the start", func(r *rig) {
		r.wait(2 * round)
		r.expect(time.Minute, podFresh, exporterIs(holdfast.CauseIncomplete, "Repair the kubelet"))
		if view := r.nodeView(); view.Value != nil || view.Cause != holdfast.CauseHung {
			r.Errorf("the node is %+v", view)
		}
	}, windows, goodExporter, func(node *sim.Node, _ *scraper.Config) { node.Faults.Runtime = sim.Hung })

	run(t, "the exporter comes back long after the kubelet's last value", func(r *rig) {
		r.warmUp()
		r.exporter.SetFaults(exportersim.Faults{Status: http.StatusBadGateway})
		r.hang()
		r.wait(time.Minute)
		node, pod := r.triple()
		r.wait(5 * time.Minute)
		r.exporter.SetFaults(exportersim.Faults{})
		r.wait(2 * round)
		r.expect(time.Minute, node, pod) // from the probe's figures
	}, windows, goodExporter)
}

func TestOnlyThePodsAreLostWithTheContainerCollector(t *testing.T) {
	for name, test := range map[string]struct {
		faults exportersim.Faults
		cause  holdfast.Cause
		fix    string
	}{
		"hung":                     {exportersim.Faults{HungContainers: true}, holdfast.CauseExporterTimeout, "Host Compute Service"},
		"hung, with no filter":     {exportersim.Faults{HungContainers: true, Version: 25}, holdfast.CauseExporterTimeout, "Host Compute Service"},
		"disabled":                 {exportersim.Faults{Disabled: []string{"container"}}, holdfast.CauseCollectorDisabled, "[defaults],container"},
		"disabled, with no filter": {exportersim.Faults{Disabled: []string{"container"}, Version: 25}, holdfast.CauseCollectorDisabled, "[defaults],container"},
	} {
		run(t, name, func(r *rig) {
			r.warmUp()
			r.expect(time.Second, exporterIs(test.cause, test.fix))
			r.hang()
			r.expect(time.Minute, nodeRight)
			node, _ := r.triple()
			r.wait(2*round + 5*time.Second)
			before := r.exporter.Counts().Requests
			r.expect(5*time.Minute, node, podStale(holdfast.ReasonTimeout), from(windowsExporter, ""), exporterIs(test.cause, test.fix))
			if counts := r.exporter.Counts(); counts.Requests-before > 20+5 || counts.PeakInFlight != 1 {
				r.Errorf("20 rounds took %d requests, and %d at once", counts.Requests-before, counts.PeakInFlight)
			}
		}, windows, withExporter(test.faults))
	}
}

func TestValuesAreHeldWhenTheExporterIsNoHelp(t *testing.T) {
	stranger := func(name string, reboot bool) func(*rig) {
		return func(r *rig) {
			other := sim.New(sim.Node{Name: name, Windows: r.Machine().Windows, Load: sim.Load{Cores: 3, Memory: sim.GiB}, Pods: []sim.Pod{web()}})
			if reboot {
				other.Reboot()
				r.wait(time.Second)
			}
			r.exporter.SetFaults(exportersim.Faults{Machine: other})
		}
	}
	faulty := func(faults exportersim.Faults) func(*rig) { return func(r *rig) { r.exporter.SetFaults(faults) } }
	for name, test := range map[string]struct {
		spoil func(*rig)
		cause holdfast.Cause
	}{
		"nothing listens":                    {func(r *rig) { r.unplugExporter() }, holdfast.CauseConnectionRefused},
		"it never answers":                   {faulty(exportersim.Faults{Delay: time.Hour}), holdfast.CauseExporterTimeout},
		"garbage":                            {faulty(exportersim.Faults{Garbage: "<html>\x1b[31m\n"}), holdfast.CauseBadResponse},
		"another program's metrics":          {faulty(exportersim.Faults{Garbage: "up 1\n"}), holdfast.CauseBadResponse},
		"an endless body":                    {faulty(exportersim.Faults{Endless: true}), holdfast.CauseTooLarge},
		"status 500":                         {faulty(exportersim.Faults{Status: 500}), holdfast.CauseExporterError},
		"it demands a token":                 {faulty(exportersim.Faults{Status: 401}), holdfast.CauseUnauthenticated},
		"no CPU collector":                   {faulty(exportersim.Faults{Disabled: []string{"cpu"}}), holdfast.CauseCollectorDisabled},
		"another machine":                    {stranger("node-2", false), holdfast.CauseWrongNode},
		"another machine with the same name": {stranger("node-1", true), holdfast.CauseWrongNode},
	} {
		onBoth(t, name, func(r *rig) {
			r.warmUp()
			test.spoil(r)
			r.spoil(sim.ReplyFault{RuntimeError: true})
			r.expect(staleAfter+round, nodeRight, podRight)
			r.expect(5*time.Minute, nodeStale(holdfast.ReasonKubeletError), podStale(holdfast.ReasonKubeletError), exporterIs(test.cause, ""))
		}, goodExporter)
	}

	onBoth(t, "an unknown host name, and no probe", func(r *rig) {
		r.wait(2 * round)
		r.expect(time.Minute, podMissing, exporterIs(holdfast.CauseWrongNode, "no other Node lists the address"), diagnosed(holdfast.CauseKubeletError))
	}, withExporter(exportersim.Faults{HostName: "someone-else"}), fromStart(sim.ReplyFault{RuntimeError: true}))
}

func TestLinuxStaysLiveWithoutItsKubelet(t *testing.T) {
	for name, fault := range map[string]sim.ReplyFault{"fails": {RuntimeError: true}, "hangs": {Delay: time.Hour}} {
		run(t, "the kubelet "+name, func(r *rig) {
			r.warmUp()
			r.spoil(fault)
			r.expect(time.Minute, nodeFresh)
			node, pod := r.triple()
			r.wait(2 * round)
			r.expect(5*time.Minute, node, from("node-exporter", ""))
			if state := r.podView().State; state != holdfast.StateWithheld {
				r.Errorf("the pod is %s", state)
			}
			r.Heal()
			r.expect(4*time.Minute, node)
			r.expect(time.Minute, node, pod, from("", ""))
		}, goodExporter)
	}
	run(t, "cAdvisor comes first", func(r *rig) {
		r.warmUp()
		probes := r.exporter.Counts().Requests
		r.hang()
		r.expect(5*time.Minute, nodeFresh, podFresh, from("", ""))
		if requests := r.exporter.Counts().Requests; requests != probes {
			r.Errorf("the exporter got %d more requests", requests-probes)
		}
	}, goodExporter)
}

func TestAHealthyNodesExporterGetsOnlyProbes(t *testing.T) {
	for name, test := range map[string]struct {
		os               setup
		requestsInAProbe int
	}{"linux": {linux, 1}, "windows": {windows, 2}} {
		run(t, name, func(r *rig) {
			r.wait(6 * time.Second)
			r.expect(time.Minute, exporterIs("", "")) // a first probe that comes before the kubelet's first rate is repeated
			before := r.exporter.Counts().Requests
			r.expect(34*time.Minute, nodeFresh, podFresh, from("", ""), exporterIs("", ""), diagnosed(""))
			if got := r.exporter.Counts().Requests - before; before > 2 || got != 3*test.requestsInAProbe {
				r.Errorf("it got %d requests at the start and %d later, want at most 2 and then 3 probes", before, got)
			}
		}, test.os, goodExporter)
	}
}
