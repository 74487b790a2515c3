package storage

import (
	"cmp"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage/rate"
	"github.com/holdfast-metrics/holdfast/pkg/storage/verdict"
)

// instances are the containers that one answer lists, sorted by namespace, pod and container, and then newest first.
// One that started later comes first even if it has no valid figures, because the other is dead (kubernetes#47853).
type instances []*source.Instance

func sortInstances(unsorted []source.Instance) instances {
	sorted := make(instances, len(unsorted))
	for i := range unsorted {
		sorted[i] = &unsorted[i]
	}
	slices.SortFunc(sorted, func(a, b *source.Instance) int {
		if order := comparePod(a, b.Namespace, b.Pod); order != 0 {
			return order
		}
		return cmp.Or(strings.Compare(a.Container, b.Container), b.Start.Compare(a.Start), b.Time.Compare(a.Time))
	})
	return sorted
}

func comparePod(instance *source.Instance, namespace, name string) int {
	if order := strings.Compare(instance.Namespace, namespace); order != 0 {
		return order
	}
	return strings.Compare(instance.Pod, name)
}

// ofPod returns the instances that carry the pod's namespace and name.
func (all instances) ofPod(pod *cluster.Pod) instances {
	return all.matching(func(instance *source.Instance) int { return comparePod(instance, pod.Namespace, pod.Name) })
}

// ofContainer returns, out of one pod's instances, those of the named container.
func (all instances) ofContainer(name string) instances {
	return all.matching(func(instance *source.Instance) int { return strings.Compare(instance.Container, name) })
}

// matching returns the run of instances for which compare gives 0. It must agree with the sort order.
func (all instances) matching(compare func(*source.Instance) int) instances {
	first := sort.Search(len(all), func(i int) bool { return compare(all[i]) >= 0 })
	end := first
	for end < len(all) && compare(all[end]) == 0 {
		end++
	}
	return all[first:end]
}

// identify picks the sample of one container's live instance: the newest that belongs to the pod.
// The candidates are all that the answer lists under its name, newest first. There is a sample only if the verdict is nil.
func (m *merger) identify(candidates instances, pod *cluster.Pod, status cluster.Container, baseline *rate.Baseline) (rate.Sample, *verdict.Verdict) {
	notOurs := verdict.NotReported
	// newest gathers the pod's newest instance, and any that cannot be told from it.
	newest, ours := make([]rate.Sample, 0, 1), 0
	for _, instance := range candidates {
		if whose := whoseIs(instance, pod, status); whose != nil {
			notOurs = whose
			continue
		}
		ours++
		if s := m.containerSample(instance, pod, status); len(newest) == 0 || competesWith(&s, &newest[0]) {
			newest = append(newest, s)
		}
	}
	if len(newest) == 0 {
		return rate.Sample{}, notOurs
	}
	if len(newest) == 1 {
		// The start times have told the instances apart. They can be wrong, unless the status bears them out.
		newest[0].MayBeDead = ours > 1 && !status.Since.IsZero() && !newest[0].StartMatchesStatus()
		return newest[0], nil
	}
	return m.settleBetween(newest, baseline)
}

// competesWith reports whether s has other figures than the newest instance, and as good a claim to be the live one.
func competesWith(s, newest *rate.Sample) bool {
	startedEarlier := rate.IsStartTime(s.Start) && rate.IsStartTime(newest.Start) && s.Start.Before(newest.Start)
	sameFigures := s.CPUSeconds == newest.CPUSeconds && s.Memory == newest.Memory
	return !startedEarlier && !sameFigures
}

// settleBetween picks, of instances that cannot be told apart, the only valid one, or else the only one that
// continues the baseline. It does not guess: if there are several, the scraper will ask a source that can tell.
func (m *merger) settleBetween(samples []rate.Sample, baseline *rate.Baseline) (rate.Sample, *verdict.Verdict) {
	first := samples[0]
	samples = slices.DeleteFunc(samples, func(s rate.Sample) bool { return validate(&s.Point, m.limits) != nil })
	if len(samples) == 0 {
		return first, nil // the validate step will say what is wrong with it
	}
	if len(samples) > 1 {
		samples = slices.DeleteFunc(samples, func(s rate.Sample) bool { return !baseline.IsContinuedBy(&s, m.limits) })
	}
	if len(samples) != 1 {
		return rate.Sample{}, verdict.Ambiguous
	}
	chosen := samples[0]
	chosen.MayBeDead, chosen.Start = true, baseline.Start // the one start time in the answer may be the other instance's
	return chosen, nil
}

// whoseIs checks one instance against what the API says of the pod and the container.
func whoseIs(instance *source.Instance, pod *cluster.Pod, status cluster.Container) *verdict.Verdict {
	hasUID := instance.PodUID != ""
	switch {
	case status.State == cluster.Finished && !startedAfterFinish(instance, status):
		return verdict.FinishedRun
	case hasUID && instance.PodUID != pod.UID && instance.PodUID != pod.StaticUID:
		return verdict.OtherPod
	case !hasUID && startedBeforePod(instance, pod, status):
		return verdict.EarlierPod
	default:
		return nil
	}
}

// startedAfterFinish reports whether the instance began after the run that the status shows
// as finished. A status lags behind a restart, so such an instance is alive.
func startedAfterFinish(instance *source.Instance, status cluster.Container) bool {
	return rate.IsStartTime(instance.Start) && !status.Since.IsZero() && instance.Start.Sub(status.Since) > time.Second
}

// startedBeforePod reports whether the instance is older than both the pod and the running container.
// Neither is enough alone: a static pod's start time is reset when the kubelet restarts,
// and a container can start long after it was created.
func startedBeforePod(instance *source.Instance, pod *cluster.Pod, status cluster.Container) bool {
	if rate.SameInstant(instance.Start, pod.Created) {
		return false // virtual nodes give the pod's creation as each container's start
	}
	clearlyBefore := func(t time.Time) bool { return t.Sub(instance.Start) > rate.StatusSlack }
	return rate.IsStartTime(instance.Start) && clearlyBefore(pod.Started) &&
		(status.State != cluster.Running || clearlyBefore(status.Since))
}
