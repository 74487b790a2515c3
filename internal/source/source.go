// Package source describes, in one table, every place that holdfast reads usage from.
//
// Other packages ask what a source can do, and name one only in a rule that is about
// that very source. docs/architecture.md shows how to add a source.
package source

// These number the rows of the table. They are the values of sample.Endpoint,
// so a new source goes at the end.
const (
	Resource = iota
	Summary
	Cadvisor

	// Count is the number of sources.
	Count
)

// Source says how one source is asked, and what its answers mean.
type Source struct {
	// ID is the source's row in the table.
	ID uint8
	// Name is public: it appears in metric labels, the diagnosis and the saved state.
	Name string

	Server      Server
	Path, Query string
	// Permission is the RBAC resource on which the server demands "get".
	Permission string
	Format     Format
	// SizeFactor multiplies --kubelet-max-response-size for this source.
	SizeFactor int64
	// NeedsRuntime is set if the source hangs or fails when the container runtime does.
	NeedsRuntime bool

	GivesNode, GivesPods bool
	// OnLinux and OnWindows say on which nodes the source has usage.
	OnLinux, OnWindows bool
	Counters           Counters
	StartTimes         StartTimes
	// HasGauges is set if the source gives a CPU rate of its own beside the counter.
	HasGauges bool
	// WholeSeconds is set if its times are rounded down to seconds, and not to milliseconds.
	WholeSeconds bool
}

var table = [Count]Source{
	{
		ID: Resource, Name: "resource",
		Server: Kubelet, Path: "/metrics/resource", Permission: "nodes/metrics",
		Format: ResourceText, SizeFactor: 1, NeedsRuntime: true,
		GivesNode: true, GivesPods: true, OnLinux: true, OnWindows: true,
		Counters: KubeletCounters, StartTimes: FromRuntime,
	},
	{
		ID: Summary, Name: "summary",
		Server: Kubelet, Path: "/stats/summary", Query: "only_cpu_and_memory=true", Permission: "nodes/stats",
		Format: SummaryJSON, SizeFactor: 1, NeedsRuntime: true,
		GivesNode: true, GivesPods: true, OnLinux: true, OnWindows: true,
		Counters: KubeletCounters, StartTimes: FromRuntime, HasGauges: true, WholeSeconds: true,
	},
	{
		ID: Cadvisor, Name: "cadvisor",
		Server: Kubelet, Path: "/metrics/cadvisor", Permission: "nodes/metrics",
		Format: CadvisorText, SizeFactor: 4, // it prints about 50 kB for each container
		GivesNode: true, GivesPods: true, OnLinux: true,
		Counters: KubeletCounters, StartTimes: FromCgroup,
	},
}

// Of returns the description of a sample.Endpoint, which callers must not change.
// The type cannot be named here, because its package imports this one.
func Of[Endpoint ~uint8](endpoint Endpoint) *Source { return &table[endpoint] }

// Server is the program that answers for a source. It decides the port and the credentials.
type Server uint8

// Kubelet listens on the port that the --kubelet flags give, and is sent holdfast's credentials.
const Kubelet Server = iota

// Format names the decoder that reads a source's answers.
type Format uint8

// The formats, and the packages under internal/ that decode them.
const (
	ResourceText Format = iota // kubelettext
	CadvisorText               // kubelettext
	SummaryJSON                // summary
)

// Counters names a group of sources that report the very same CPU counters. A rate
// may be taken between two samples of one group, and never between groups.
type Counters uint8

const (
	// KubeletCounters are the counters that all of the kubelet's endpoints share.
	KubeletCounters Counters = iota

	// CounterGroups is the number of groups.
	CounterGroups
)

// StartTimes says which event a source reports as a container's start. Start
// times of different kinds can differ by seconds for one and the same container.
type StartTimes uint8

// The kinds of start time.
const (
	FromRuntime StartTimes = iota // the runtime created the container
	FromCgroup                    // its cgroup was created
)
