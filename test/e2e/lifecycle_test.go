//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

func TestPodsThatDoNotRunAreNotServed(t *testing.T) {
	f := newFixture(t)
	pending, terminating := f.pod("pending"), f.pod("terminating")
	terminating.Phase, terminating.Terminating = corev1.PodRunning, true
	for i := range pending.Containers {
		pending.Containers[i].State, pending.Containers[i].Lingers = kubeletsim.Waiting, true
		terminating.Containers[i].Lingers = true
	}
	node := f.addNode(kubeletsim.Node{Name: "linux", Pods: []kubeletsim.Pod{f.pod("running"), f.pod("deleted"), pending, terminating}})
	f.meanwhile(pollInterval, absent(f.interactive.pod("pending")))
	f.eventually(fresh(f.interactive.pod("running"), f.interactive.pod("deleted"), f.interactive.pod("terminating")))

	// The kubelet goes on listing both pods.
	must(t, node.DeletePod(t.Context(), f.id, "deleted"))
	for _, container := range terminating.Containers {
		node.SetState(f.id, "terminating", container.Name, kubeletsim.Finished)
	}
	must(t, node.ReportPod(t.Context(), f.id, "terminating"))

	gone := absent(f.interactive.pod("deleted"), f.interactive.pod("terminating"))
	f.within(slack, gone)
	f.throughout(4*resolution, gone)
	if diff := cmp.Diff([]string{"NAME", "running"}, slices.Sorted(maps.Keys(rows(f.kubectl("top", "pods").Stdout)))); diff != "" {
		t.Errorf("kubectl top pods (-want +got):\n%s", diff)
	}
}

func TestHeldValuesEndWithTheirObject(t *testing.T) {
	f := newFixture(t)
	win := f.addNode(kubeletsim.Node{Name: "win", Windows: true, Pods: []kubeletsim.Pod{f.pod("kept"), f.pod("deleted"), f.pod("recreated")}})
	node, kept, deleted, recreated := f.interactive.node(win), f.interactive.pod("kept"), f.interactive.pod("deleted"), f.interactive.pod("recreated")
	f.eventually(fresh(node, kept, deleted, recreated))
	wedge(win)
	f.eventually(stale(holdfast.ReasonTimeout, node, kept, deleted, recreated))

	must(t, win.DeletePod(t.Context(), f.id, "deleted"))
	must(t, win.DeletePod(t.Context(), f.id, "recreated"))
	successor := f.pod("recreated")
	successor.Age = 0
	must(t, win.CreatePod(t.Context(), successor))
	f.within(slack, absent(deleted, recreated))
	f.throughout(2*resolution, absent(deleted, recreated), right(node, kept))
	if table := f.kubectl("top", "pods").Stdout; len(rows(table)) != 2 || rows(table)["kept"] == nil {
		t.Errorf("kubectl top pods shows more or less than the kept pod:\n%s", table)
	}

	f.kubectl("delete", "node", win.Name())
	f.within(slack, absent(node, kept))
}

func TestNodeWithUnknownStatusStaysFresh(t *testing.T) {
	f := newFixture(t)
	node := f.linux("linux")
	f.eventually(fresh(f.controller.node(node), f.controller.pod("linux")))

	f.kubectl("patch", "node", node.Name(), "--subresource=status",
		`--patch={"status": {"conditions": [{"type": "Ready", "status": "Unknown", "reason": "NodeStatusUnknown"}]}}`)
	f.kubectl("taint", "node", node.Name(), corev1.TaintNodeUnreachable+":NoExecute")
	f.mentions(f.kubectl("get", "node", node.Name()).Stdout, "NotReady")
	f.throughout(2*staleAfter, fresh(f.controller.node(node), f.controller.pod("linux")))
}

func TestEveryRunningContainerIsServed(t *testing.T) {
	f := newFixture(t)
	static, mixed := f.pod("static"), f.pod("mixed")
	static.Static = true
	mixed.Containers[1].Kind = kubeletsim.Sidecar
	mixed.Containers = append(mixed.Containers, kubeletsim.Container{Name: "setup", Kind: kubeletsim.Init, State: kubeletsim.Finished, Lingers: true})
	// Only the summary is served, because only there does a static pod's own UID show.
	f.addNode(kubeletsim.Node{Name: "linux", Pods: []kubeletsim.Pod{static, mixed}, Faults: refusing(http.StatusNotFound, kubeletsim.Resource, kubeletsim.Cadvisor)})

	f.eventually(fresh(f.controller.pod("static"), f.controller.pod("mixed")), func(ctx context.Context) error {
		pod, err := f.controller.metrics.PodMetricses(f.id).Get(ctx, "mixed", metav1.GetOptions{})
		if err == nil && len(pod.Containers) != 2 {
			return fmt.Errorf("the containers are %v, want the app and its sidecar", pod.Containers)
		}
		return err
	})
}
