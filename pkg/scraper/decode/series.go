package decode

import (
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// series is one line of a wanted family. It belongs to the scanner, and lasts until the next line is read.
type series struct {
	family family
	labels
	value float64
	time  time.Time // zero when the line has none
}

// labels has the values of those that any source needs. One that is absent is empty.
type labels struct {
	namespace, pod, container []byte
	cgroup, containerID       []byte
	core, mode                []byte
	hostName, collector       []byte
}

func (l *labels) set(name, value []byte) {
	switch string(name) {
	case "namespace":
		l.namespace = value
	case "pod":
		l.pod = value
	case "container":
		l.container = value
	case "id":
		l.cgroup = value
	case "container_id":
		l.containerID = value
	case "cpu", "core":
		l.core = value
	case "mode":
		l.mode = value
	case "hostname", "nodename":
		l.hostName = value
	case "collector":
		l.collector = value
	}
}

// family is what a metric name means.
type family uint8

// The families of a container come first.
const (
	containerCPU family = iota
	containerMemory
	containerSwap
	containerStart
	nodeCPU
	nodeMemory
	nodeSwap
	scrapeError

	coreTime
	machineName
	collectorSuccess
	collectorTimeout
	availableMemory
	// freeMemory is the same figure from versions of windows_exporter whose memory collector is off by default.
	freeMemory
	anonymousPages
	cached
	buffers
	inactiveFiles

	familyCount
	containerFamilyCount = containerStart + 1
)

// wantedFamilies has the metric names that are read from each source.
var wantedFamilies = [source.Count]map[string]family{
	source.Resource: {
		"container_cpu_usage_seconds_total":  containerCPU,
		"container_memory_working_set_bytes": containerMemory,
		"container_swap_usage_bytes":         containerSwap,
		"container_start_time_seconds":       containerStart,
		"node_cpu_usage_seconds_total":       nodeCPU,
		"node_memory_working_set_bytes":      nodeMemory,
		"node_swap_usage_bytes":              nodeSwap,
		"resource_scrape_error":              scrapeError,
		"scrape_error":                       scrapeError, // up to Kubernetes 1.28
	},
	source.Cadvisor: {
		"container_cpu_usage_seconds_total":  containerCPU,
		"container_memory_working_set_bytes": containerMemory,
		"container_memory_swap":              containerSwap,
		"container_start_time_seconds":       containerStart,
		"container_scrape_error":             scrapeError,
	},
	source.WindowsExporterNode: {
		"windows_cpu_time_total":                coreTime,
		"windows_os_hostname":                   machineName,
		"windows_cs_hostname":                   machineName, // before 0.29
		"windows_exporter_collector_timeout":    collectorTimeout,
		"windows_memory_available_bytes":        availableMemory,
		"windows_os_physical_memory_free_bytes": freeMemory,
	},
	source.WindowsExporterContainers: {
		"windows_container_cpu_usage_seconds_total":                containerCPU,
		"windows_container_memory_usage_private_working_set_bytes": containerMemory,
		"windows_exporter_collector_success":                       collectorSuccess,
		"windows_exporter_collector_timeout":                       collectorTimeout,
		"windows_cpu_time_total":                                   coreTime,
	},
	source.NodeExporterNode: {
		"node_cpu_seconds_total":          coreTime,
		"node_uname_info":                 machineName,
		"node_memory_AnonPages_bytes":     anonymousPages,
		"node_memory_Cached_bytes":        cached,
		"node_memory_Buffers_bytes":       buffers,
		"node_memory_Inactive_file_bytes": inactiveFiles,
	},
}
