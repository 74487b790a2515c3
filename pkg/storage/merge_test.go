package storage

import (
	"fmt"
	"testing"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// healthyNode has 30 pods, every other one with a sidecar. round merges its next answer, and returns how one pod then stands.
func healthyNode() (round func() holdfast.State) {
	var pods []*cluster.Pod
	var reading source.Reading
	for i := range 30 {
		pod := testPod([]string{"app", "sidecar"}[:1+i%2]...)
		pod.Name = fmt.Sprintf("web-5d8f7c9b64-%05d", i)
		pods = append(pods, pod)
	}
	for _, container := range []string{"app", "sidecar"} { // the kubelet's order
		for _, pod := range pods {
			if _, listed := statusOf(pod, container); listed {
				reading.Instances = append(reading.Instances, source.Instance{Namespace: pod.Namespace, Pod: pod.Name, Container: container})
			}
		}
	}

	snapshot, now := emptySnapshot(testNode()), 100.0
	return func() holdfast.State {
		now += 15
		reading.Node = counter(now, now/10)
		for i := range reading.Instances {
			reading.Instances[i].Point = reading.Node
		}
		snapshot = answer(snapshot, reading, now, now, pods...)
		return snapshot.PodView(pods[1], at(now)).State
	}
}

func BenchmarkMerge(b *testing.B) {
	round := healthyNode()
	b.ReportAllocs()
	for b.Loop() {
		round()
	}
}

func TestAllocationsOfOneMerge(t *testing.T) {
	const most = 3*30 + 10 // for each pod its containers, their names and their usage
	round, state := healthyNode(), holdfast.StateMissing
	if got := testing.AllocsPerRun(20, func() { state = round() }); got > most || state != holdfast.StateFresh {
		t.Errorf("a merge allocates %.0f times and leaves the pod %s, want at most %d", got, state, most)
	}
}
