package faults

import (
	"fmt"
	"testing"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/scraper"
	sim "github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

// TestPublicReports has the simulated kubelet do what users have reported of real ones, in the trackers of
// Kubernetes, metrics-server, Heapster, cAdvisor and containerd. The figures are ours where a report gives none.
func TestPublicReports(t *testing.T) {
	onBoth(t, "a gauge of 5.2e18 beside a counter of 0", func(r *rig) {
		r.warmUp()
		r.spoil(everyOtherRound(editApp(func(s *sim.Sample) { s.CPUSeconds, s.CPUCores = 0, 5.2e9 })))
		r.expect(3*time.Minute, podRight)
	}, inParallel)

	run(t, "the gauge overflows, and reads low, from 20 cores", func(r *rig) {
		r.wait(2 * round)
		r.expect(3*time.Minute, podUses(use{24_000, sim.GiB}))
	}, inParallel, func(node *sim.Node, _ *scraper.Config) { node.Cores = 64 },
		withPod(sim.Pod{Name: "web", Containers: []sim.Container{{Name: "app", Load: sim.Load{Cores: 24, Memory: sim.GiB}}}}),
		fromStart(eachContainer(func(s *sim.Sample) { s.CPUCores /= 20 })))

	onBoth(t, "an old sample follows a new one", func(r *rig) {
		r.warmUp()
		r.spoil(everyOtherRound(editApp(func(s *sim.Sample) { s.Time, s.CPUSeconds = s.Time.Add(-40*time.Second), s.CPUSeconds-40*0.2 })))
		r.expect(3*time.Minute, podRight)
	})

	onBoth(t, "the start time is later than the sample", steady, fromStart(eachContainer(func(s *sim.Sample) { s.Start = s.Time.Add(2 * time.Second) })))

	onBoth(t, "a recent start time comes with an old counter", func(r *rig) {
		r.expect(2*round, missingOr(podRight))
		steady(r)
	}, fromStart(on(editAll(func(s *sim.Sample) { s.Start = time.Date(1999, 12, 31, 23, 59, 40, 0, time.UTC) }), sim.Resource, sim.Summary)))

	onBoth(t, "a restart leaves the start time as it was", func(r *rig) {
		r.warmUp()
		created := r.Pod("default", "web").Status.StartTime.Time
		r.spoil(editApp(func(s *sim.Sample) { s.Start = created }))
		r.Restart("default", "web", "app")
		r.report()
		r.expect(4*round, podRight)
		steady(r)
	})

	run(t, "cAdvisor lists a container's inner cgroups under its name", func(r *rig) {
		r.warmUp()
		pod := r.Pod("default", "web")
		id := pod.Status.ContainerStatuses[0].ContainerID[len("containerd://"):]
		labels := fmt.Sprintf(`{container="app",id="/kubepods/burstable/pod%s/%s/system.slice/inner.scope",namespace="default",pod="web"}`, pod.UID, id)
		r.SetFaults(sim.Faults{Runtime: sim.Hung, Replies: []sim.ReplyFault{{ExtraLines: fmt.Sprintf(
			"container_cpu_usage_seconds_total%[1]s 7 %[2]d\ncontainer_memory_working_set_bytes%[1]s 4096 %[2]d\ncontainer_start_time_seconds%[1]s %[3]d\n",
			labels, time.Now().UnixMilli(), time.Now().Unix()-60)}}})
		r.expect(3*time.Minute, podFresh)
	})

	onBoth(t, "the list of pods goes empty", func(r *rig) {
		r.warmUp()
		r.spoil(sim.ReplyFault{Edit: func(s *sim.Stats) { s.Pods = nil }})
		r.wait(staleAfter)
		r.expect(3*time.Minute, nodeFresh, podStale(holdfast.ReasonIncomplete), diagnosed(holdfast.CauseIncomplete))
	})

	run(t, "the gauge is 0 when callers come close together", steady, windows, inParallel,
		fromStart(sim.ReplyFault{When: sim.EveryOtherRequest, Edit: eachContainer(func(s *sim.Sample) { s.CPUCores = 0 }).Edit}))

	run(t, "a virtual node gives a gauge of 0, and no counter or working set", func(r *rig) {
		r.expect(3*time.Minute, podMissing)
		if d := r.diagnose(); d.Cause != holdfast.CauseIncomplete || !d.Pods[0].LongMissing {
			r.Errorf("the diagnosis is %+v", d)
		}
	}, fromStart(eachContainer(func(s *sim.Sample) { s.CPUCores, s.Omit = 0, sim.Counter|sim.Memory })), virtual)

	run(t, "a disk error fails the whole summary", steady, fromStart(status(500, sim.Summary)))
}

// missingOr passes while the pod has no value yet.
func missingOr(c check) check {
	return func(r *rig) error {
		if podMissing(r) == nil {
			return nil
		}
		return c(r)
	}
}
