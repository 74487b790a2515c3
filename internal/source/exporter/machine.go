package exporter

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/holdfast-metrics/holdfast/internal/source"
	"github.com/holdfast-metrics/holdfast/internal/source/promtext"
	"github.com/holdfast-metrics/holdfast/pkg/sample"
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
	// busy are the modes in which a core does work. With those in idle, they add up to its uptime.
	busy, idle []string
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
		// The modes dpc and interrupt are parts of privileged.
		busy: []string{"user", "privileged"}, idle: []string{"idle"},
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
		busy: []string{"user", "nice", "system", "irq", "softirq"}, idle: []string{"idle", "iowait", "steal"},
	},
}

// machine gathers the series that describe a machine.
type machine struct {
	dialect
	name string
	// busySeconds is over all cores. uptimeSeconds is over all modes of firstCore.
	busySeconds, uptimeSeconds float64
	firstCore                  string
	figures                    [machineFamilies]sample.Number
}

// decodeMachine sets the reading's node, name and uptime.
func decodeMachine(scanner *promtext.Scanner, body io.Reader, server source.Server, into *sample.Reading) error {
	m := &machine{dialect: dialects[server]}
	if err := scanner.Scan(body, m.Selection, m.add); err != nil {
		return err
	}
	const century = 100 * 365 * 86_400
	if !(m.busySeconds > 0 && m.uptimeSeconds > 0 && m.uptimeSeconds < century) { // NaN fails each of these
		return errors.New("it has no valid CPU times")
	}
	into.NodeName, into.Uptime = m.name, time.Duration(math.Round(m.uptimeSeconds*1000))*time.Millisecond
	into.Node.CPUSeconds = sample.Reported(m.busySeconds)
	return m.setMemory(into)
}

func (m *machine) add(s *promtext.Series) error {
	switch s.Family {
	case coreTime:
		m.addCoreTime(string(s.Labels[coreLabel]), string(s.Labels[modeLabel]), s.Value)
	case hostName:
		m.name = sample.Printable(string(s.Labels[hostLabel]))
	case machineTimeout:
		// The sum of only some cores' times would look like a counter that has dropped.
		if s.Value == 1 && slices.Contains([]string{"cpu", "memory", "os"}, string(s.Labels[collectorLabel])) {
			return timedOut(s.Labels[collectorLabel])
		}
	default:
		if s.Value >= 0 && s.Value < 1<<60 { // bytes
			m.figures[s.Family] = sample.Reported(s.Value)
		}
	}
	return nil
}

func (m *machine) addCoreTime(core, mode string, seconds float64) {
	if m.firstCore == "" {
		m.firstCore = core
	}
	busy := slices.Contains(m.busy, mode)
	if busy {
		m.busySeconds += seconds
	}
	if core == m.firstCore && (busy || slices.Contains(m.idle, mode)) {
		m.uptimeSeconds += seconds
	}
}

func (m *machine) setMemory(into *sample.Reading) error {
	f := &m.figures
	switch {
	case f[availableMemory].Reported:
		into.AvailableMemory = f[availableMemory]
	case f[freeMemory].Reported:
		into.AvailableMemory = f[freeMemory]
	case f[anonymousPages].Reported && f[cached].Reported && f[buffers].Reported && f[inactiveFiles].Reported:
		// This is how the kubelet's working set of the root cgroup comes about. Total less available memory is far lower.
		into.Node.Memory = sample.Reported(f[anonymousPages].Value + f[cached].Value + f[buffers].Value - f[inactiveFiles].Value)
	default:
		return sample.NewFailure(sample.CauseCollectorDisabled, "the answer has no valid memory figures")
	}
	return nil
}

func timedOut(collector []byte) error {
	return sample.NewFailure(sample.CauseExporterTimeout, fmt.Sprintf("status 200, but the %s collector has timed out", collector))
}
