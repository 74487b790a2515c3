package storage

import (
	"testing"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage/rate"
)

func TestOpenKeepsValuesOnlyForTheSameBoot(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*cluster.Node)
		want   holdfast.State
	}{
		"a new address":   {func(n *cluster.Node) { n.Addresses = []cluster.Address{{Host: "127.0.0.2"}} }, holdfast.StateFresh},
		"boot ID unknown": {func(n *cluster.Node) { n.BootID = "" }, holdfast.StateFresh},
		"rebooted":        {func(n *cluster.Node) { n.BootID = "other" }, holdfast.StateMissing},
		"re-created":      {func(n *cluster.Node) { n.UID = "other" }, holdfast.StateMissing},
	} {
		t.Run(name, func(t *testing.T) {
			store, pod, changed := NewStore(testPolicy()), testPod("a"), testNode()
			old := store.Open(testNode())
			old.Update(func(*Snapshot) *Snapshot { return answer(old.Load(), readingOf(100, "a"), 100, 100, pod) })
			test.change(changed)
			store.Open(changed)
			old.Update(func(*Snapshot) *Snapshot { return answer(old.Load(), readingOf(101, "a"), 101, 101, pod) }) // the old loop's last word

			snapshot := store.Get("node")
			if node, pod := snapshot.NodeView(at(101)).State, snapshot.PodView(pod, at(101)).State; node != test.want || pod != test.want {
				t.Errorf("node is %s and pod %s, want %s", node, pod, test.want)
			}
		})
	}
}

func TestStalenessNeedsNoWriter(t *testing.T) {
	snapshot := answer(emptySnapshot(testNode()), readingOf(100), 100, 100)
	if view := snapshot.NodeView(at(124.9)); view.State != holdfast.StateFresh {
		t.Errorf("just short of resolution + timeout the node is %s", view.State)
	}
	if view := snapshot.NodeView(at(125)); view.State != holdfast.StateStale || view.Cause.Reason() != holdfast.ReasonTimeout {
		t.Errorf("at resolution + timeout the node is %s (%s)", view.State, view.Cause)
	}
}

func TestAHoldOfZeroServesNothingStale(t *testing.T) {
	for _, test := range []struct {
		hold, controllerHold time.Duration
		node, pod            holdfast.State
	}{
		{0, time.Hour, holdfast.StateMissing, holdfast.StateMissing},
		{time.Hour, 0, holdfast.StateStale, holdfast.StateWithheld},
	} {
		policy, pod := testPolicy(), testPod("a")
		policy.StaleHold, policy.ControllerHold = test.hold, test.controllerHold
		snapshot := answer(NewStore(policy).Open(testNode()).Load(), readingOf(100, "a"), 100, 100, pod)
		if state := snapshot.PodView(pod, at(124)).State; state != holdfast.StateFresh {
			t.Errorf("%+v: before going stale the pod is %s", test, state)
		}
		if node, pod := snapshot.NodeView(at(125)).State, snapshot.PodView(pod, at(125)).State; node != test.node || pod != test.pod {
			t.Errorf("%+v: node is %s and pod %s", test, node, pod)
		}
	}
}

func TestRestoredValuesKeepTheirAge(t *testing.T) {
	saved := &Value{Timestamp: at(100), Window: rate.GaugeWindow, Usage: []Usage{{}}, FirstSeen: at(100), StaleAt: at(125)}
	store := NewStore(testPolicy())
	store.Restore(testNode(), nil, Saved{InTrouble: true, Value: saved}, at(500))
	snapshot := store.Open(testNode()).Load()

	expect := func(now float64, state holdfast.State, cause holdfast.Cause) {
		t.Helper()
		if view := snapshot.NodeView(at(now)); view.State != state || view.Cause != cause {
			t.Fatalf("at %v the node is %s (%s), want %s (%s)", now, view.State, view.Cause, state, cause)
		}
	}
	expect(500, holdfast.StateStale, holdfast.CauseRestored)
	expect(125+3600, holdfast.StateMissing, holdfast.CauseRestored)
	snapshot = answer(snapshot, readingOf(100), 501, 501)
	expect(501, holdfast.StateStale, holdfast.CauseFrozen)
	snapshot = answer(snapshot, readingOf(510), 510, 510)
	expect(510, holdfast.StateFresh, "")
}

