// Package kubeletsim simulates a kubelet's usage endpoints, faults included.
//
// A Kubelet is an http.Handler. It takes its time from package time alone and
// starts no goroutine, so it runs as well under testing/synctest as behind a
// TLS listener, and thousands fit in one process.
package kubeletsim

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Node describes a simulated machine. Only Name is required.
type Node struct {
	Name string
	// UID defaults to one derived from the name and the time.
	UID     types.UID
	Windows bool
	Labels  map[string]string
	// Cores and MemoryBytes are the capacity. They default to 4 and 16 GiB.
	Cores, MemoryBytes float64
	// Load is the whole machine's, whatever its pods use. It defaults to 1 core and 2 GiB.
	Load Load
	// Pods have been running for an hour, unless they state an Age.
	Pods []Pod

	// Addresses and Port are what the Node's status states: 127.0.0.1 and 10250 by default.
	Addresses []corev1.NodeAddress
	Port      int
	// ResourcePath moves /metrics/resource, and annotates the Node to say so.
	ResourcePath string

	// Refresh is the kubelet's housekeeping interval, 10 s by default. On Linux
	// every cgroup is sampled at a pace of its own, between that and twice that.
	Refresh time.Duration
	// RuntimeTimeout is how long a call waits for a hung runtime, 2 minutes by default.
	RuntimeTimeout time.Duration
	// Latency is spent in the kubelet by every request to an endpoint, once the runtime has answered.
	Latency map[Endpoint]time.Duration
	// FullCadvisor adds the families that carry no usage, for a body of real size.
	FullCadvisor bool

	// Faults are in force from the start.
	Faults Faults
}

// Load is a steady use of resources.
type Load struct {
	Cores float64
	// Memory is the working set. It and Swap are in bytes.
	Memory, Swap float64
}

// Pod describes a pod on a simulated node.
type Pod struct {
	// Namespace defaults to "default".
	Namespace, Name string
	// UID defaults to a new one each time that the pod is added.
	UID    types.UID
	Labels map[string]string
	// Static makes the Pod object a mirror, which the kubelet knows by another UID.
	Static bool
	// RuntimeClass is the runtimeClassName in its spec, if any.
	RuntimeClass string
	// Age is how long the pod has already run when it is added.
	Age time.Duration
	// Phase defaults to the one that the containers' states imply.
	Phase       corev1.PodPhase
	Terminating bool
	// NotReady is for a pod that runs, but has never passed its readiness check.
	NotReady bool
	// Owner is the pod's controller, if any.
	Owner      *metav1.OwnerReference
	Containers []Container
}

// Container describes one container of a Pod.
type Container struct {
	Name  string
	Kind  Kind
	State State
	Load  Load
	// These are the requests and limits in the pod's spec, where they are not 0. Memory is in bytes.
	RequestCores, RequestMemory float64
	LimitCores, LimitMemory     float64
	// Lingers makes the kubelet list the container with zeros while it is not running.
	Lingers bool
}

// Kind is the list of a pod's spec that a container is in.
type Kind uint8

// The kinds of container.
const (
	Regular Kind = iota
	Init
	Sidecar
	Ephemeral
)

// State is where a container stands in its life.
type State uint8

// The states of a container.
const (
	Running State = iota
	Waiting
	Finished
)

// Units of Load.Memory and Load.Swap.
const (
	MiB = 1 << 20
	GiB = 1 << 30
)

// uptime is the age of a new Kubelet's machine, and of the pods that it starts with.
const uptime = time.Hour

func (n *Node) setDefaults() {
	n.Cores = cmp.Or(n.Cores, 4)
	n.MemoryBytes = cmp.Or(n.MemoryBytes, 16*GiB)
	n.Load = cmp.Or(n.Load, Load{Cores: 1, Memory: 2 * GiB})
	n.Port = cmp.Or(n.Port, 10250)
	n.Refresh = cmp.Or(n.Refresh, 10*time.Second)
	n.RuntimeTimeout = cmp.Or(n.RuntimeTimeout, 2*time.Minute)
	if n.Addresses == nil {
		n.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}}
	}
}
