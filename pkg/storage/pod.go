package storage

import (
	"cmp"
	"slices"
	"sort"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/storage/rate"
	"github.com/holdfast-metrics/holdfast/pkg/storage/verdict"
)

// maxUnlistedContainers is how many containers a kubelet may give a pod that has no container statuses.
const maxUnlistedContainers = 100

// podEntry is one pod's part of a snapshot.
type podEntry struct {
	value Value // zero when there is nothing to serve
	// replaced is the value before it, for as long as an exporter's next sample may yet show that it is wrong.
	replaced *Value
	// tracks has the containers as the kubelet has shown them, and as the exporter has. Each list is sorted by name.
	tracks [tracks][]container
	// lacking are the containers that kept the last answer from giving the pod a whole value.
	lacking []*container
	// gapSince is when the answers stopped giving the pod a whole value, or zero.
	gapSince time.Time
	// memorySuspectedAt is when an answer last made a working set of 0 in this pod suspect, or zero.
	memorySuspectedAt time.Time
}

// notFreshFrom returns when the pod stopped being fresh, or will if no answer confirms it.
// It is zero if nothing is known of the pod, or nothing in it runs.
func (e *podEntry) notFreshFrom() time.Time { return cmp.Or(e.gapSince, e.value.StaleAt) }

// container is what is remembered of one container from one answer to the next.
type container struct {
	name     string
	baseline rate.Baseline
	// verdict is from the last step that the container's last sample reached.
	verdict *verdict.Verdict
	// compared is how the exporter's figures stood to the kubelet's at the last probe, or nil. It is immutable.
	compared *comparison
}

// mergePod returns the pod's next entry, given the instances that the answer lists under its name.
func (m *merger) mergePod(previous *podEntry, pod *cluster.Pod, reported instances) (podEntry, Outcome) {
	next := *previous
	containers := m.followContainers(previous, pod, reported)
	next.tracks[m.track] = containers
	if m.raisesMemorySuspicion(previous.tracks[m.track], containers) {
		next.memorySuspectedAt = m.now
	}
	whole := m.assemble(&next, pod)
	m.retract(&next, pod)
	next.gapSince = time.Time{}
	if !whole && !pod.Terminating {
		next.gapSince = cmp.Or(previous.gapSince, m.now)
	}

	unsound := func(c *container) bool { return !c.baseline.NeedsOnlyTime(c.verdict) }
	// A gap with no lacking container means that the pod has no statuses, and the answer had no usable container of it.
	return next, Outcome{
		Incomplete: !next.gapSince.IsZero(),
		Pending:    slices.ContainsFunc(containers, func(c container) bool { return c.baseline.AwaitsSecondSample(c.verdict) }),
		Lasting:    m.hasLasted(next.gapSince) && (len(next.lacking) == 0 || slices.ContainsFunc(next.lacking, unsound)),
	}
}

// followContainers returns what the pod's track for this source becomes.
func (m *merger) followContainers(entry *podEntry, pod *cluster.Pod, reported instances) []container {
	names := m.containerNames(pod, reported, entry.tracks[m.track])
	containers := make([]container, len(names))
	for i, name := range names {
		containers[i] = m.followContainer(entry, pod, name, reported.ofContainer(name))
	}
	return containers
}

// containerNames returns, sorted, the containers to keep track of. The API says which exist: a pod has
// only those in its status. Of them, one that neither runs nor is listed nor has a baseline is left out.
func (m *merger) containerNames(pod *cluster.Pod, reported instances, before []container) []string {
	if len(pod.Containers) == 0 {
		return m.namesFromKubelet(reported, before)
	}
	names := make([]string, 0, len(pod.Containers))
	for _, status := range pod.Containers {
		if required(status) || len(reported.ofContainer(status.Name)) > 0 || !m.isTooOld(new(containerNamed(before, status.Name).baseline)) {
			names = append(names, status.Name)
		}
	}
	return names
}

// namesFromKubelet is containerNames for a pod with no container statuses. It takes the kubelet's
// word, unless that is for too many. Those that the answer leaves out keep their baselines while there is room.
func (m *merger) namesFromKubelet(reported instances, before []container) []string {
	var names []string
	for _, instance := range reported {
		if isContainerName(instance.Container) {
			names = append(names, instance.Container)
		}
	}
	names = slices.Compact(names)
	if len(names) > maxUnlistedContainers {
		return nil
	}
	for i := range before {
		if c := &before[i]; len(names) < maxUnlistedContainers && len(reported.ofContainer(c.name)) == 0 && !m.isTooOld(&c.baseline) {
			names = append(names, c.name)
		}
	}
	slices.Sort(names)
	return names
}

// isContainerName reports whether Kubernetes would allow the name. Any other is no container, and must not reach a client.
func isContainerName(name string) bool { return len(validation.IsDNS1123Label(name)) == 0 }

// followContainer takes one container through the identify, validate, classify and apply steps.
func (m *merger) followContainer(entry *podEntry, pod *cluster.Pod, name string, candidates instances) container {
	c := containerNamed(entry.tracks[m.track], name)
	status, _ := statusOf(pod, name)
	if c.compared != nil && !c.compared.since.Equal(status.Since) {
		c.compared = nil // it was of an earlier instance
	}
	s, v := m.identify(candidates, pod, status, &c.baseline)
	s.WasIdle = s.Untimed && entry.wasIdle(&s, c.name)
	if m.isProbe && v == nil {
		m.compareContainer(&c, &s, new(containerNamed(entry.tracks[kubeletTrack], name).baseline))
	}
	switch {
	case v != nil && m.isTooOld(&c.baseline): // until then, a container that answers leave out keeps its baseline
		c.baseline, c.verdict = rate.Baseline{}, v
	case v != nil:
		c.verdict = v
	case c.compared != nil && c.compared.cpuDiffers:
		c.verdict = verdict.DiffersFromKubelet
	default:
		c.baseline, c.verdict = m.followCounter(&c.baseline, s, &entry.value)
	}
	return c
}

func (m *merger) isTooOld(baseline *rate.Baseline) bool {
	return m.now.Sub(baseline.Received) > m.policy.baselineLife()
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
func statusOf(pod *cluster.Pod, name string) (cluster.Container, bool) {
	i, listed := slices.BinarySearchFunc(pod.Containers, name, func(c cluster.Container, name string) int {
		return strings.Compare(c.Name, name)
	})
	if !listed {
		return cluster.Container{}, false
	}
	return pod.Containers[i], true
}

// required reports whether a pod's value is incomplete without this container.
func required(status cluster.Container) bool {
	return status.State == cluster.Running && !status.Ephemeral
}
