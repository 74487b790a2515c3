package faults

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/scraper"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
	"github.com/holdfast-metrics/holdfast/test/exportersim"
	"github.com/holdfast-metrics/holdfast/test/golden"
	sim "github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

// TestValuesOverTime pins what is served through one story for each kind of fault. In each, the fault
// begins at second 60, the load triples at second 100, and the fault ends at second 180.
func TestValuesOverTime(t *testing.T) {
	stories := goldenStories()
	for system, onSystem := range map[string]setup{"linux": linux, "windows": windows} {
		t.Run(system, func(t *testing.T) {
			t.Parallel()
			var got strings.Builder
			for _, name := range slices.Sorted(maps.Keys(stories)) {
				fmt.Fprintf(&got, "# %s\n", name)
				synctest.Test(t, func(t *testing.T) {
					stories[name].tell(&transcript{rig: start(t, []setup{onSystem, staggered, stories[name].setup}), out: &got})
				})
			}
			golden.Expect(t, "values-"+system+".golden", got.String())
		})
	}
}

// staggered keeps two answers from arriving at one instant, when their order would be up to Go's scheduler.
func staggered(node *sim.Node, _ *scraper.Config) {
	node.Latency = map[sim.Endpoint]time.Duration{sim.Resource: 1009 * time.Microsecond, sim.Summary: 2333 * time.Microsecond, sim.Cadvisor: 3779 * time.Microsecond, sim.Probes: 499 * time.Microsecond}
}

type goldenStory struct {
	setup setup
	fault func(*rig)
}

func goldenStories() map[string]goldenStory {
	stories := map[string]goldenStory{}
	for name, fault := range map[string]func(*rig){
		"nothing fails":            func(*rig) {},
		"the runtime hangs":        (*rig).hang,
		"the runtime crashes":      func(r *rig) { r.SetFaults(sim.Faults{Runtime: sim.Crashed}) },
		"the kubelet fails":        (*rig).stopKubelet,
		"the kubelet flaps":        func(r *rig) { r.spoil(everyOtherRound(sim.ReplyFault{RuntimeError: true})) },
		"the samples freeze":       func(r *rig) { r.SetFaults(sim.Faults{Frozen: true}) },
		"the clock steps forward":  func(r *rig) { r.SetFaults(sim.Faults{ClockOffset: 10 * time.Minute}) },
		"the summary is forbidden": func(r *rig) { r.spoil(forbid(sim.Summary)) },
		"answers come 45 s late":   func(r *rig) { r.spoil(sim.ReplyFault{Lag: 45 * time.Second}) },
		"a container restarts":     func(r *rig) { r.Restart("default", "web", "app"); r.report() },
		"the pod is re-created":    func(r *rig) { r.AddPod(web()); r.report() },
		"the node reboots":         func(r *rig) { r.Reboot(); r.report() },
		"holdfast restarts in a hang": func(r *rig) {
			r.saveState()
			r.hang()
			r.wait(35 * time.Second)
			r.restartHoldfast(time.Second)
		},
	} {
		stories[name] = goldenStory{linux, fault}
		stories[name+", with an exporter"] = goldenStory{goodExporter, fault}
	}
	catalog := replyFaults()
	for _, name := range []string{
		"very slow", "cut off", "container zeros", "no pod", "no counters", "zero memory", "NaN", "counter jump", "counter stuck",
		"null time", "drifting start", "dead twin", "other pod's UID",
	} {
		stories["replies: "+name] = goldenStory{linux, func(r *rig) { r.spoil(catalog[name]) }}
	}
	for name, faults := range map[string]exportersim.Faults{
		"slow":                   {Delay: 4 * time.Second},
		"cached":                 {Cache: exportersim.Cache{For: 50 * time.Second}},
		"fast":                   {IdleDrift: 0.25},
		"hung containers":        {HungContainers: true},
		"HostProcess":            {HostProcess: []string{"proxy"}},
		"unseen memory":          {UnseenMemory: 430 * sim.MiB},
		"a core is left out":     spoilSeries(oneCore, exportersim.Dropped, 0, false),
		"a counter is frozen":    spoilSeries(appCPU, exportersim.Frozen, 0, false),
		"a counter is ten times": spoilSeries(appCPU, exportersim.Scaled, 10, false),
	} {
		stories["the kubelet fails, and the exporter: "+name] = goldenStory{goodExporter, func(r *rig) {
			r.stopKubelet()
			r.exporter.SetFaults(faults)
		}}
	}
	return stories
}

func (s goldenStory) tell(t *transcript) {
	t.began = time.Now()
	t.wait(300 * time.Millisecond) // so that no step falls on the instant of a round
	t.watchUntil(60)
	s.fault(t.rig)
	t.watchUntil(100)
	t.triple()
	t.watchUntil(180)
	t.Heal()
	t.watchUntil(300)
}

// transcript writes a line whenever the state, source, figures or marks of the node or its pod change.
type transcript struct {
	*rig
	out   *strings.Builder
	began time.Time
	last  [2]string
}

func (t *transcript) watchUntil(second int) {
	for ; t.second(time.Now()) < second; t.wait(time.Second) {
		for i, view := range []storage.View{t.nodeView(), t.podView()} {
			line := describeView(view)
			if line == t.last[i] {
				continue
			}
			t.last[i] = line
			if view.Value != nil {
				line += fmt.Sprintf(" (%s up to %d)", view.Value.Window.Round(time.Second), t.second(view.Value.Timestamp))
			}
			fmt.Fprintf(t.out, "%3d %-4s %s\n", t.second(time.Now()), []string{"node", "pod"}[i], line)
		}
	}
}

func (t *transcript) second(at time.Time) int { return int(at.Sub(t.began).Seconds()) }

func describeView(view storage.View) string {
	words := []string{string(view.State), string(view.Cause)}
	if value := view.Value; value != nil {
		words = append(words, value.Source.String())
		for _, usage := range value.Usage {
			words = append(words, usage.Name, fmt.Sprintf("%.0fm %dMi", float64(usage.NanoCores)/1e6, usage.MemoryBytes>>20))
		}
		marks := map[string]bool{
			"cpu-unreliable": value.CPUUnreliable, "memory-unreliable": value.MemoryUnreliable, "memory-estimated": value.MemoryEstimated(), "partial": value.Partial,
		}
		maps.DeleteFunc(marks, func(_ string, isSet bool) bool { return !isSet })
		words = append(words, slices.Sorted(maps.Keys(marks))...)
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}
