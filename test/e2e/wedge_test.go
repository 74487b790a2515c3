//go:build e2e

package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

func TestWedgedWindowsNodeStaysInKubectlTop(t *testing.T) {
	f := newFixture(t)
	win, linux, otherWin := f.windows("win"), f.linux("linux"), f.windows("other")
	victims := []subject{f.interactive.node(win), f.interactive.pod("win")}
	others := []subject{f.interactive.node(linux), f.interactive.pod("linux"), f.interactive.node(otherWin), f.interactive.pod("other")}
	f.eventually(fresh(victims...), fresh(others...))
	f.meanwhile(pollInterval, right(victims...), fresh(others...))
	f.meanwhile(time.Second, f.inTop("nodes", win.Name()), f.inTop("pods", "win"))

	wedge(win)
	wedged := time.Now()
	f.within(staleAfter+slack, stale(holdfast.ReasonTimeout, victims...))
	held := []value{f.read(victims[0]), f.read(victims[1])}
	for _, v := range held {
		since, err := time.Parse(time.RFC3339, v.Annotations[holdfast.AnnotationStaleSince])
		must(t, err)
		// A reply that was on its way may have confirmed the value just after the wedge.
		if v.Timestamp.After(wedged) || since.Before(wedged) || since.After(wedged.Add(staleAfter+time.Second)) {
			t.Errorf("wedged at %v, and served %+v", wedged, v)
		}
	}

	for _, args := range [][]string{{"top", "nodes", "--selector=" + f.selector()}, {"top", "node", win.Name()}, {"top", "pods"}} {
		warning := f.kubectl(args...).Stderr
		f.mentions(warning, "Warning: ", win.Name(), "Timeout")
		if strings.Count(warning, "\n") != 1 || strings.Contains(warning, linux.Name()) {
			t.Errorf("kubectl %v warns %q, want one line about the wedged node alone", args, warning)
		}
	}
	f.mentions(f.kubectl("get", "nodemetrics", win.Name()).Stdout, "Stale (Timeout)")
	if warning := f.kubectl("top", "node", linux.Name()).Stderr; warning != "" {
		t.Errorf("a fresh node comes with %q", warning)
	}

	f.throughout(3*resolution, stale(holdfast.ReasonTimeout, victims...))
	if diff := cmp.Diff(held, []value{f.read(victims[0]), f.read(victims[1])}); diff != "" {
		t.Errorf("held values changed (-first +later):\n%s", diff)
	}
	if peak := win.Counts().PeakWaiting; peak > 2 {
		t.Errorf("%d calls waited in the runtime at once, want at most 2", peak)
	}

	win.Heal()
	f.within(resolution+slack, fresh(victims...))
}

func TestControllersLoseStalePodsAfterTheirHold(t *testing.T) {
	f := newFixture(t)
	win := f.windows("win")
	f.eventually(fresh(f.controller.pod("win")))
	f.meanwhile(pollInterval, right(f.interactive.pod("win"), f.controller.node(win)))

	wedge(win)
	f.within(staleAfter+slack, stale(holdfast.ReasonTimeout, f.controller.pod("win")))
	since, err := time.Parse(time.RFC3339, f.read(f.interactive.pod("win")).Annotations[holdfast.AnnotationStaleSince])
	must(t, err)
	f.within(controllerHold+slack, absent(f.controller.pod("win")))
	if held := time.Since(since); held < controllerHold {
		t.Errorf("withheld after %v, want %v", held, controllerHold)
	}

	f.expect(absent(f.client(f.bed.Config, "unheard-of/1.0").pod("win")), f.inTop("pods", "win"))
	list, err := f.controller.raw(t.Context(), apiPath+"/namespaces/"+f.id+"/pods", "application/json")
	must(t, err)
	f.mentions(string(list.body), `"items":[]`)
	if warning := list.header.Get("Warning"); warning != "" {
		t.Errorf("a controller is warned %q", warning)
	}
}

func TestSummaryFailingEveryOtherRoundLeavesNoGap(t *testing.T) {
	f := newFixture(t)
	win := f.windows("win")
	f.eventually(fresh(f.controller.node(win), f.controller.pod("win")))
	first := f.read(f.controller.pod("win"))

	win.SetFaults(kubeletsim.Faults{Replies: []kubeletsim.ReplyFault{{
		On: []kubeletsim.Endpoint{kubeletsim.Summary}, When: kubeletsim.EveryOther(resolution), Status: http.StatusInternalServerError,
	}}})
	f.meanwhile(time.Second, f.inTop("nodes", win.Name()))
	// The node has no other true source, so it may be marked. The pod has one.
	f.throughout(6*resolution, right(f.controller.node(win)), fresh(f.controller.pod("win")))
	if last := f.read(f.controller.pod("win")); last.Timestamp.Sub(first.Timestamp) < 2*resolution {
		t.Errorf("the pod's timestamp went only from %v to %v", first.Timestamp, last.Timestamp)
	}
}

func TestWedgedLinuxNodeStaysLive(t *testing.T) {
	f := newFixture(t)
	linux := f.addNode(kubeletsim.Node{Name: "linux", FullCadvisor: true, Pods: []kubeletsim.Pod{f.pod("web")}})
	node, pod := f.controller.node(linux), f.controller.pod("web")
	f.eventually(fresh(node, pod))

	wedge(linux)
	linux.SetNodeLoad(kubeletsim.Load{Cores: 2, Memory: kubeletsim.GiB})
	linux.SetLoad(f.id, "web", "app", kubeletsim.Load{Cores: 0.7, Memory: kubeletsim.MiB})
	node.milliCores, pod.milliCores = 2000, 800
	f.eventually(fresh(node, pod))
	f.throughout(2*staleAfter, fresh(node, pod))
	f.mentions(f.kubectl("get", "podmetrics", "web", "--output=wide").Stdout, "Fresh", "cadvisor")
}
