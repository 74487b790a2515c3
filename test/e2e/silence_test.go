//go:build e2e

package e2e

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
	"github.com/holdfast-metrics/holdfast/test/testbed"
)

func editing(edit func(*kubeletsim.Stats)) kubeletsim.Faults {
	return kubeletsim.Faults{Replies: []kubeletsim.ReplyFault{{Edit: edit}}}
}

func editingContainers(edit func(*kubeletsim.Sample)) kubeletsim.Faults {
	return editing(func(s *kubeletsim.Stats) {
		node := s.Node
		s.EachSample(edit)
		s.Node = node
	})
}

// Every node here has a fresh value of its own, or needs none. doctor must still find those in trouble.
func TestTroubleOnFreshNodesIsReported(t *testing.T) {
	f := newClusterFixture(t, &testbed.Bed{})
	add := func(spec kubeletsim.Node) *testbed.Node {
		spec.Pods = []kubeletsim.Pod{f.pod(spec.Name)}
		return f.addNode(spec)
	}
	zeros := add(kubeletsim.Node{Name: "zeros", Windows: true, Faults: editingContainers((*kubeletsim.Sample).Zero)})
	add(kubeletsim.Node{Name: "unlisted", Faults: editing(func(s *kubeletsim.Stats) { s.Pods = nil })})
	add(kubeletsim.Node{Name: "memory", Faults: editingContainers(func(s *kubeletsim.Sample) { s.Memory = 0 })})
	add(kubeletsim.Node{Name: "grown", MemoryBytes: 900 * kubeletsim.MiB})
	virtual := add(kubeletsim.Node{Name: "virtual", Labels: map[string]string{"type": "virtual-kubelet"}, Faults: editing(func(s *kubeletsim.Stats) {
		s.Node = kubeletsim.Sample{Omit: kubeletsim.Counter | kubeletsim.Gauge | kubeletsim.Memory}
	})})
	hung, hungToo := f.linux("hung"), f.linux("hung-too")
	f.applyFromChart("nodecondition.yaml", "nodeCondition.after=1m")
	f.install("--node-condition-after=1m")
	f.eventually(fresh(f.controller.pod("hung"), f.controller.pod("hung-too"), f.controller.pod("virtual")))
	wedge(hung)
	wedge(hungToo)

	f.eventually(f.doctorFinds(map[holdfast.Cause][]string{
		holdfast.CauseIncomplete:        {"unlisted", "zeros"},
		holdfast.CauseMemoryUnreliable:  {"memory"},
		holdfast.CauseCapacityOutOfDate: {"grown"},
		holdfast.CauseHung:              {"hung", "hung-too"},
	}), f.hasEvents(hung, "Warning MetricsDegraded x1"), f.hasEvents(virtual))
	f.mentions(f.doctor(exitDegraded), "Fresh, 1 pod with no value", "Fresh, on a fallback for ", "1 virtual with no usage of their own")
	f.mentions(f.doctor(exitDegraded, zeros.Name()), "app: the sample has placeholder zeros")
	f.mentions(f.doctor(exitDegraded, hung.Name()), "only thanks to a fallback since 20")
	f.eventually(f.doctorSays(exitDegraded, []string{hung.Name()}, holdfast.ConditionType+" is held back (ManyAtOnce): "))
	f.doctor(exitHealthy, virtual.Name())
	f.mentions(f.kubectl("top", "pods").Stderr, "no metrics for some pods on "+f.id+"-unlisted (Incomplete), "+zeros.Name(), "no pod memory from "+f.id+"-memory")

	pod, err := f.controller.metrics.PodMetricses(f.id).Get(t.Context(), "memory", metav1.GetOptions{})
	must(t, err)
	if _, served := pod.Containers[0].Usage[corev1.ResourceMemory]; served || pod.Annotations[holdfast.AnnotationMemoryUnreliable] != "true" {
		t.Errorf("the pod whose working sets are all 0 is served as %+v", pod)
	}
	f.expect(right(f.controller.pod("memory")))
}

func TestWhichClientsAreWarnedAndGetTheLongHold(t *testing.T) {
	f := newFixture(t)
	win := f.windows("win")
	f.eventually(fresh(f.controller.pod("win")))
	wedge(win)
	f.eventually(absent(f.controller.pod("win")))

	for userAgent, want := range map[string]struct{ warned, longHold bool }{
		"oc/4.19.0 (linux/amd64)": {true, true},
		"kubectl-some_plugin/v1":  {true, false},
		"k9s/v0.0.0":              {true, false},
		controllerAgent:           {false, false},
	} {
		c := f.client(f.bed.Config, userAgent)
		nodes, err := c.raw(t.Context(), apiPath+"/nodes?labelSelector="+f.selector(), "application/json")
		must(t, err)
		_, err = c.pod("win").get(t.Context())
		if warning := nodes.header.Get("Warning"); strings.Contains(warning, win.Name()) != want.warned || (err == nil) != want.longHold {
			t.Errorf("%s is warned %q, and gets the pod with error %v", userAgent, warning, err)
		}
	}
	f.mentions(f.kubectl("get", "podmetrics").Stdout, "Stale (Timeout), withheld from autoscalers")
	f.mentions(f.doctor(exitDegraded, win.Name()), "1 stale pod (1 withheld from autoscalers)")
}

func TestRecoveryIsReportedAfterARestart(t *testing.T) {
	const wentStale, recovered = "Warning MetricsStale x1", "Normal MetricsRecovered x1"
	f := newPrivateFixture(t)
	held, well := f.windows("held"), f.linux("well")
	never := f.addNode(kubeletsim.Node{Name: "never", Faults: refusing(500)})
	server := f.replica()
	f.eventually(fresh(f.direct(server).node(held)))
	wedge(held)
	f.eventually(f.hasEvents(held, wentStale), f.hasEvents(never, wentStale), f.stateHolds(held.Name(), never.Name()+withoutValue))

	server.Kill()
	held.Heal()
	never.Heal()
	must(t, server.Start())
	f.eventually(f.hasEvents(held, wentStale, recovered), f.hasEvents(never, wentStale, recovered), f.hasEvents(well))
}
