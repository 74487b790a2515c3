package storage

import (
	"slices"
	"strings"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// statusSlack is how far a container's start time may precede the times in its
// pod's status: those are rounded to seconds, and taken after its creation.
const statusSlack = 5 * time.Second

// instances is sorted by namespace, pod and container, and then newest first.
type instances []*sample.Instance

func sortInstances(unsorted []sample.Instance, l limits) instances {
	sorted := make(instances, len(unsorted))
	for i := range unsorted {
		sorted[i] = &unsorted[i]
	}
	slices.SortFunc(sorted, func(a, b *sample.Instance) int {
		if order := comparePod(a, b.Namespace, b.Pod); order != 0 {
			return order
		}
		if order := strings.Compare(a.Container, b.Container); order != 0 {
			return order
		}
		return compareAge(&a.Point, &b.Point, l)
	})
	return sorted
}

func comparePod(instance *sample.Instance, namespace, name string) int {
	if order := strings.Compare(instance.Namespace, namespace); order != 0 {
		return order
	}
	return strings.Compare(instance.Pod, name)
}

// compareAge puts the newer instance of a container first. The start time
// decides even against an instance with no stats, since the other one is dead.
func compareAge(a, b *sample.Point, l limits) int {
	if realTime(a.Start) && realTime(b.Start) && !a.Start.Equal(b.Start) {
		return b.Start.Compare(a.Start)
	}
	if usable := l.usable(a); usable != l.usable(b) {
		if usable {
			return -1
		}
		return 1
	}
	return b.Time.Compare(a.Time)
}

// cut returns the instances that carry the pod's name, and leaves those that come after it.
func (all *instances) cut(pod *sample.Pod) instances {
	var first, end int
	for ; end < len(*all); end++ {
		order := comparePod((*all)[end], pod.Namespace, pod.Name)
		if order > 0 {
			break
		}
		if order < 0 {
			first++
		}
	}
	found := (*all)[first:end]
	*all = (*all)[end:]
	return found
}

// isGhost reports whether an instance is of an earlier pod of the same name, or
// is a run that the container's status shows to be over.
func isGhost(instance *sample.Instance, pod *sample.Pod, status sample.Container) bool {
	dated := realTime(instance.Start)
	if status.State == sample.Finished {
		// The status lags a restart, so a run that began after the last one ended is live.
		if !dated || status.Since.IsZero() || instance.Start.Sub(status.Since) <= time.Second {
			return true
		}
	}
	if instance.PodUID != "" {
		return instance.PodUID != pod.UID && instance.PodUID != pod.StaticUID
	}
	// Neither time is enough alone. A static pod's startTime is reset when the
	// kubelet restarts, and a container can start long after it was created.
	clearlyBefore := func(t time.Time) bool { return t.Sub(instance.Start) > statusSlack }
	return dated && clearlyBefore(pod.Started) && (status.State != sample.Running || clearlyBefore(status.Since))
}
