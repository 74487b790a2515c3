package decode

import (
	"io"
	"math"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// decodeKubelet reads /metrics/resource or /metrics/cadvisor.
func (d *Decoder) decodeKubelet(body io.Reader, into *source.Reading) error {
	var failed bool
	// Of duplicates for the node the newest is kept, since a reading has room for one node only.
	var newest [familyCount]time.Time
	err := d.scanner.scan(body, wantedFamilies[into.Endpoint], func(s *series) error {
		switch {
		case s.family == scrapeError:
			failed = failed || s.value == 1
		case len(s.core) > 0 && string(s.core) != "total":
			// This is one core's share of the CPU, and the total has a line of its own.
		case !describesNode(s):
			d.addContainer(into.Endpoint, s)
		case s.family != containerStart && (newest[s.family].IsZero() || !s.time.Before(newest[s.family])):
			newest[s.family] = s.time
			fill(&into.Node, s)
		}
		return d.instances.checkSize()
	})
	if err == nil && failed {
		return source.NewFailure(holdfast.CauseKubeletError, "status 200, but the kubelet's scrape error gauge is 1")
	}
	into.Instances = d.instances.appendTo(into.Instances)
	return err
}

// In cAdvisor's output, the node is the container whose cgroup is "/".
func describesNode(s *series) bool {
	return s.family >= containerFamilyCount || string(s.cgroup) == "/"
}

func (d *Decoder) addContainer(from source.ID, s *series) {
	isNamed := len(s.namespace) > 0 && len(s.pod) > 0 && len(s.container) > 0
	switch {
	case isNamed && from == source.Resource:
		fill(&d.instances.nextInOrder(s).Point, s)
	case isNamed && string(s.container) != "POD": // some runtimes call the pause container that
		fill(&d.instances.at(s, s.cgroup).Point, s)
	case len(s.pod) == 0:
		// cAdvisor has no labels for a runtime that it cannot ask, such as cri-dockerd (kubernetes#111077).
		if id := containerID(s.cgroup); id != nil {
			instance := d.instances.at(s, s.cgroup)
			instance.IDHash = cluster.HashContainerID(string(id))
			fill(&instance.Point, s)
		}
	}
}

func fill(point *source.Point, s *series) {
	switch s.family {
	case containerCPU, nodeCPU:
		point.CPUSeconds, point.Time = source.Reported(s.value), s.time
	case containerMemory, nodeMemory:
		point.Memory = source.Reported(s.value)
	case containerSwap, nodeSwap:
		point.Swap = source.Reported(s.value)
	case containerStart:
		point.Start = timeOfSeconds(s.value)
	}
}

// timeOfSeconds rounds to the microsecond, which is all that a float holds of
// today's date. It returns zero for a number that is no time at all.
func timeOfSeconds(unixSeconds float64) time.Time {
	micros := math.Round(unixSeconds * 1e6)
	if math.IsNaN(micros) || math.Abs(micros) >= math.MaxInt64 {
		return time.Time{}
	}
	return time.UnixMicro(int64(micros))
}