func TestAValueSavedByAClockThatRanAheadIsStillStale(t *testing.T) {
	store := NewStore(testPolicy())
	store.Restore(testNode(), nil, Saved{InTrouble: true, Value: &Value{Usage: []Usage{{}}, FirstSeen: at(900), StaleAt: at(925)}}, at(500))
	if state := store.Open(testNode()).Load().NodeView(at(500)).State; state != holdfast.StateStale {
		t.Errorf("the node is %s", state)
	}
}

func TestLateAnswers(t *testing.T) {
	current := answer(emptySnapshot(testNode()), readingOf(100), 100, 100)
	for name, test := range map[string]struct {
		sampled, asked float64
		state          holdfast.State
		age            time.Duration
	}{
		"read just before it was sent": {219, 110, holdfast.StateFresh, time.Second},
		"read when it was asked for":   {110, 110, holdfast.StateStale, 110 * time.Second},
		"overtaken by the value held":  {80, 85, holdfast.StateStale, 120 * time.Second},
	} {
		view := answer(current, readingOf(test.sampled), test.asked, 220).NodeView(at(220))
		if view.State != test.state || view.Value.Age(at(220)) != test.age || view.Cause == holdfast.CauseFrozen {
			t.Errorf("%s: %s (%s), %s old", name, view.State, view.Cause, view.Value.Age(at(220)))
		}
	}
}

// An exporter's figures that were taken back are stale, and keep the timestamp of those that were wrong.
func TestAnOlderSampleMakesNoStaleValueFresh(t *testing.T) {
	policy := Policy{Resolution: 15 * time.Second, RequestTimeout: 10 * time.Second}
	late := Value{Source: source.Summary, Timestamp: at(95), FirstSeen: at(95), StaleAt: at(145)}
	for staleAt, want := range map[float64]float64{115: 115, 125: 145} {
		current := Value{Source: source.WindowsExporterContainers, Timestamp: at(100), FirstSeen: at(100), StaleAt: at(staleAt)}
		if got := policy.newest(&current, late, at(120)); got.Source != current.Source || !got.StaleAt.Equal(at(want)) {
			t.Errorf("a value that goes stale at %v becomes %+v", staleAt, got)
		}
	}
}

func TestAnOlderSampleKeepsNoValueFreshPastItsOwnAge(t *testing.T) {
	policy := Policy{Resolution: 15 * time.Second, RequestTimeout: 10 * time.Second}
	current := Value{Source: source.WindowsExporterContainers, Timestamp: at(100), FirstSeen: at(100), StaleAt: at(155)}
	frozen := Value{Source: source.Summary, Timestamp: at(95), FirstSeen: at(124), StaleAt: at(175)}
	if got := policy.newest(&current, frozen, at(150)); !got.StaleAt.Equal(at(160)) {
		t.Errorf("a value from 100 s goes stale at %s", got.StaleAt.Sub(at(0)))
	}
}

// No answer has been prompt, so the node's clock is not known, and the kubelet may have taken its sample as late as it answered.
func TestAnExporterReplacesOnlyASampleThatIsSurelyOlder(t *testing.T) {
	policy := testPolicy()
	for _, sampled := range []float64{110, 1310} {
		kubelet := answer(emptySnapshot(testNode()), readingOf(sampled), 100, 110).NodeView(at(110)).Value
		for asked, want := range map[float64]source.ID{100: source.Summary, 101: source.Summary, 109: source.Summary, 111: source.WindowsExporterNode} {
			exporter := Value{Usage: []Usage{{}}, Source: source.WindowsExporterNode, Timestamp: at(asked), FirstSeen: at(asked), StaleAt: at(137)}
			if got := policy.newest(kubelet, exporter, at(112)); got.Source != want {
				t.Errorf("with a sample stamped %v, and an exporter asked at %v, %s is served", sampled, asked, got.Source)
			}
			if got := policy.newest(&exporter, *kubelet, at(112)); (got.Source == source.Summary) != (asked == 100) {
				t.Errorf("with an exporter asked at %v, and then a sample stamped %v, %s is served", asked, sampled, got.Source)
			}
		}
	}
}
