package scraper

import (
	"slices"

	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// nameContainers gives each instance that has only an ID the names of the container whose status has that ID.
// It drops the others that have no names, such as pause containers and those that Kubernetes does not run.
func nameContainers(reading *source.Reading, pods []*cluster.Pod) {
	isNameless := func(instance source.Instance) bool { return instance.Pod == "" }
	byID := map[uint64]*source.Instance{}
	for i, instance := range reading.Instances {
		if isNameless(instance) {
			byID[cluster.HashContainerID(instance.Container)] = &reading.Instances[i]
		}
	}
	for _, pod := range pods {
		for _, status := range pod.Containers {
			if instance := byID[status.IDHash]; instance != nil {
				instance.Namespace, instance.Pod, instance.Container = pod.Namespace, pod.Name, status.Name
			}
		}
	}
	reading.Instances = slices.DeleteFunc(reading.Instances, isNameless)
}
