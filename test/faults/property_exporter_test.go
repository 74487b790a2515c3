package faults

import (
	"fmt"
	"time"

	"pgregory.net/rapid"

	"github.com/holdfast-metrics/holdfast/test/exportersim"
	sim "github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

// This file has the exporter's scenes in TestNothingUnmarkedIsWrong.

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
	return scene{description: "the exporter is " + name, happen: func(p *play) { p.spoilExporter(catalog[name]) }}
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
	kind := rapid.SampledFrom([]exportersim.Kind{exportersim.Frozen, exportersim.Stuck, exportersim.Scaled, exportersim.Zeroed, exportersim.Dropped, exportersim.Added}).Draw(t, "how")
	factor, once := rapid.SampledFrom([]float64{0.001, 1e6, 0.5, 2, 1}).Draw(t, "factor"), rapid.Bool().Draw(t, "once")

	// It lasts for at least a round, so that some answer has it.
	return scene{description: fmt.Sprintf("%s is %s (factor %g, once %t)", pattern, kind, factor, once), pause: round, happen: func(p *play) {
		p.spoilExporter(spoilSeries(pattern, kind, factor, once))
	}}
}

func (p *play) spoilExporter(faults exportersim.Faults) {
	p.exporter.SetFaults(p.stage.Exporter.with(faults))
	p.truth.exporter.set(faults)
}
