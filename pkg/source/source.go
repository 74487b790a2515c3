// Package source describes, in one table, every place that holdfast reads usage from,
// and what a request to one gives: a reading or a failure.
//
// Other packages ask what a source can do, and name one only in a rule that is about
// that very source. docs/architecture.md shows how to add a source.
package source

import "github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"

// ID identifies a source: it is the number of its row in the table.
type ID uint8

// The sources.
const (
	Resource ID = iota
	Summary
	Cadvisor
	WindowsExporterNode
	WindowsExporterContainers
	NodeExporterNode
	Ping

	// Count is the number of sources.
	Count
)

// Source says how one source is asked, and what its answers mean.
type Source struct {
	// ID is the source's row in the table.
	ID ID
	// Name is public: it appears in metric labels, the diagnosis and the saved state.
	Name string

	Server      Server
	Path, Query string
	// OtherQueries are tried in turn on an exporter that lacks a collector which Query names, or gives no host name.
	OtherQueries []string
	// Permission is the RBAC resource on which the server demands "get", if any.
	Permission string
	// SizeFactor multiplies --kubelet-max-response-size for this source.
	SizeFactor int64
	// NeedsRuntime is set if the source hangs or fails when the container runtime does.
	// RuntimeErrorStatus is the HTTP status with which it then says so.
	NeedsRuntime       bool
	RuntimeErrorStatus int
	// StandsIn is set if it runs apart from the kubelet, and gives values only while the kubelet gives none in time.
	// Such a source has no timestamps, and is compared with the kubelet while both answer.
	StandsIn bool
	// Setup is for the fixes that are shown when a source that stands in fails.
	Setup holdfast.Setup

	GivesNode, GivesPods bool
	// ReadsCgroups is set if it sees only the host's cgroups, and so not into a pod's sandbox.
	ReadsCgroups bool
	// OnLinux and OnWindows say on which nodes the source has usage.
	OnLinux, OnWindows bool
	StartTimes         StartTimes
	// HasGauges is set if the source gives a CPU rate of its own beside the counter.
	HasGauges bool
	// WholeSeconds is set if its times are rounded down to seconds, and not to milliseconds.
	WholeSeconds bool
	// SlowWindowsCounter is set if its CPU counter for a Windows node may run at a tenth of the true rate (kubernetes#122382).
	SlowWindowsCounter bool
	// EstimatesMemory is set if the node's memory can be worked out only by starting from a value of the kubelet's.
	EstimatesMemory bool
}

var table = [Count]Source{
	{
		ID: Resource, Name: "resource",
		Server: Kubelet, Path: "/metrics/resource", Permission: "nodes/metrics",
		SizeFactor: 1, NeedsRuntime: true, RuntimeErrorStatus: 200, // with only the error gauge
		GivesNode: true, GivesPods: true, OnLinux: true, OnWindows: true,
		StartTimes: FromRuntime, SlowWindowsCounter: true,
	},
	{
		ID: Summary, Name: "summary",
		Server: Kubelet, Path: "/stats/summary", Query: "only_cpu_and_memory=true", Permission: "nodes/stats",
		SizeFactor: 1, NeedsRuntime: true, RuntimeErrorStatus: 500,
		GivesNode: true, GivesPods: true, OnLinux: true, OnWindows: true,
		StartTimes: FromRuntime, HasGauges: true, WholeSeconds: true, SlowWindowsCounter: true,
	},
	{
		ID: Cadvisor, Name: "cadvisor",
		Server: Kubelet, Path: "/metrics/cadvisor", Permission: "nodes/metrics",
		SizeFactor: 4, // it prints about 50 kB for each container
		GivesNode:  true, GivesPods: true, ReadsCgroups: true, OnLinux: true,
		StartTimes: FromCgroup,
	},
	// windows_exporter is asked twice, so that a hung container collector costs only the pods.
	{
		ID: WindowsExporterNode, Name: "windows-exporter",
		Server: WindowsExporter, Path: "/metrics", Query: "collect[]=cpu&collect[]=memory&collect[]=os",
		// Before 0.29, memory is off by default, os has that figure, and cs has the host name. 0.31 has no cs.
		OtherQueries: []string{"collect[]=cpu&collect[]=cs&collect[]=os", "collect[]=cpu&collect[]=os", "collect[]=cpu&collect[]=memory"},
		SizeFactor:   1,
		GivesNode:    true, OnWindows: true, EstimatesMemory: true,
		StandsIn: true, Setup: holdfast.Setup{Program: "windows_exporter", PortFlag: "--windows-exporter-port", Collectors: `--collectors.enabled="[defaults],container"`},
	},
	{
		ID: WindowsExporterContainers, Name: "windows-exporter-containers",
		Server: WindowsExporter, Path: "/metrics", Query: "collect[]=container&collect[]=cpu", // the cores' times are the answer's clock
		SizeFactor: 1,
		GivesPods:  true, OnWindows: true,
		StandsIn: true, Setup: holdfast.Setup{Program: "windows_exporter", PortFlag: "--windows-exporter-port", Collectors: `--collectors.enabled="[defaults],container"`},
	},
	{
		ID: NodeExporterNode, Name: "node-exporter",
		Server: NodeExporter, Path: "/metrics", Query: "collect[]=cpu&collect[]=meminfo&collect[]=uname",
		OtherQueries: []string{"collect[]=cpu&collect[]=meminfo"},
		SizeFactor:   1,
		GivesNode:    true, OnLinux: true,
		StandsIn: true, Setup: holdfast.Setup{Program: "node_exporter", PortFlag: "--node-exporter-port", Collectors: "--collector.cpu, --collector.meminfo and --collector.uname"},
	},
	// The ping gives no usage. Its answer shows that the kubelet and the way to it work, while the stats do not.
	{
		ID: Ping, Name: "ping",
		Server: Kubelet, Path: "/metrics/probes", Permission: "nodes/metrics",
		SizeFactor: 1, OnLinux: true, OnWindows: true,
	},
}

// Of returns the description of a source, which callers must not change.
func Of(id ID) *Source { return &table[id] }

// String is the source's name in metric labels, tables and the diagnosis.
func (id ID) String() string { return Of(id).Name }

// IsOn reports whether the source has usage on a Windows node, or on a Linux one.
func (s *Source) IsOn(windows bool) bool { return windows && s.OnWindows || !windows && s.OnLinux }

// GivesUsage reports whether the source's answers have any figures.
func (s *Source) GivesUsage() bool { return s.GivesNode || s.GivesPods }

// Server is the program that answers for a source. It decides the port and the credentials.
// An exporter's name is public: it is the value of the annotation holdfast/source.
type Server string

// Only the kubelet is sent credentials.
const (
	Kubelet         Server = "kubelet"
	WindowsExporter Server = "windows-exporter"
	NodeExporter    Server = "node-exporter"
)

// StartTimes says which event a source reports as a container's start. Start
// times of different kinds can differ by seconds for one and the same container.
type StartTimes uint8

// The kinds of start time.
const (
	FromRuntime StartTimes = iota // the runtime created the container
	FromCgroup                    // its cgroup was created
)
