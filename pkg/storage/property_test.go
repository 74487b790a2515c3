package storage

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"testing"
	"time"

	"github.com/davecgh/go-spew/spew"
	"pgregory.net/rapid"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage/rate"
	"github.com/holdfast-metrics/holdfast/test/seed"
)

func TestMain(m *testing.M) {
	seed.Fix(1000)
	m.Run()
}

// world is a node with one pod of two containers, and what has been served for them.
type world struct {
	snapshot *Snapshot
	pod      *cluster.Pod
	// now is our clock, and offset how far the kubelet's is ahead, in seconds.
	now, offset float64
	// started has each container's start on our clock, and startedOn on the kubelet's.
	started, startedOn map[string]float64
	// generation counts the pods of this name. Memory shows which one a figure is of.
	generation int
	// reported has every sample time that the kubelet has ever sent.
	reported map[time.Time]bool
}

const worldCores = 0.25

func newWorld(windows bool) *world {
	node := testNode()
	node.Windows = windows
	w := &world{snapshot: emptySnapshot(node), now: 10_000, reported: map[time.Time]bool{}}
	w.recreatePod()
	return w
}

func (w *world) recreatePod() {
	w.generation++
	w.pod = testPod("a", "b")
	w.pod.UID, w.pod.Started = fmt.Sprint("uid-", w.generation), at(w.now+w.offset)
	w.started, w.startedOn = map[string]float64{}, map[string]float64{}
	w.restart("a")
	w.restart("b")
}

func (w *world) restart(name string) {
	pod := *w.pod
	pod.Containers = []cluster.Container{w.pod.Containers[0], w.pod.Containers[1]}
	pod.Containers[name[0]-'a'].Since = at(w.now + w.offset)
	w.pod, w.started[name], w.startedOn[name] = &pod, w.now, w.now+w.offset
}

// truth is what a healthy kubelet would say now.
func (w *world) truth(endpoint source.ID) source.Reading {
	point := func(started, startedOn float64) source.Point {
		p := counter(w.now+w.offset, worldCores*(w.now-started))
		p.Start, p.Memory = at(startedOn), source.Reported(float64(w.generation))
		if endpoint == source.Summary {
			p = withGauge(p, worldCores)
			p.Time, p.Start = p.Time.Truncate(time.Second), p.Start.Truncate(time.Second)
		}
		return p
	}
	reading := source.Reading{Endpoint: endpoint, Node: point(0, 0)}
	for _, name := range []string{"a", "b"} {
		container := instance(name, point(w.started[name], w.startedOn[name]))
		if endpoint != source.Resource {
			container.PodUID = w.pod.UID
		}
		reading.Instances = append(reading.Instances, container)
	}
	return reading
}

func spoil(t *rapid.T, p *source.Point) {
	bad := source.Reported(rapid.SampledFrom([]float64{0, -1, math.NaN(), math.Inf(1), math.Inf(-1), 5.2e18}).Draw(t, "figure"))
	switch rapid.IntRange(0, 7).Draw(t, "fault") {
	case 0:
		p.CPUSeconds, p.CPUCores = bad, source.Number{}
	case 1:
		p.CPUSeconds.Value += 518_400
	case 2:
		p.CPUCores = bad
	case 3:
		if bad.Value != 0 {
			p.Memory = bad
		}
	case 4:
		p.Time = time.Time{}
	case 5:
		p.Time = p.Time.Add(time.Duration(rapid.IntRange(-1200, 1200).Draw(t, "seconds")) * time.Second)
	case 6:
		p.Start = time.Time{}
	case 7:
		*p = source.Point{Time: p.Time}
	}
}

func (w *world) merge(t *rapid.T, reading source.Reading) {
	w.reported[cmp.Or(reading.Node.Time, at(w.now))] = true // a sample with no time has its request's
	for _, container := range reading.Instances {
		w.reported[cmp.Or(container.Time, at(w.now))] = true
	}
	previous, before := w.snapshot, dump(w.snapshot, reading, w.pod)
	w.snapshot = answer(previous, reading, w.now, w.now, w.pod)
	if after := dump(previous, reading, w.pod); after != before {
		t.Fatalf("the merge changed its input from\n%s\nto\n%s", before, after)
	}
	if again := answer(previous, reading, w.now, w.now, w.pod); !reflect.DeepEqual(again, w.snapshot) {
		t.Fatal("the same merge gave two results")
	}
}

