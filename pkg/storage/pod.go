package storage

import (
	"slices"
	"sort"
	"strings"

	"github.com/holdfast-metrics/holdfast/internal/rate"
	"github.com/holdfast-metrics/holdfast/internal/source"
	"github.com/holdfast-metrics/holdfast/internal/verdict"
	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// podEntry is one pod's part of a snapshot.
type podEntry struct {
	value Value // zero when there is nothing to serve
	// containers has a list, sorted by name, for each group of sources that share counters.
	containers [source.CounterGroups][]container
	// lacking are the containers that kept the last answer from giving the pod a whole value.
	lacking []*container
}

// container is what is remembered of one container from one answer to the next.
type container struct {
	name     string
	baseline rate.Baseline
	// verdict is from the last step that the container's last sample reached.
	verdict verdict.Verdict
}

// mergePod returns the pod's next entry, given the instances that the answer lists under its name.
func (m *merger) mergePod(previous *podEntry, pod *sample.Pod, reported instances) (podEntry, Outcome) {
	var outcome Outcome
	before := previous.containers[m.source.Counters]
	names := m.containerNames(pod, reported, before)
	containers := make([]container, len(names))
	for i, name := range names {
		c := m.followContainer(containerNamed(before, name), pod, reported.ofContainer(name))
		containers[i] = c
		outcome.Pending = outcome.Pending || c.baseline.AwaitsSecondSample(c.verdict)
	}

	next := *previous
	next.containers[m.source.Counters] = containers
	var v verdict.Verdict
	next.value, next.lacking, v = m.assemble(pod, containers, previous.value.orNil())
	outcome.Incomplete = v != verdict.Whole && v != verdict.NothingRuns && !pod.Terminating
	return next, outcome
}

// containerNames returns, sorted, the containers to keep track of: those that the pod needs,
// those that the answer lists, and those whose baseline may still be of use.
func (m *merger) containerNames(pod *sample.Pod, reported instances, before []container) []string {
	names := make([]string, 0, len(pod.Containers)+len(reported)+len(before))
	for _, status := range pod.Containers {
		if required(status) {
			names = append(names, status.Name)
		}
	}
	for _, instance := range reported {
		names = append(names, instance.Container)
	}
	for i := range before {
		if !m.isTooOld(&before[i].baseline) {
			names = append(names, before[i].name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// followContainer takes one container through the identify, validate, classify and apply steps.
func (m *merger) followContainer(c container, pod *sample.Pod, candidates instances) container {
	status, _ := statusOf(pod, c.name)
	instance, whose := identify(candidates, pod, status)
	if whose == verdict.ThisPod {
		c.baseline, c.verdict = m.followCounter(&c.baseline, &instance.Point, status.Since)
		return c
	}

	// A container that an answer leaves out keeps its baseline for a while.
	if m.isTooOld(&c.baseline) {
		c.baseline = rate.Baseline{}
	}
	c.verdict = whose
	return c
}

func (m *merger) isTooOld(baseline *rate.Baseline) bool {
	return m.now.Sub(baseline.Received()) > m.policy.baselineLife()
}

// containerNamed finds a container in a sorted list, or returns a new one with no baseline.
func containerNamed(sorted []container, name string) container {
	i, found := sort.Find(len(sorted), func(i int) int { return strings.Compare(name, sorted[i].name) })
	if !found {
		return container{name: name}
	}
	return sorted[i]
}

// statusOf returns a container's status, and whether the pod lists one.
func statusOf(pod *sample.Pod, name string) (sample.Container, bool) {
	i, listed := slices.BinarySearchFunc(pod.Containers, name, func(c sample.Container, name string) int {
		return strings.Compare(c.Name, name)
	})
	if !listed {
		return sample.Container{}, false
	}
	return pod.Containers[i], true
}

// required reports whether a pod's value is incomplete without this container.
func required(status sample.Container) bool {
	return status.State == sample.Running && !status.Ephemeral
}
