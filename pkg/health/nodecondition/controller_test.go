package nodecondition_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	dto "github.com/prometheus/client_model/go"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/test/golden"
)

// toMark is how long it takes at most until a node that has just gone down is marked.
const toMark = after + toNotice + round

// story runs a test on ten Windows nodes.
func story(t *testing.T, name string, test func(*world)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		inWorld(t, slices.Repeat([]string{"windows"}, 10), func(w *world) {
			test(w)
			w.expect("violations", &w.model.violations)
		})
	})
}

// expect compares one of the world's lists, in any order.
func (w *world) expect(what string, got *[]string, want ...string) {
	w.t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Equal(slices.Sorted(slices.Values(*got)), slices.Sorted(slices.Values(want))) {
		w.t.Fatalf("the %s are %q, want %q", what, *got, want)
	}
}

// expectWrites waits, and checks the writes since the last call. Heartbeats do not count.
func (w *world) expectWrites(within time.Duration, want ...string) {
	w.t.Helper()
	w.wait(within)
	w.mu.Lock()
	changes := slices.DeleteFunc(w.writes, func(write string) bool { return strings.HasSuffix(write, "renewed") })
	w.writes = nil
	w.mu.Unlock()
	w.expect("writes", &changes, want...)
}

// expectHeldBack checks what a replica's diagnosis and gauge say of a node.
func (w *world) expectHeldBack(r *replica, node, rule string) {
	w.t.Helper()
	held := r.diagnose(node).ConditionHeldBack
	if series, _ := testutil.GatherAndCount(r.registry, "holdfast_node_condition_held_back"); held == nil || held.Rule != rule || series == 0 {
		w.t.Fatalf("node %s is held back by %+v, with %d series, want %s", node, held, series, rule)
	}
}

func (r *replica) diagnose(node string) holdfast.Diagnosis {
	d := holdfast.Diagnosis{Node: node}
	r.AddTo(&d)
	return d
}

// expectLeaderless checks each replica's diagnosis and gauge. With "", there must be a leader.
func (w *world) expectLeaderless(because string) {
	w.t.Helper()
	for _, r := range w.replicas {
		families, _ := r.registry.Gather()
		at := slices.IndexFunc(families, func(f *dto.MetricFamily) bool { return f.GetName() == "holdfast_node_condition_leaderless" })
		why, gauge := r.diagnose("0").ConditionLeaderless, families[at].GetMetric()[0].GetGauge().GetValue()
		if want := because != ""; !strings.Contains(why, because) || (why != "") != want || (gauge == 1) != want {
			w.t.Fatalf("the gauge is %v and the diagnosis says %q, want %q", gauge, why, because)
		}
	}
}

func TestTheLease(t *testing.T) {
	story(t, "it does not exist, and at first cannot be created", func(w *world) {
		w.change(func(*machine) { w.lease, w.leader, w.refusesNewLease = nil, nil, true }, 0)
		w.wait(time.Minute)
		w.expectLeaderless("create on leases")
		w.change(func(*machine) { w.refusesNewLease = false }, 0)
		w.set(hung, 0)
		w.expectWrites(toMark, "0 set")
		w.expectLeaderless("")
	})
	story(t, "it changes hands", func(w *world) {
		w.replicas[0].pause(time.Minute)
		for range 60 {
			w.wait(time.Second)
			if why := w.replicas[1].diagnose("0").ConditionLeaderless; why != "" {
				w.t.Fatal(why)
			}
		}
	})
	story(t, "something else holds it", func(w *world) {
		w.change(func(*machine) {
			w.lease.Spec.HolderIdentity, w.lease.Spec.LeaseDurationSeconds = new("other"), new(int32(300))
			w.lease.ResourceVersion, w.leader = w.nextVersion(), nil
		}, 0)
		w.wait(time.Minute)
		w.expectLeaderless("No replica renews")
	})
}

func TestTheWordingOfEventsAndTheLedgersName(t *testing.T) {
	story(t, "one node is marked, and then too many are down", func(w *world) {
		w.set(hung, 0)
		w.wait(toMark)
		w.set(hung, 1, 2)
		w.wait(toMark)
		w.set(healthy, 0, 1, 2)
		w.wait(toMark)

		w.mu.Lock()
		defer w.mu.Unlock()
		lines := slices.Concat(slices.Compact(w.eventTexts), slices.Collect(maps.Keys(w.lease.Annotations)))
		golden.Expect(w.t, "wording.txt", strings.Join(lines, "\n")+"\n")
	})
}

