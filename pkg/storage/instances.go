package storage

import (
	"slices"
	"sort"
	"strings"

	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage/rate"
)

// instances are the containers that one answer lists, sorted by namespace, pod and container, and then newest first.
type instances []*source.Instance

func sortInstances(unsorted []source.Instance, l rate.Limits) instances {
	sorted := make(instances, len(unsorted))
	for i := range unsorted {
		sorted[i] = &unsorted[i]
	}
	slices.SortFunc(sorted, func(a, b *source.Instance) int {
		if order := comparePod(a, b.Namespace, b.Pod); order != 0 {
			return order
		}
		if order := strings.Compare(a.Container, b.Container); order != 0 {
			return order
		}
		return newestFirst(&a.Point, &b.Point, l)
	})
	return sorted
}

func comparePod(instance *source.Instance, namespace, name string) int {
	if order := strings.Compare(instance.Namespace, namespace); order != 0 {
		return order
	}
	return strings.Compare(instance.Pod, name)
}

// newestFirst orders two instances of one container. The one that started later comes first even
// if it has no valid figures, because the other is dead (kubernetes#47853). Without start times, valid figures decide.
func newestFirst(a, b *source.Point, l rate.Limits) int {
	if rate.IsStartTime(a.Start) && rate.IsStartTime(b.Start) && !a.Start.Equal(b.Start) {
		return b.Start.Compare(a.Start)
	}
	aValid, bValid := validate(a, l) == nil, validate(b, l) == nil
	switch {
	case aValid == bValid:
		return b.Time.Compare(a.Time)
	case aValid:
		return -1
	default:
		return 1
	}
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
