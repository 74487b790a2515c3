package kubeletsim

import (
	"slices"
	"time"
)

// Stats is what one reply is about to say. It belongs to that reply alone, so
// an Edit may change, drop or repeat any part.
type Stats struct {
	Request Request
	// Now is the time on the kubelet's clock.
	Now  time.Time
	Node Sample
	Pods []PodStats
	// UnlabelledCgroup, if set, leaves cAdvisor's containers with no label but their cgroup.
	// It is that path's format, in which %[1]s is the pod's UID and %[2]s the container's ID.
	UnlabelledCgroup string
}

// PodStats is one pod in Stats. The pod's own figures are its containers' sum.
type PodStats struct {
	Namespace, Name, UID string
	Start                time.Time
	Containers           []ContainerStats
}

// ContainerStats is one run of one container.
type ContainerStats struct {
	Name string
	Sample
}

// Sample is the usage of a node or a container at one instant. The summary has
// only unsigned integers, so there NaN, infinities and negative values read as 2^63.
type Sample struct {
	// A zero Time or Start prints as a real kubelet's does: null in the summary,
	// and a large negative number in the Prometheus formats.
	Time, Start time.Time
	// CPUSeconds is the cumulative counter. CPUCores is the gauge, which only the summary has.
	CPUSeconds, CPUCores float64
	// Memory is the working set. It and Swap are in bytes.
	Memory, Swap float64
	// Omit is the set of figures to leave out.
	Omit Figure
}

// Figure is a set of the figures in a Sample.
type Figure uint8

// The figures of a Sample.
const (
	Counter Figure = 1 << iota
	Gauge
	Memory
	Swap
	// Timestamp is the time at the end of a Prometheus line.
	Timestamp
	// StartLine is the Prometheus line with the start time.
	StartLine
)

// Zero sets every figure to 0 and keeps the times, as a kubelet does when the runtime has no stats.
func (s *Sample) Zero() {
	*s = Sample{Time: s.Time, Start: s.Start, Omit: s.Omit}
}

func (s *Sample) has(figure Figure) bool { return s.Omit&figure == 0 }

// Pod returns the first pod of that name in any namespace, or nil.
func (s *Stats) Pod(name string) *PodStats {
	if i := slices.IndexFunc(s.Pods, func(p PodStats) bool { return p.Name == name }); i >= 0 {
		return &s.Pods[i]
	}
	return nil
}

// DropPod leaves out the pods of that name.
func (s *Stats) DropPod(name string) {
	s.Pods = slices.DeleteFunc(s.Pods, func(p PodStats) bool { return p.Name == name })
}

// EachSample visits the node's sample and every container's.
func (s *Stats) EachSample(visit func(*Sample)) {
	visit(&s.Node)
	for _, pod := range s.Pods {
		for i := range pod.Containers {
			visit(&pod.Containers[i].Sample)
		}
	}
}

// Container returns the first container of that name, or nil.
func (p *PodStats) Container(name string) *ContainerStats {
	if i := slices.IndexFunc(p.Containers, func(c ContainerStats) bool { return c.Name == name }); i >= 0 {
		return &p.Containers[i]
	}
	return nil
}

// DropContainer leaves out the containers of that name.
func (p *PodStats) DropContainer(name string) {
	p.Containers = slices.DeleteFunc(p.Containers, func(c ContainerStats) bool { return c.Name == name })
}

// total is the sample of the pod's own cgroup.
func (p *PodStats) total() Sample {
	total := Sample{Time: p.Start, Start: p.Start}
	for _, c := range p.Containers {
		if c.Time.After(total.Time) {
			total.Time = c.Time
		}
		total.CPUSeconds += c.CPUSeconds
		total.CPUCores += c.CPUCores
		total.Memory += c.Memory
		total.Swap += c.Swap
		total.Omit |= c.Omit
	}
	return total
}

func (s *Stats) clone() *Stats {
	clone := *s
	clone.Pods = slices.Clone(s.Pods)
	for i := range clone.Pods {
		clone.Pods[i].Containers = slices.Clone(clone.Pods[i].Containers)
	}
	return &clone
}
