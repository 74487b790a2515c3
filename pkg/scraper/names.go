package scraper

import (
	"slices"

	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

type containerName struct{ namespace, pod, container string }

func nameOf(i *source.Instance) containerName { return containerName{i.Namespace, i.Pod, i.Container} }

// nameContainers names each instance that has an ID after the container whose status has that ID. The answer's
// own names count only where the status has none. It drops the rest, such as pause containers and earlier instances.
func nameContainers(reading *source.Reading, pods []*cluster.Pod) {
	if !slices.ContainsFunc(reading.Instances, func(i source.Instance) bool { return i.IDHash != 0 }) {
		return
	}
	byID, lacksID := map[uint64]containerName{}, map[containerName]bool{}
	for _, pod := range pods {
		for _, status := range pod.Containers {
			name := containerName{pod.Namespace, pod.Name, status.Name}
			byID[status.IDHash], lacksID[name] = name, status.IDHash == 0
		}
	}
	named := reading.Instances[:0]
	for _, instance := range reading.Instances {
		if name, found := byID[instance.IDHash]; found && instance.IDHash != 0 {
			instance.Namespace, instance.Pod, instance.Container = name.namespace, name.pod, name.container
		} else if instance.IDHash != 0 && !lacksID[nameOf(&instance)] {
			continue
		}
		named = append(named, instance)
	}
	reading.Instances = named
}

// checkCoverage is for a reading whose collector has timed out. It returns that failure unless some pod is
// whole all the same, and forgets it if every pod is.
func checkCoverage(reading *source.Reading, pods []*cluster.Pod) *source.Failure {
	hasFigures := map[containerName]bool{}
	for _, instance := range reading.Instances {
		hasFigures[nameOf(&instance)] = instance.CPUSeconds.Reported && instance.Memory.Reported
	}
	var someWhole, someLacking bool
	for _, pod := range pods {
		lacks := slices.ContainsFunc(pod.Containers, func(c cluster.Container) bool {
			return c.State == cluster.Running && !hasFigures[containerName{pod.Namespace, pod.Name, c.Name}]
		})
		someWhole, someLacking = someWhole || !lacks && !pod.Stopped(), someLacking || lacks
	}
	if !someWhole {
		return reading.Trouble
	}
	if !someLacking {
		reading.Trouble = nil
	}
	return nil
}
