package storage

import (
	"strings"
	"testing"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

func TestANameThatKubernetesWouldNotAllowIsNoContainer(t *testing.T) {
	pod := testPod() // it has no statuses, so the kubelet names its containers
	for _, name := range []string{"\x1b[31mred", "a\x00b", "a\nb", "\xff", "", "App", "a b", "-a", "a.b", strings.Repeat("a", 64)} {
		point := withGauge(counter(100, 50), 0.5)
		reading := source.Reading{Endpoint: source.Summary, Instances: []source.Instance{instance("app", point), instance(name, point)}}
		view := answer(emptySnapshot(testNode()), reading, 100, 100, pod).PodView(pod, at(100))
		if view.State != holdfast.StateFresh || len(view.Value.Usage) != 1 || view.Value.Usage[0].Name != "app" {
			t.Errorf("with %q, the pod is %s with %+v", name, view.State, view.Value)
		}

		store := NewStore(testPolicy())
		saved := &Value{Timestamp: at(90), FirstSeen: at(90), StaleAt: at(95), Usage: []Usage{{Name: name}}}
		store.Restore(testNode(), []*cluster.Pod{pod}, Saved{InTrouble: true, PodValues: map[string]*Value{pod.UID: saved}}, at(100))
		if view := store.Open(testNode()).Load().PodView(pod, at(100)); view.Value != nil {
			t.Errorf("a saved value with %q is served", name)
		}
	}
}
