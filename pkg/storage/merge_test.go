package storage

import (
	"fmt"
	"testing"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// BenchmarkMerge is one round of a healthy node with 30 pods, every other one with a sidecar.
func BenchmarkMerge(b *testing.B) {
	var pods []*sample.Pod
	var reading sample.Reading
	for i := range 30 {
		pod := testPod([]string{"app", "sidecar"}[:1+i%2]...)
		pod.Name = fmt.Sprintf("web-5d8f7c9b64-%05d", i)
		pods = append(pods, pod)
	}
	for _, container := range []string{"app", "sidecar"} { // the kubelet's order
		for _, pod := range pods {
			if _, listed := statusOf(pod, container); listed {
				reading.Instances = append(reading.Instances, sample.Instance{Namespace: pod.Namespace, Pod: pod.Name, Container: container})
			}
		}
	}

	snapshot, now := emptySnapshot(testNode()), 100.0
	b.ReportAllocs()
	for b.Loop() {
		now += 15
		reading.Node = counter(now, now/10)
		for i := range reading.Instances {
			reading.Instances[i].Point = reading.Node
		}
		snapshot = answer(snapshot, reading, now, now, pods...)
	}
	if view := snapshot.PodView(pods[1], at(now)); b.N > 1 && view.State != sample.StateFresh {
		b.Errorf("the pod is %s", view.State)
	}
}