// dump prints all that a merge is given, following every pointer. Unlike a copy, the text shares no memory with it.
func dump(snapshot *Snapshot, reading source.Reading, pod *cluster.Pod) string {
	return (&spew.ConfigState{DisableMethods: true}).Sprintf("%v %v %v", snapshot, reading, pod)
}

// check holds at every moment, whatever the kubelet has said.
func (w *world) check(t *rapid.T) {
	node, pod := w.snapshot.NodeView(at(w.now)), w.snapshot.PodView(w.pod, at(w.now))
	for _, view := range []View{node, pod} {
		if view.Value == nil {
			continue
		}
		if !w.reported[view.Value.Timestamp] {
			t.Fatalf("restamped: no sample had the time of %+v", view.Value)
		}
		if view.Value.Window < rate.MinWindow {
			t.Fatalf("the window is too short: %+v", view.Value)
		}
		if view.State == holdfast.StateFresh && at(w.now).Sub(view.Value.FirstSeen) > time.Minute {
			t.Fatalf("an old sample passes as fresh: %+v", view.Value)
		}
		for _, usage := range view.Value.Usage {
			if usage.NanoCores < 0 || usage.NanoCores > 8e9 || usage.MemoryBytes < 0 || usage.MemoryBytes > 32<<30 {
				t.Fatalf("impossible usage: %+v", view.Value)
			}
		}
	}
	if pod.Value == nil {
		return
	}
	if pod.State != holdfast.StateWithheld && len(pod.Value.Usage) != 2 {
		t.Fatalf("a controller is served part of a pod: %+v", pod.Value)
	}
	for _, usage := range pod.Value.Usage {
		if usage.MemoryBytes != int64(w.generation) {
			t.Fatalf("pod %d is served a value of its predecessor: %+v", w.generation, pod.Value)
		}
	}
}

func TestMergeProperties(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(rapid.Bool().Draw(t, "windows"))
		next := func(t *rapid.T) source.Reading {
			w.now += rapid.SampledFrom([]float64{0.01, 0.7, 5, 15, 15, 15.4, 40}).Draw(t, "interval")
			return w.truth(source.ID(rapid.IntRange(0, 2).Draw(t, "endpoint")))
		}
		last := w.truth(source.Summary)
		t.Repeat(map[string]func(*rapid.T){
			"":     w.check,
			"good": func(t *rapid.T) { last = next(t); w.merge(t, last) },
			"bad": func(t *rapid.T) {
				reading := next(t)
				for _, p := range []*source.Point{&reading.Node, &reading.Instances[0].Point, &reading.Instances[1].Point} {
					if rapid.Bool().Draw(t, "spoiled") {
						spoil(t, p)
					}
				}
				w.merge(t, reading)
			},
			"short": func(t *rapid.T) {
				reading := next(t)
				reading.Instances = reading.Instances[:rapid.IntRange(0, 1).Draw(t, "containers")]
				w.merge(t, reading)
			},
			"replay": func(t *rapid.T) {
				// Without UIDs, a predecessor can be told only by times, which a clock step can defeat.
				if w.now += 15; last.Endpoint != source.Resource {
					w.merge(t, last)
				}
			},
			"silence":    func(t *rapid.T) { w.now += rapid.Float64Range(0, 600).Draw(t, "seconds") },
			"restart":    func(t *rapid.T) { w.restart(rapid.SampledFrom([]string{"a", "b"}).Draw(t, "container")) },
			"re-create":  func(*rapid.T) { w.recreatePod() },
			"clock step": func(t *rapid.T) { w.offset += rapid.SampledFrom([]float64{-1200, -30, 30, 1200}).Draw(t, "step") },
		})

		endpoint := source.Summary
		if !w.snapshot.Node.Windows && rapid.Bool().Draw(t, "recovers on the resource endpoint") {
			endpoint = source.Resource
		}
		w.snapshot = w.snapshot.WithStatus(source.Status{Primary: endpoint})
		// The worst case is a restart hidden by a step back: out of order, repeated, reset, returned, and then a rate,
		// which with whole-second times takes two rounds.
		for range 6 {
			w.now += 15
			w.merge(t, w.truth(endpoint))
			w.check(t)
		}
		for _, view := range []View{w.snapshot.NodeView(at(w.now)), w.snapshot.PodView(w.pod, at(w.now))} {
			if view.State != holdfast.StateFresh {
				t.Fatalf("after six good rounds: %+v", view)
			}
			for _, usage := range view.Value.Usage {
				if math.Abs(float64(usage.NanoCores)/1e9-worldCores) > worldCores/10 {
					t.Fatalf("after six good rounds: %+v", view.Value)
				}
			}
		}
	})
}