func TestTheConditionFollowsTheRuntime(t *testing.T) {
	for _, f := range []fault{hung, crashed} {
		story(t, string(f)+" and heals", func(w *world) {
			w.set(f, 0)
			w.expectWrites(after)
			w.expectWrites(toMark-after, "0 set")
			w.wait(5 * time.Minute)
			w.expect("writes", &w.writes, "0 renewed")
			w.set(healthy, 0)
			w.expectWrites(round+2*time.Second, "0 removed")
			w.expect("Events", &w.events, "0 NodeConditionSet", "0 NodeConditionCleared")
		})
	}
	story(t, "it stays while the node is unreachable, and goes with the reboot", func(w *world) {
		w.set(hung, 0)
		w.expectWrites(toMark, "0 set")
		w.set(unreachable, 0)
		w.expectWrites(10 * time.Minute)
		w.restart(0)
		w.restart(1)
		w.expectWrites(10 * time.Minute)
		w.change(func(m *machine) { m.node.Status.NodeInfo.BootID = "second" }, 0)
		w.expectWrites(3*time.Second, "0 removed")
	})
	story(t, "it goes when holdfast is locked out", func(w *world) {
		w.set(hung, 0)
		w.expectWrites(toMark, "0 set")
		w.set(forbidden, 0)
		w.expectWrites(toNotice, "0 removed")
	})
	story(t, "it stays when kubelets refuse holdfast because kube-apiserver has been away", func(w *world) {
		w.set(hung, 0)
		w.expectWrites(toMark, "0 set")
		w.replicas[0].watchLostSince = time.Now()
		w.set(forbidden, 0)
		w.expectWrites(3 * time.Minute)
		w.replicas[0].watchLostSince = time.Time{}
		w.expectWrites(round)
		w.set(hung, 0)
		w.expectWrites(5 * time.Minute)
	})
	story(t, "it goes when the node heals while holdfast is slow", func(w *world) {
		w.set(hung, 0)
		w.expectWrites(toMark, "0 set")
		w.replicas[0].set(func() { w.replicas[0].congested = true })
		w.set(healthy, 0)
		w.expectWrites(toNotice, "0 removed")
	})
	story(t, "it goes when the node leaves the selector", func(w *world) {
		w.set(hung, 0)
		w.expectWrites(toMark, "0 set")
		w.change(func(m *machine) { m.deselected = true }, 0)
		w.expectWrites(3*time.Second, "0 removed")
	})
}

func TestAWorkingRuntimeIsNeverMarked(t *testing.T) {
	for _, f := range []fault{unreachable, forbidden, summaryFails, slow, emptyError, lateError, stalledBody, swallowed, swallowedForLeader} {
		story(t, string(f), func(w *world) {
			w.set(f, 0)
			w.expectWrites(10 * time.Minute)
		})
	}
	story(t, "a proxy swallows the requests for stats, and then works again", func(w *world) {
		w.set(swallowed, 0)
		w.wait(round + timeout + time.Second)
		w.set(healthy, 0)
		w.expectWrites(10 * time.Minute)
	})
	story(t, "the same, after a brief crash", func(w *world) {
		w.set(crashed, 0)
		w.wait(round)
		w.set(swallowed, 0)
		w.wait(3 * round)
		w.set(healthy, 0)
		w.expectWrites(10 * time.Minute)
	})
	story(t, "the same, and the requests that follow have not failed yet", func(w *world) {
		w.set(swallowed, 0)
		w.wait(3 * round)
		w.set(stalledBody, 0)
		w.expectWrites(10 * time.Minute)
	})
	story(t, "a virtual node", func(w *world) {
		w.change(func(m *machine) { m.node.Labels = map[string]string{"type": "virtual-kubelet"} }, 0)
		w.set(hung, 0)
		w.expectWrites(10 * time.Minute)
	})
}

func TestACommonCauseMarksNoNode(t *testing.T) {
	for _, f := range []fault{hung, crashed} {
		story(t, string(f), func(w *world) {
			w.repairAfter = 10 * time.Second
			w.set(f, upTo(9)...)
			w.expectWrites(10 * time.Minute)
			w.expectHeldBack(w.replicas[0], "0", "ManyAtOnce")
			w.expectHeldBack(w.replicas[1], "8", "ManyAtOnce")
			if len(w.events) != 9 || w.events[0][2:] != "NodeConditionHeldBack" {
				w.t.Errorf("the Events are %q, want one for each node that is held back", w.events)
			}

			// Nodes show that they have healed one by one, and the last must not be taken for a lone wedge.
			w.set(healthy, 1, 2, 3, 4, 5, 6, 7, 8)
			w.expectWrites(after)
			w.expectWrites(toNotice, "0 set")
		})
	}
}

func TestNodesThatAreNotYetProvenDownCountTowardsACommonCause(t *testing.T) {
	// At first contact a Linux node gets both requests before its first ping, so its proof comes minutes later.
	inWorld(t, append(slices.Repeat([]string{"linux"}, 9), "windows"), func(w *world) {
		w.set(hung, upTo(10)...)
		w.restart(0)
		w.restart(1)
		w.expectWrites(10 * time.Minute)
	})
}

func TestAFifthInAnHourOutlivesTheLeader(t *testing.T) {
	story(t, "two at a time", func(w *world) {
		w.repairAfter = 10 * time.Second
		w.set(hung, 0, 1)
		w.expectWrites(toMark+rebootTakes+toNotice, "0 set", "1 set", "0 removed", "1 removed")
		w.restart(0)
		w.restart(1)
		w.set(hung, 2, 3)
		w.expectWrites(55 * time.Minute)
		w.expectHeldBack(w.replicas[0], "2", "ManyInARow")
		w.expectHeldBack(w.replicas[1], "3", "ManyInARow")
		w.repairAfter = 0
		w.expectWrites(5*time.Minute, "2 set", "3 set")
	})
	t.Run("each system has its own fifth", func(t *testing.T) {
		inWorld(t, append(slices.Repeat([]string{"linux"}, 18), "windows", "windows"), func(w *world) {
			w.set(hung, 18)
			w.wait(round)
			w.set(hung, 0, 19)
			w.expectWrites(10*time.Minute, "0 set", "18 set")
		})
	})
}

