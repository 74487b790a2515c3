package exporter

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/scraper/decode/promtext"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// What a metric name means for a machine.
const (
	coreTime promtext.Family = iota
	hostName
	machineTimeout
	availableMemory
	// freeMemory is the same figure from versions of windows_exporter whose memory collector is off by default.
	freeMemory
	anonymousPages
	cached
	buffers
	inactiveFiles

	machineFamilies
)

// These are positions in a dialect's labels.
const (
	coreLabel = iota
	modeLabel
	hostLabel
	collectorLabel
)

// dialect is how one exporter describes a machine.
type dialect struct {
	promtext.Selection
	modes modes
}

var dialects = map[source.Server]dialect{
	source.WindowsExporter: {
		Selection: promtext.Selection{Labels: []string{"core", "mode", "hostname", "collector"}, Families: map[string]promtext.Family{
			"windows_cpu_time_total":                coreTime,
			"windows_os_hostname":                   hostName,
			"windows_cs_hostname":                   hostName, // before 0.29
			"windows_exporter_collector_timeout":    machineTimeout,
			"windows_memory_available_bytes":        availableMemory,
			"windows_os_physical_memory_free_bytes": freeMemory,
		}},
		modes: windowsModes,
	},
	source.NodeExporter: {
		Selection: promtext.Selection{Labels: []string{"cpu", "mode", "nodename", "collector"}, Families: map[string]promtext.Family{
			"node_cpu_seconds_total":          coreTime,
			"node_uname_info":                 hostName,
			"node_memory_AnonPages_bytes":     anonymousPages,
			"node_memory_Cached_bytes":        cached,
			"node_memory_Buffers_bytes":       buffers,
			"node_memory_Inactive_file_bytes": inactiveFiles,
		}},
		modes: linuxModes,
	},
}

// machine gathers the series that describe a machine.
type machine struct {
	name    string
	cores   *cores
	figures [machineFamilies]source.Number
	// late is the failure of a collector that has timed out, or nil.
	late *source.Failure
}

// decodeMachine sets the reading's node, name, cores and uptime. Only CPU times are a must, because the pods need no more.
func decodeMachine(scanner *promtext.Scanner, body io.Reader, server source.Server, into *source.Reading) error {
	m := &machine{cores: newCores(dialects[server].modes)}
	if err := scanner.Scan(body, dialects[server].Selection, m.add); err != nil {
		return err
	}
	into.NodeName, into.Cores = m.name, m.cores.list()
	into.Uptime = uptimeOf(into.Cores)
	if into.Uptime == 0 {
		return errors.New("it has no valid CPU times")
	}
	var busy float64
	for _, core := range into.Cores {
		busy += core.Busy
	}
	into.Node.CPUSeconds = source.Reported(busy)
	m.setMemory(into)
	return nil
}

func (m *machine) add(s *promtext.Series) error {
	switch s.Family {
	case coreTime:
		return m.cores.add(string(s.Labels[coreLabel]), string(s.Labels[modeLabel]), s.Value)
	case hostName:
		m.name = holdfast.Printable(string(s.Labels[hostLabel]))
	case machineTimeout:
		switch collector := s.Labels[collectorLabel]; {
		case s.Value != 1:
		case string(collector) == "cpu":
			return timedOut(collector)
		case string(collector) == "memory", string(collector) == "os":
			m.late = timedOut(collector)
		}
	default:
		// A running machine has some of each kind of memory, but perhaps no buffers. So a 0 is a placeholder.
		if (s.Value > 0 || s.Value == 0 && s.Family == buffers) && s.Value < 1<<60 { // bytes
			m.figures[s.Family] = source.Reported(s.Value)
		}
	}
	return nil
}

func (m *machine) setMemory(into *source.Reading) {
	f := &m.figures
	// This is how the kubelet's working set of the root cgroup comes about. Total less available memory is far lower.
	workingSet := f[anonymousPages].Value + f[cached].Value + f[buffers].Value - f[inactiveFiles].Value
	switch {
	case f[availableMemory].Reported:
		into.AvailableMemory = f[availableMemory]
	case f[freeMemory].Reported:
		into.AvailableMemory = f[freeMemory]
	case f[anonymousPages].Reported && f[cached].Reported && f[buffers].Reported && f[inactiveFiles].Reported && workingSet > 0:
		into.Node.Memory = source.Reported(workingSet)
	default:
		into.Trouble = cmp.Or(m.late, source.NewFailure(holdfast.CauseExporterUnreliable, "the answer has no valid memory figures"))
	}
}

func timedOut(collector []byte) *source.Failure {
	return source.NewFailure(holdfast.CauseExporterTimeout, fmt.Sprintf("status 200, but the %s collector has timed out", collector))
}
