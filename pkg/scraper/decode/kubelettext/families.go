package kubelettext

import "github.com/holdfast-metrics/holdfast/pkg/scraper/decode/promtext"

// What a metric name means. The families of a container come first.
const (
	containerCPU promtext.Family = iota
	containerMemory
	containerSwap
	containerStart
	nodeCPU
	nodeMemory
	nodeSwap
	scrapeError
	// legacyScrapeError is the gauge's name up to Kubernetes 1.28.
	legacyScrapeError

	familyCount
	containerFamilyCount = containerStart + 1
)

// These are positions in labelNames, and so in a series' labels.
const (
	namespaceLabel = iota
	podLabel
	containerLabel
	cgroupLabel
	coreLabel
)

var labelNames = []string{namespaceLabel: "namespace", podLabel: "pod", containerLabel: "container", cgroupLabel: "id", coreLabel: "cpu"}

var resourceSelection = promtext.Selection{Labels: labelNames, Families: map[string]promtext.Family{
	"container_cpu_usage_seconds_total":  containerCPU,
	"container_memory_working_set_bytes": containerMemory,
	"container_swap_usage_bytes":         containerSwap,
	"container_start_time_seconds":       containerStart,
	"node_cpu_usage_seconds_total":       nodeCPU,
	"node_memory_working_set_bytes":      nodeMemory,
	"node_swap_usage_bytes":              nodeSwap,
	"resource_scrape_error":              scrapeError,
	"scrape_error":                       legacyScrapeError,
}}

// In cAdvisor's output, the node is the container whose cgroup is "/".
var cadvisorSelection = promtext.Selection{Labels: labelNames, Families: map[string]promtext.Family{
	"container_cpu_usage_seconds_total":  containerCPU,
	"container_memory_working_set_bytes": containerMemory,
	"container_memory_swap":              containerSwap,
	"container_start_time_seconds":       containerStart,
	"container_scrape_error":             scrapeError,
}}
