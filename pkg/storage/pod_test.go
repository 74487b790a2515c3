package storage

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage/verdict"
)

func describe(view View) string {
	words := []string{string(view.State)}
	if view.Value != nil {
		for _, usage := range view.Value.Usage {
			words = append(words, usage.Name)
		}
	}
	return strings.Join(words, " ")
}

func TestWhichContainersMakeThePod(t *testing.T) {
	live := withGauge(counter(100, 50), 0.1)
	noRate, zeros := counter(100, 50), counter(100, 0)
	startedAt := func(second float64) source.Point {
		p := live
		p.Start = at(second)
		return p
	}
	status := func(state cluster.ContainerState, since float64, ephemeral bool) *cluster.Container {
		return &cluster.Container{Name: "b", State: state, Since: at(since), Ephemeral: ephemeral}
	}

	// Container "a" runs and is reported throughout. Each case says how "b" stands.
	for name, test := range map[string]struct {
		status   *cluster.Container
		reported *source.Point
		podUID   string
		want     string
	}{
		"running":                            {status(cluster.Running, 0, false), &live, "", "Fresh a b"},
		"running and left out":               {status(cluster.Running, 0, false), nil, "", "Missing"},
		"waiting and left out":               {status(cluster.Waiting, 0, false), nil, "", "Fresh a"},
		"waiting with zeros":                 {status(cluster.Waiting, 0, false), &zeros, "", "Fresh a"},
		"waiting with a sample":              {status(cluster.Waiting, 0, false), &live, "", "Fresh a b"},
		"waiting, alive, with no rate yet":   {status(cluster.Waiting, 0, false), &noRate, "", "Missing"},
		"ephemeral with a sample":            {status(cluster.Running, 0, true), &live, "", "Fresh a b"},
		"ephemeral with no rate yet":         {status(cluster.Running, 0, true), &noRate, "", "Fresh a"},
		"ephemeral and left out":             {status(cluster.Running, 0, true), nil, "", "Fresh a"},
		"finished":                           {status(cluster.Finished, 50, false), &live, "", "Fresh a"},
		"finished in the second it began":    {status(cluster.Finished, 50, false), new(startedAt(50.7)), "", "Fresh a"},
		"finished, with a newer instance":    {status(cluster.Finished, 50, false), new(startedAt(60)), "", "Fresh a b"},
		"not in the statuses":                {nil, &live, "", "Fresh a"},
		"of another pod UID":                 {status(cluster.Running, 0, false), &live, "other", "Missing"},
		"of the static pod's UID":            {status(cluster.Running, 0, false), &live, "config-hash", "Fresh a b"},
		"older than the pod and its status":  {status(cluster.Running, 0, false), new(startedAt(-60)), "", "Missing"},
		"older than the pod only":            {status(cluster.Running, -60, false), new(startedAt(-60)), "", "Fresh a b"},
		"older than its status only":         {status(cluster.Running, 60, false), &live, "", "Fresh a b"},
		"older than both by mere rounding":   {status(cluster.Running, 0, false), new(startedAt(-1.5)), "", "Fresh a b"},
		"older than both, with the pod's ID": {status(cluster.Running, 0, false), new(startedAt(-60)), "pod-uid", "Fresh a b"},
	} {
		t.Run(name, func(t *testing.T) {
			pod := testPod("a")
			pod.StaticUID = "config-hash"
			if test.status != nil {
				pod.Containers = append(pod.Containers, *test.status)
			}
			reading := source.Reading{Endpoint: source.Summary, Instances: []source.Instance{instance("a", live)}}
			if test.reported != nil {
				b := instance("b", *test.reported)
				b.PodUID = test.podUID
				reading.Instances = append(reading.Instances, b)
			}
			snapshot := answer(emptySnapshot(testNode()), reading, 100, 100, pod)
			if got := describe(snapshot.PodView(pod, at(100))); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

func readingOf(second float64, containers ...string) source.Reading {
	point := withGauge(counter(second, second/10), 0.1)
	reading := source.Reading{Endpoint: source.Summary, Node: point}
	for _, name := range containers {
		reading.Instances = append(reading.Instances, instance(name, point))
	}
	return reading
}

func TestWithNoStatusesTheKubeletsWordStands(t *testing.T) {
	snapshot, pod := emptySnapshot(testNode()), testPod()
	for i, step := range []struct {
		containers []string
		want       string
	}{
		{[]string{"b", "a"}, "Fresh a b"}, {[]string{"a"}, "Fresh a"}, {nil, "Fresh a"}, {nil, "Stale a"},
	} {
		now := 100 + 15*float64(i)
		snapshot = answer(snapshot, readingOf(now, step.containers...), now, now, pod)
		if got := describe(snapshot.PodView(pod, at(now))); got != step.want {
			t.Errorf("round %d: got %s, want %s", i, got, step.want)
		}
	}
}

func TestEndingPodsAreNotHeld(t *testing.T) {
	snapshot := answer(emptySnapshot(testNode()), readingOf(100, "a"), 100, 100, testPod("a"))
	for _, test := range []struct {
		terminating bool
		state       cluster.ContainerState
		now         float64
		want        string
	}{
		{false, cluster.Running, 130, "Stale a"},
		{true, cluster.Running, 110, "Fresh a"},
		{true, cluster.Running, 130, "Missing"},
		{true, cluster.Finished, 110, "Missing"},
		{false, cluster.Finished, 110, "Fresh a"}, // it may be about to restart
		{false, cluster.Finished, 130, "Missing"},
		{false, cluster.Waiting, 130, "Missing"},
	} {
		t.Run(fmt.Sprintf("%+v", test), func(t *testing.T) {
			pod := testPod("a")
			pod.Terminating, pod.Containers[0].State = test.terminating, test.state
			if got := describe(snapshot.PodView(pod, at(test.now))); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

func TestACrashedPodLosesItsValue(t *testing.T) {
	pod, crashed := testPod("a"), testPod("a")
	crashed.Containers[0].State = cluster.Waiting
	snapshot := answer(emptySnapshot(testNode()), readingOf(100, "a"), 100, 100, pod)
	snapshot = answer(snapshot, readingOf(115), 115, 115, crashed)
	if got := describe(snapshot.PodView(pod, at(115))); got != "Missing" {
		t.Errorf("got %s, want Missing", got)
	}
}

func TestALingeringWaitingContainerDoesNotFreezeItsPod(t *testing.T) {
	snapshot, pod := emptySnapshot(testNode()), testPod("a", "b")
	pod.Containers[1].State = cluster.Waiting
	for now := 100.0; now <= 175; now += 14.99 {
		reading := readingOf(now, "a")
		reading.Instances = append(reading.Instances, readingOf(100, "b").Instances...)
		snapshot = answer(snapshot, reading, now, now, pod)
		if view := snapshot.PodView(pod, at(now+14)); view.State != holdfast.StateFresh {
			t.Errorf("at %v the pod is %s", now+14, view.State)
		}
	}
	if got := describe(snapshot.PodView(pod, at(175))); got != "Fresh a" {
		t.Errorf("got %s, want Fresh a", got)
	}
}

func TestAValueLackingAContainerThatHasSinceStartedIsNotServed(t *testing.T) {
	crashing, running := testPod("a", "b"), testPod("a", "b")
	crashing.Containers[1].State = cluster.Waiting
	snapshot := answer(emptySnapshot(testNode()), readingOf(100, "a"), 100, 100, crashing)
	before := describe(snapshot.PodView(running, at(101)))
	snapshot = answer(snapshot, readingOf(115, "a"), 115, 115, running)
	if after := describe(snapshot.PodView(running, at(115))); before != "Missing" || after != "Missing" {
		t.Errorf("it is %s before the next answer and %s after, want Missing", before, after)
	}
}

func TestTheDiagnosisGivesTheVerdictAgainstAContainer(t *testing.T) {
	for want, spoil := range map[*verdict.Verdict]func(*source.Instance){
		verdict.NotReported:   func(i *source.Instance) { i.Pod = "other" },
		verdict.OtherPod:      func(i *source.Instance) { i.PodUID = "other" },
		verdict.EarlierPod:    func(i *source.Instance) { i.Start = at(-60) },
		verdict.NoTime:        func(i *source.Instance) { i.Time = time.Time{} },
		verdict.Placeholder:   func(i *source.Instance) { i.CPUSeconds.Value = 0 },
		verdict.ZeroCounter:   func(i *source.Instance) { i.CPUSeconds.Value, i.CPUCores = 0, source.Reported(1) },
		verdict.FigureMissing: func(i *source.Instance) { i.Memory = source.Number{} },
		verdict.NotANumber:    func(i *source.Instance) { i.CPUSeconds.Value = math.NaN() },
		verdict.OutOfRange:    func(i *source.Instance) { i.Memory.Value = 257 << 30 },
		verdict.PastCapacity:  func(i *source.Instance) { i.Memory.Value = 33 << 30 },
		verdict.First:         func(*source.Instance) {},
	} {
		pod, reported := testPod("a"), instance("a", counter(100, 50))
		spoil(&reported)
		stranger := instance("stranger", counter(100, 50)) // shows that this kubelet does give times
		snapshot := answer(emptySnapshot(testNode()), source.Reading{Instances: []source.Instance{reported, stranger}}, 100, 100, pod)
		if _, detail := snapshot.PodGap(pod); detail != "a: "+want.Text {
			t.Errorf("the diagnosis has %q, want %q", detail, want)
		}
	}
}

func TestContainersThatAPodDoesNotHaveAreNotKept(t *testing.T) {
	for name, test := range map[string]struct {
		pod  *cluster.Pod
		want string
	}{"with statuses": {testPod("a"), "Fresh a"}, "with none": {testPod(), "Missing"}} {
		snapshot := emptySnapshot(testNode())
		for round := range 3 {
			now := 100 + 15*float64(round)
			snapshot = answer(snapshot, readingWithStrangers(now, 19_000), now, now, test.pod)
			kept := len(snapshot.entries[0].tracks[0])
			if got := describe(snapshot.PodView(test.pod, at(now))); got != test.want || kept > 1 {
				t.Fatalf("%s: the pod is %s, and %d containers are kept", name, got, kept)
			}
		}
	}
}

// readingWithStrangers lists the container "a", and many whose names no earlier reading had.
func readingWithStrangers(second float64, strangers int) source.Reading {
	names := []string{"a"}
	for i := range strangers {
		names = append(names, fmt.Sprint("stranger-", second, "-", i))
	}
	return readingOf(second, names...)
}

func BenchmarkMergeStrangers(b *testing.B) {
	for _, strangers := range []int{1900, 19_000} {
		b.Run(fmt.Sprint(strangers), func(b *testing.B) {
			pod, reading := testPod("a"), readingWithStrangers(115, strangers)
			snapshot := answer(emptySnapshot(testNode()), readingWithStrangers(100, strangers), 100, 100, pod)
			for b.Loop() {
				answer(snapshot, reading, 115, 115, pod)
			}
		})
	}
}
