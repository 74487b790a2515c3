package decode

import (
	"io"
	"math"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// decodeContainers reads the instances and the uptime from windows_exporter.
//
// A collector that reports a failure is not an error, because one failing container is enough for that.
// Nor is one that has timed out: it asks for network figures last, and may have hung only there.
func (d *Decoder) decodeContainers(body io.Reader, into *source.Reading) error {
	var collectorRan bool
	err := d.scanner.scan(body, wantedFamilies[into.Endpoint], func(s *series) error {
		switch {
		case s.family == coreTime:
			return d.cores.add(s)
		case s.family < containerFamilyCount:
			collectorRan = true
			d.addByID(s)
		case string(s.collector) == "container":
			collectorRan = true
			if s.family == collectorTimeout && s.value == 1 {
				into.Trouble = timedOut(s.collector)
			}
		}
		return d.instances.checkSize()
	})
	if err == nil && !collectorRan {
		return source.NewFailure(holdfast.CauseCollectorDisabled, "the answer has nothing from the container collector")
	}
	into.Uptime = uptimeOf(d.cores.list())
	for i := range d.instances.all {
		into.Instances = append(into.Instances, d.instances.all[i].Instance)
	}
	return err
}

// addByID goes by the container's ID, which every version gives and which no other instance has.
func (d *Decoder) addByID(s *series) {
	if len(s.containerID) == 0 {
		return
	}
	instance := d.instances.at(s, s.containerID)
	instance.IDHash = cluster.HashContainerID(string(s.containerID))
	figure := &instance.Memory
	if s.family == containerCPU {
		figure = &instance.CPUSeconds
	}
	if figure.Reported && figure.Value != s.value {
		s.value = math.NaN() // nothing says which of the two is right
	}
	*figure = source.Reported(s.value)
}
