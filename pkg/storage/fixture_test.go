package storage

import (
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// at returns a moment, in seconds from an arbitrary whole one.
func at(seconds float64) time.Time {
	return time.Unix(1_800_000_000, 0).UTC().Add(time.Duration(seconds * float64(time.Second)))
}

func testPolicy() Policy {
	return Policy{Resolution: 15 * time.Second, RequestTimeout: 10 * time.Second, StaleHold: time.Hour, ControllerHold: 90 * time.Second}
}

func testNode() *cluster.Node {
	return &cluster.Node{Meta: cluster.Meta{Name: "node", UID: "node-uid"}, BootID: "boot", Cores: 4, MemoryBytes: 16 << 30}
}

// testPod returns a pod that started at second 0, with running containers of these sorted names.
func testPod(containers ...string) *cluster.Pod {
	pod := &cluster.Pod{Meta: cluster.Meta{Namespace: "ns", Name: "pod", UID: "pod-uid"}, Node: "node", Started: at(0)}
	for _, name := range containers {
		pod.Containers = append(pod.Containers, cluster.Container{Name: name, State: cluster.Running, Since: at(0)})
	}
	return pod
}

// counter returns the point of something that started at second 0.
func counter(second, cpuSeconds float64) source.Point {
	return source.Point{Time: at(second), Start: at(0), CPUSeconds: source.Reported(cpuSeconds), Memory: source.Reported(1 << 20)}
}

func withGauge(p source.Point, cores float64) source.Point {
	p.CPUCores = source.Reported(cores)
	return p
}

func instance(container string, point source.Point) source.Instance {
	return source.Instance{Namespace: "ns", Pod: "pod", Container: container, Point: point}
}

// answer merges a reading that was asked for and received at the given seconds.
func answer(s *Snapshot, reading source.Reading, asked, received float64, pods ...*cluster.Pod) *Snapshot {
	status := s.Status
	status.Endpoints[reading.Endpoint] = source.EndpointStatus{Asked: at(asked), Ended: at(received)}
	next, _ := s.Merge(&reading, status, pods, at(received))
	return next
}

func emptySnapshot(node *cluster.Node) *Snapshot { return NewStore(testPolicy()).Open(node).Load() }