func TestOneNodesTroubleIsItsOwn(t *testing.T) {
	story(t, "a refused patch", func(w *world) {
		w.change(func(m *machine) { m.refusesWrites = true }, 0)
		w.set(hung, 0)
		w.expectWrites(toMark + round)
		w.expectHeldBack(w.replicas[0], "0", "WriteFailed")
		for _, other := range []int{1, 2} { // the refusals have used up none of the hour's two marks
			name := w.machines[other].node.Name
			w.set(hung, other)
			w.expectWrites(toMark, name+" set")
			w.set(healthy, other)
			w.expectWrites(toNotice, name+" removed")
		}
		if w.refusals > 20 {
			w.t.Errorf("%d patches were refused, want a back-off", w.refusals)
		}
	})
	story(t, "a marked Node is re-created outside the selector", func(w *world) {
		w.set(hung, 0)
		w.expectWrites(toMark, "0 set")
		w.change(func(m *machine) { m.deselected, m.node.UID, m.node.Status.Conditions = true, types.UID("new"), nil }, 0)
		w.expectWrites(toMark)
		for _, r := range w.replicas {
			if remembered := r.Remembered(); w.refusals > 0 || len(remembered) > 0 {
				w.t.Errorf("%d patches were refused, and the nodes %q are remembered", w.refusals, remembered)
			}
		}
	})
}

func TestANeighbourThatIsNotDownHoldsNoNodeBack(t *testing.T) {
	three := []string{"windows", "linux", "linux"}
	t.Run("it has healed, and refuses the removal", func(t *testing.T) {
		inWorld(t, three, func(w *world) {
			w.set(hung, 0)
			w.expectWrites(toMark, "0 set")
			w.change(func(m *machine) { m.refusesWrites = true }, 0)
			w.set(healthy, 0)
			w.set(hung, 1)
			w.expectWrites(toMark, "1 set")
		})
	})
	t.Run("it is slow now and then", func(t *testing.T) {
		inWorld(t, three, func(w *world) {
			w.set(hung, 0)
			for range 4 {
				w.set(slow, 1)
				w.wait(round + timeout + 2*time.Second)
				w.set(healthy, 1)
				w.wait(round)
			}
			w.expectWrites(0, "0 set")
		})
	})
}

func TestAReplicaInDoubtWritesNothing(t *testing.T) {
	story(t, "the old leader wakes", func(w *world) {
		w.replicas[0].pause(toMark + time.Minute)
		w.set(hung, 0)
		w.expectWrites(toMark, "0 set")
		w.expectWrites(5 * time.Minute)
	})
	story(t, "the old leader wakes with a write in its queue", func(w *world) {
		w.set(hung, 0)
		w.expectWrites(toMark, "0 set")
		w.change(func(m *machine) { m.refusesWrites, m.deselected = true, true }, 0)
		w.wait(5 * time.Second)
		w.replicas[0].pause(time.Minute)
		w.wait(time.Minute - time.Second)
		w.replicas[1].pause(10 * time.Second)
		w.change(func(m *machine) { m.refusesWrites = false }, 0)
		w.expectWrites(9 * time.Second)
		w.expectWrites(toSettle, "0 removed")
	})
	story(t, "counting restarts after a pause", func(w *world) {
		w.set(hung, 0)
		w.wait(after - timeout)
		w.replicas[0].pause(7 * time.Second) // too short to lose the Lease
		w.expectWrites(7*time.Second + round + timeout + after - time.Second)
		w.expectHeldBack(w.replicas[0], "0", "HoldfastInDoubt")
		w.expectWrites(round+2*time.Second, "0 set")
	})
	story(t, "holdfast is slow", func(w *world) {
		w.replicas[0].set(func() { w.replicas[0].congested = true })
		w.set(hung, 0)
		w.expectWrites(10 * time.Minute)
	})
	story(t, "its view of the cluster is out of date", func(w *world) {
		w.replicas[0].set(func() { w.replicas[0].watchLags = true })
		w.replicas[0].watchLostSince = time.Now()
		w.set(hung, 0)
		w.expectWrites(10 * time.Minute)
	})
}

func TestAWriteThatTheWatchHasNotShownIsNotMadeAgain(t *testing.T) {
	story(t, "the watch lags", func(w *world) {
		w.set(hung, 0)
		w.wait(time.Second)
		w.replicas[0].set(func() { w.replicas[0].watchLags = true })
		w.wait(toMark + time.Minute)
		w.expect("writes", &w.writes, "0 set")
		w.expect("Events", &w.events, "0 NodeConditionSet")
	})
}
