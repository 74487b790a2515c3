package health

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// recorded is a node with seven pods, of which pod-N uses N GiB, and a clock.
type recorded struct {
	*Tracker
	node *cluster.Node
	pods []*cluster.Pod
	slot *storage.Slot
	now  time.Time
}

func newRecorded(resolution time.Duration) *recorded {
	r := &recorded{
		Tracker: NewTracker(storage.NewStore(storage.Policy{Resolution: resolution, RequestTimeout: 10 * time.Second, StaleHold: 24 * time.Hour})),
		node:    &cluster.Node{Meta: cluster.Meta{Name: "node", UID: "uid"}, BootID: "first", Cores: 4, MemoryBytes: 32 << 30}, now: time.Unix(1_800_000_000, 0),
	}
	for i := range 7 {
		r.pods = append(r.pods, &cluster.Pod{Meta: cluster.Meta{Namespace: "default", Name: fmt.Sprint("web-749d4fc845-pod-", i+1)}})
	}
	r.slot = r.Store.Open(r.node)
	return r
}

// run has the node use so many cores for a while. With none, it does not answer.
func (r *recorded) run(span time.Duration, cores float64) {
	for end := r.now.Add(span); r.now.Before(end); r.now = r.now.Add(r.Store.Policy().Resolution) {
		point := func(cores float64, gibibytes int) source.Point {
			return source.Point{Time: r.now, CPUCores: source.Reported(cores), Memory: source.Reported(float64(gibibytes << 30))}
		}
		reading := &source.Reading{Node: point(cores, 30)}
		for i, pod := range r.pods {
			reading.Instances = append(reading.Instances, source.Instance{Namespace: pod.Namespace, Pod: pod.Name, Container: "app", Point: point(0.01, i+1)})
		}
		if cores > 0 {
			r.slot.Update(func(s *storage.Snapshot) *storage.Snapshot {
				next, _ := s.Merge(reading, source.Status{}, r.pods, r.now)
				return next
			})
		}
		r.sweep(r.now)
	}
}

func (r *recorded) diagnose() holdfast.Diagnosis {
	return r.Assess(r.slot.Load(), r.now).Diagnose(r.pods)
}

func TestHistoryIsTheLastQuarterHourOfGoodSamples(t *testing.T) {
	for _, resolution := range []time.Duration{time.Second, 15 * time.Second, time.Minute} {
		r := newRecorded(resolution)
		r.run(time.Hour, 1)
		r.run(resolution, 3.88)
		r.run(time.Hour, 0)
		history := r.diagnose().History
		first, last := history[0], history[len(history)-1]
		if span := last.Time.Sub(first.Time); len(history) > 60 || span < 13*time.Minute || span > 15*time.Minute ||
			first.MilliCores != 1000 || last.Amount != (holdfast.Amount{MilliCores: 3880, MemoryBytes: 30 << 30}) {
			t.Errorf("at %s the history has %d points, from %+v to %+v", resolution, len(history), first, last)
		}
	}
}

func TestOutagesOutlastRecoveryAndAReboot(t *testing.T) {
	r := newRecorded(15 * time.Second)
	for i := range 7 {
		r.run(time.Minute, float64(i+1)/2)
		r.run(10*time.Minute, 0)
	}
	if last := r.diagnose().Outages[4]; !last.End.IsZero() {
		t.Errorf("the ongoing outage is %+v", last)
	}
	rebooted := *r.node
	rebooted.BootID = "second"
	r.slot = r.Store.Open(&rebooted)
	r.run(time.Minute, 0.1)

	outages := r.diagnose().Outages
	last := outages[len(outages)-1]
	if len(outages) != 5 || outages[0].Usage.MilliCores != 1500 || last.Usage.MilliCores != 3500 || last.Cause != holdfast.CauseNoAnswer ||
		last.End.Sub(last.Start) != 10*time.Minute-10*time.Second || len(last.LargestPods) != 5 || last.LargestPods[0].MemoryBytes != 7<<30 {
		t.Errorf("the outages are %+v", outages)
	}
}

func TestAFullRecordIsUnder2KiB(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		for range 3 { // pools are emptied only by a second collection
			runtime.GC()
		}
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	records, before := make([]history, 200), heap()
	for i := range records {
		r := newRecorded(15 * time.Second)
		for _, pod := range r.pods {
			pod.Namespace = fmt.Sprint("team-", i)
		}
		for range 6 {
			r.run(3*time.Minute, 1)
			r.run(time.Minute, 0)
		}
		records[i] = r.historyOf(r.node)
	}
	each := (heap() - before) / int64(len(records))
	points, outages := records[0].unpack()
	t.Logf("%d bytes", each)
	if each > 2<<10 || len(points) != 60 || len(outages) != 5 {
		t.Errorf("a record of %d points and %d outages takes %d bytes", len(points), len(outages), each)
	}
	runtime.KeepAlive(records)
}
