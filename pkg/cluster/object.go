package cluster

import (
	"cmp"
	"hash/fnv"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

// Meta is the part of an object's metadata that its metrics repeat.
type Meta struct {
	Namespace, Name string
	UID             string
	Labels          Labels
}

// Metadata lets generic code reach the Meta of a Node or a Pod.
func (m *Meta) Metadata() *Meta { return m }

// Compare orders objects by namespace, then name: the order of every list.
func (m *Meta) Compare(other *Meta) int {
	if m.Namespace != other.Namespace {
		return strings.Compare(m.Namespace, other.Namespace)
	}
	return strings.Compare(m.Name, other.Name)
}

// Node is what holdfast keeps of a Node. It is immutable once shared.
type Node struct {
	Meta
	BootID  string
	Windows bool
	// Virtual is set for a node that no machine stands behind. It need not report usage of its own.
	Virtual bool
	// CanDeadlock is set on Windows with containerd before 1.7.17.
	CanDeadlock bool
	// Cores and MemoryBytes are the node's capacity, or 0 when it states none.
	Cores, MemoryBytes float64

	Addresses []Address
	// KubeletPort is the port in the node's status, or 0.
	KubeletPort int
	// ResourcePath, when set, replaces Resource's path and rules out the other endpoints.
	ResourcePath string
	// Condition is nil unless the Node has the one that holdfast sets.
	Condition *NodeCondition
}

// NodeCondition is what holdfast keeps of its own condition.
type NodeCondition struct {
	True             bool
	Since, Heartbeat time.Time
	Message          string
}

// OS returns "linux" or "windows".
func (n *Node) OS() string {
	if n.Windows {
		return "windows"
	}
	return "linux"
}

// SameBoot reports whether this is the node with that UID, not rebooted since it
// had that boot ID. A node's boot ID is empty until its kubelet first reports.
func (n *Node) SameBoot(uid, bootID string) bool {
	return n.UID == uid && (n.BootID == bootID || n.BootID == "" || bootID == "")
}

// Address is one entry of a node's status.addresses.
type Address struct {
	Type string // as Kubernetes spells it, such as "InternalIP"
	Host string // an IP address or a DNS name
}

// Pod is what holdfast keeps of a Running pod. It is immutable once shared.
type Pod struct {
	Meta
	// StaticUID is the UID by which the kubelet knows a static pod. It is empty for other pods.
	StaticUID string
	Node      string
	// Started is status.startTime, on the kubelet's clock, or zero.
	Started time.Time
	// Created is the pod's creationTimestamp, or zero.
	Created time.Time
	// Ready is the condition of that name. ReadyChanged is its last transition, on the kubelet's clock and in whole seconds.
	ReadyChanged time.Time
	Ready        bool
	Terminating  bool
	// HasRuntimeClass is set if the pod may run in a sandbox, such as gVisor or Kata, that the host cannot see into.
	HasRuntimeClass bool
	// Containers mirrors the pod's container statuses, sorted by name. It is
	// empty when the pod has none.
	Containers []Container
	// Requests is the whole pod's, as the HPA counts it. Each part is 0 if it is not known for all of the pod.
	Requests holdfast.Amount
}

// ContainerIndex returns the place in Containers of the one with that name, or -1.
func (p *Pod) ContainerIndex(name string) int {
	return slices.IndexFunc(p.Containers, func(c Container) bool { return c.Name == name })
}

// Stopped reports whether the pod's statuses show no container running.
func (p *Pod) Stopped() bool {
	return len(p.Containers) > 0 &&
		!slices.ContainsFunc(p.Containers, func(c Container) bool { return c.State == Running })
}

// Container is the status of one regular, init or ephemeral container.
type Container struct {
	Name string
	// Since is when a Running container started or a Finished one ended, on the
	// kubelet's clock and in whole seconds. It is zero when unknown.
	Since time.Time
	// Requests is the spec's, for a regular container or a sidecar.
	Requests holdfast.Amount
	// IDHash is HashContainerID of the instance that the status describes.
	IDHash    uint64
	State     ContainerState
	Ephemeral bool
}

// HashContainerID stands for an ID such as "containerd://0123", at a tenth of its size. The runtime's
// name is left out, because exporters guess it. The hash of no ID is 0.
func HashContainerID(id string) uint64 {
	if id == "" {
		return 0
	}
	hash := fnv.New64a()
	hash.Write([]byte(id[strings.LastIndexByte(id, '/')+1:]))
	return hash.Sum64()
}

// ContainerState is the state that a pod's status shows for a container.
type ContainerState uint8

// The states of a container.
const (
	Waiting ContainerState = iota
	Running
	Finished
)

// Label is one key and its value.
type Label struct {
	Key, Value string
}

// Labels is a label set sorted by key, at a fraction of a map's size. It
// satisfies the interface that Kubernetes' label selectors match against.
type Labels []Label

// NewLabels copies a label map.
func NewLabels(set map[string]string) Labels {
	if len(set) == 0 {
		return nil
	}
	labels := make(Labels, 0, len(set))
	for key, value := range set {
		labels = append(labels, Label{key, value})
	}
	slices.SortFunc(labels, func(a, b Label) int { return cmp.Compare(a.Key, b.Key) })
	return labels
}

// Lookup returns the value of key, and whether the key is present.
func (l Labels) Lookup(key string) (string, bool) {
	for _, label := range l {
		if label.Key == key {
			return label.Value, true
		}
	}
	return "", false
}

// Has reports whether key is present.
func (l Labels) Has(key string) bool {
	_, found := l.Lookup(key)
	return found
}

// Get returns the value of key, or "".
func (l Labels) Get(key string) string {
	value, _ := l.Lookup(key)
	return value
}
