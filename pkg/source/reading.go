package source

import "time"

// Reading is one answer of one endpoint, as the kubelet gave it. Nothing in it
// has been judged: it may hold zeros, NaN, dead containers and duplicates.
type Reading struct {
	Endpoint ID
	// NodeName is the name that the summary gives the node, or the host name that an exporter gives. It may be empty.
	NodeName string
	Node     Point
	// Uptime is how long the machine had run when the answer was made, going by its cores' times. Only exporters give it.
	Uptime time.Duration
	// Cores are the parts that an exporter's CPU counter for the node is the sum of, sorted by name.
	Cores []Core
	// Trouble, if set, says why an exporter's answer may lack figures.
	Trouble *Failure
	// AvailableMemory, in bytes, is what windows_exporter gives in place of the node's working set.
	AvailableMemory Number
	// Instances are in no particular order. A container appears more than once
	// when the kubelet shows a dead instance beside the live one.
	Instances []Instance
}

// Core is how one CPU core has spent its time since the boot, in seconds.
type Core struct {
	Name       string
	Busy, Idle float64
	// Waiting is for disks and for the hypervisor. Some kernels count that time under another mode too.
	Waiting float64
}

// Machine is what an exporter has said of the machine that it runs on. The zero value knows of none.
type Machine struct {
	HostName string
	// Uptime is as of the reading that arrived at Seen.
	Uptime time.Duration
	Seen   time.Time
}

// Instance is one run of one container.
type Instance struct {
	Namespace, Pod, Container string
	// IDHash is the hash of the container's ID, if the answer identifies it by that. The names may then be empty.
	IDHash uint64
	// PodUID is empty when the endpoint does not tell.
	PodUID string
	Point
}

// Point is the usage of a node or a container at one instant.
type Point struct {
	// Time is when the CPU figures were taken, and Start is when the container
	// started. Both are on the kubelet's clock, and zero when not reported.
	Time, Start time.Time

	CPUSeconds Number // cumulative core-seconds
	CPUCores   Number // the kubelet's own rate; only the summary has it
	Memory     Number // working set, in bytes
	Swap       Number // bytes
}

// Number is a figure that a kubelet may leave out. A reported one can be any
// float, NaN included.
type Number struct {
	Value    float64
	Reported bool
}

// Reported returns the Number for a figure that the kubelet gave.
func Reported(value float64) Number {
	return Number{Value: value, Reported: true}
}
