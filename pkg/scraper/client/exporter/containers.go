package exporter

import (
	"io"
	"math"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/scraper/decode/promtext"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// What a metric name means for containers.
const (
	containerCPU promtext.Family = iota
	containerMemory
	collectorSuccess
	collectorTimeout
	containerClock
)

// These are positions in the selection's labels.
const (
	idLabel = iota
	namespaceLabel
	podLabel
	containerLabel
	ofCollectorLabel
	ofCoreLabel
	ofModeLabel
)

var containerSelection = promtext.Selection{
	Labels: []string{"container_id", "namespace", "pod", "container", "collector", "core", "mode"},
	Families: map[string]promtext.Family{
		"windows_container_cpu_usage_seconds_total":                containerCPU,
		"windows_container_memory_usage_private_working_set_bytes": containerMemory,
		"windows_exporter_collector_success":                       collectorSuccess,
		"windows_exporter_collector_timeout":                       collectorTimeout,
		"windows_cpu_time_total":                                   containerClock,
	},
}

// decodeContainers sets the reading's instances and uptime. It keeps only the containers of the given pods, which bounds its memory.
//
// A collector that reports a failure is not an error, because one failing container is enough for that.
func decodeContainers(scanner *promtext.Scanner, body io.Reader, pods []*cluster.Pod, into *source.Reading) error {
	expected, clock, collectorRan := expectContainers(pods), newCores(windowsModes), false
	err := scanner.Scan(body, containerSelection, func(s *promtext.Series) error {
		if s.Family == containerClock {
			return clock.add(string(s.Labels[ofCoreLabel]), string(s.Labels[ofModeLabel]), s.Value)
		}
		if s.Family == containerCPU || s.Family == containerMemory {
			collectorRan = true
			expected.add(s)
		} else if collector := s.Labels[ofCollectorLabel]; string(collector) == "container" {
			collectorRan = true
			if s.Family == collectorTimeout && s.Value == 1 {
				return timedOut(collector)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if !collectorRan {
		return source.NewFailure(holdfast.CauseCollectorDisabled, "the answer has nothing from the container collector")
	}
	into.Uptime = uptimeOf(clock.list())
	for _, instance := range expected {
		if instance.CPUSeconds.Reported || instance.Memory.Reported {
			into.Instances = append(into.Instances, *instance)
		}
	}
	return nil
}

// containerKey has either the hash of an ID or the three names.
type containerKey struct {
	idHash                    uint64
	namespace, pod, container string
}

// expectedContainers finds the instance that a series belongs to. It goes by the ID in the container's status,
// which every version gives and which no other instance has. Names count only where the status has no ID.
type expectedContainers map[containerKey]*source.Instance

func expectContainers(pods []*cluster.Pod) expectedContainers {
	expected := expectedContainers{}
	for _, pod := range pods {
		for _, status := range pod.Containers {
			key := containerKey{idHash: status.IDHash}
			if status.IDHash == 0 {
				key = containerKey{namespace: pod.Namespace, pod: pod.Name, container: status.Name}
			}
			expected[key] = &source.Instance{Namespace: pod.Namespace, Pod: pod.Name, Container: status.Name, PodUID: pod.UID}
		}
	}
	return expected
}

func (e expectedContainers) add(s *promtext.Series) {
	instance := e[containerKey{idHash: cluster.HashContainerID(string(s.Labels[idLabel]))}]
	if instance == nil {
		instance = e[containerKey{namespace: string(s.Labels[namespaceLabel]), pod: string(s.Labels[podLabel]), container: string(s.Labels[containerLabel])}]
	}
	if instance == nil {
		return
	}
	figure := &instance.Memory
	if s.Family == containerCPU {
		figure = &instance.CPUSeconds
	}
	if figure.Reported && figure.Value != s.Value {
		*figure = source.Reported(math.NaN()) // nothing says which of the two is right
		return
	}
	*figure = source.Reported(s.Value)
}
