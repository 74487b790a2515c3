package faults

import (
	"fmt"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/test/exportersim"
	sim "github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

// This file has the exporter's part in TestNothingUnmarkedIsWrong. Every fault is played. While one is
// of a kind that docs/limits.md lists as undetectable, the one figure that it spoils is excused.

// installation is what a node's exporter is like, faults apart.
type installation struct {
	Version      int
	HostName     string
	UnseenMemory float64
}

func drawInstallation(t *rapid.T) installation {
	return installation{
		Version:      rapid.SampledFrom([]int{31, 30, 27, 25}).Draw(t, "version"),
		HostName:     rapid.SampledFrom([]string{"", "", "EC2AMAZ-7Q1"}).Draw(t, "host name"),
		UnseenMemory: rapid.SampledFrom([]float64{0, 0, 430 * sim.MiB}).Draw(t, "unseen memory"),
	}
}

func (i installation) with(faults exportersim.Faults) exportersim.Faults {
	faults.Version, faults.HostName, faults.UnseenMemory = i.Version, i.HostName, i.UnseenMemory
	return faults
}

// exporterState is what a play must remember to tell which faults can be detected.
type exporterState struct {
	// excused are the figures that the faults in force spoil undetectably.
	excused []figure
	// needsBaseline is set if they can be detected only against a container's earlier sample.
	needsBaseline bool
	// isSlow, isMistimed and addsTime describe the faults in force. The three times are when that was last so.
	isSlow, isMistimed, addsTime    bool
	slowAt, mistimedAt, addedTimeAt time.Time
	// baselinesLostAt is when holdfast last came to have a container that it has no sample of.
	baselinesLostAt time.Time
}

// baselineLife is how long a sample that was spoiled can be the start of a rate.
const baselineLife = 5*time.Minute + staleAfter

func drawExporterFault(t *rapid.T) scene {
	catalog := map[string]exportersim.Faults{
		"healthy": {}, "hung containers": {HungContainers: true}, "garbage": {Garbage: "?\n"}, "refusing": {Status: 403},
		"slow": {Delay: 4 * time.Second}, "very slow": {Delay: 12 * time.Second},
		"failing in memory": {Failing: []string{"memory", "meminfo"}}, "failing in its name": {Failing: []string{"os", "cs", "uname"}},
		"on HostProcess containers": {HostProcess: []string{"proxy"}}, "on one more core": {AddedCores: 1},
		"fast": {IdleDrift: 0.25}, "a little fast": {IdleDrift: 0.04}, "running behind": {IdleDrift: -0.1}, "counting steal twice": {DoubleSteal: 0.25},
		"frozen": {Cache: exportersim.Cache{For: time.Hour}}, "cached": {Cache: exportersim.Cache{For: 20 * time.Second}},
		"lagging": {Cache: exportersim.Cache{Behind: 1}}, "alternating": {Cache: exportersim.Cache{Behind: 2, Alternates: true}},
	}
	name := keyOf(catalog).Draw(t, "exporter fault")
	faults := catalog[name]
	return scene{description: "the exporter is " + name, happen: func(p *play) {
		p.spoilExporter(faults)
		p.isSlow, p.addsTime = faults.Delay > 0, faults.DoubleSteal != 0 || faults.Cache.Behind > 0
		p.isMistimed = faults.IdleDrift != 0 || faults.DoubleSteal != 0 || faults.Cache != exportersim.Cache{}
		if faults.Cache != (exportersim.Cache{}) {
			p.excused = []figure{age}
		}
	}}
}

// drawSeriesFault spoils any series, or any group of them, in any way.
func (s stage) drawSeriesFault(t *rapid.T) scene {
	cpu := []string{userMode, oneCore, oneCore + "," + userMode, `mode="idle"`, `mode="(system|privileged)"`, `(cpu="0"|core="0,0")`, "mode="}
	targets := map[string][]string{"CPU": cpu, "memory": {"AnonPages", "Cached", "Buffers", "Inactive_file"}, "other": {"uname", "collector_success"}}
	if s.Windows {
		targets = map[string][]string{
			"CPU": cpu, "container": {appCPU, "cpu_usage_seconds_total", "windows_container_"},
			"memory": {`working_set.*"app"`, "working_set", "available_bytes|free_bytes"}, "other": {"hostname", "collector_"},
		}
	}
	groups := []string{"CPU", "memory", "other"}
	if s.Windows {
		groups = append([]string{"container", "container"}, groups...)
	}
	group := rapid.SampledFrom(groups).Draw(t, "group")
	pattern := rapid.SampledFrom(targets[group]).Draw(t, "series")
	kind := rapid.SampledFrom([]exportersim.Kind{exportersim.Frozen, exportersim.Scaled, exportersim.Zeroed, exportersim.Dropped, exportersim.Added}).Draw(t, "how")
	factor, once := rapid.SampledFrom([]float64{0.001, 1e6, 0.5, 2, 1}).Draw(t, "factor"), rapid.Bool().Draw(t, "once")

	// It lasts for at least a round, so that some answer has it.
	return scene{description: fmt.Sprintf("%s is %s (factor %g, once %t)", pattern, kind, factor, once), pause: round, happen: func(p *play) {
		hasBaselines := p.hasContainerBaselines()
		p.spoilExporter(spoilSeries(pattern, kind, factor, once))
		p.isMistimed = group == "CPU"
		// A figure that is gone or 0 always shows. So does a second one beside it, but for a Linux node's memory.
		if kind == exportersim.Zeroed || kind == exportersim.Dropped || kind == exportersim.Added && s.Windows {
			return
		}
		if group == "memory" || pattern == "windows_container_" {
			p.excused = []figure{memory} // nothing checks a plausible level between two probes
		}
		p.needsBaseline = group == "container"
		// A young counter that is scaled can pass for one that has counted on.
		isYoung := slices.ContainsFunc(p.Machine().Containers, func(c sim.RunningContainer) bool { return c.CPUSeconds < 300 })
		if p.needsBaseline && (!hasBaselines || kind == exportersim.Scaled && (isYoung || factor == 0.5 || factor == 2)) {
			p.excused = append(p.excused, containerCPU)
		}
	}}
}

func (p *play) spoilExporter(faults exportersim.Faults) {
	p.exporter.SetFaults(p.stage.Exporter.with(faults))
	p.excused, p.needsBaseline, p.isSlow, p.isMistimed, p.addsTime = nil, false, false, false, false
}

// hasContainerBaselines reports whether the exporter's last answer has given holdfast a sample of every container.
func (p *play) hasContainerBaselines() bool {
	if p.exporter.Counts().InFlight > 0 {
		return false // holdfast may yet discard that answer, and a counter may stick at its figure
	}
	d, view := p.diagnose().Exporter, p.podView()
	return d != nil && d.Ready && d.CheckedAt.After(p.baselinesLostAt) && p.reportAt.IsZero() && view.State == holdfast.StateFresh && !p.needsBaseline
}

// loseBaselines is for a new container, or a new holdfast.
func (p *play) loseBaselines() {
	p.baselinesLostAt = time.Now().Add(20 * time.Second) // the status may lag
	if p.needsBaseline {
		p.excused = append(p.excused, containerCPU)
	}
}

// excuseTheUndetectable is called every second.
func (p *play) excuseTheUndetectable() {
	now := time.Now()
	excuse := func(f figure, span time.Duration) { p.truth.excusedUntil[f] = now.Add(span) }
	for _, f := range p.excused {
		excuse(f, map[figure]time.Duration{containerCPU: baselineLife, memory: staleAfter + timeout, age: baselineLife}[f])
	}
	if p.isSlow {
		p.slowAt = now
	}
	if p.isMistimed {
		p.mistimedAt = now
	}
	// A slow answer may have been read at any moment of its request, which hides an error of that size in its clock.
	if now.Sub(p.slowAt) < 2*round && now.Sub(p.mistimedAt) < 2*round {
		excuse(nodeCPU, 3*round)
		excuse(containerCPU, 3*round)
	}
	// Stolen time that is counted twice adds time to a rate, and so does a lag that ends. Either can make up for a mode that is lost.
	if p.addsTime {
		p.addedTimeAt = now
	} else if p.isMistimed && now.Sub(p.addedTimeAt) < round {
		excuse(nodeCPU, staleAfter)
	}
	// Memory that the exporter does not see shows only beside a figure of the kubelet's.
	if p.stage.Exporter.UnseenMemory > 0 && !p.stage.Windows && !p.snapshot().ExporterNote().MemoryOffset.Reported {
		excuse(memory, staleAfter+timeout)
	}
}
