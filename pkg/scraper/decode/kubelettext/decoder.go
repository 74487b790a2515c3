// Package kubelettext gathers the series of /metrics/resource and /metrics/cadvisor into a reading.
package kubelettext

import (
	"fmt"
	"io"
	"math"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/scraper/decode/promtext"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// Decoder reads one body at a time, and keeps its buffers for the next. The zero value is ready to use.
type Decoder struct {
	scanner   promtext.Scanner
	instances instanceList

	failed    bool // whether an error gauge is at 1
	node      source.Point
	nodeTimes [familyCount]time.Time // of the series that node was filled from
}

// DecodeResource reads /metrics/resource. It sets the reading's node, and appends at most maxInstances instances.
func (d *Decoder) DecodeResource(body io.Reader, into *source.Reading, maxInstances int) error {
	return d.decode(body, resourceSelection, d.addResource, into, maxInstances)
}

// DecodeCadvisor is DecodeResource for /metrics/cadvisor.
func (d *Decoder) DecodeCadvisor(body io.Reader, into *source.Reading, maxInstances int) error {
	return d.decode(body, cadvisorSelection, d.addCadvisor, into, maxInstances)
}

// HeldBytes is about how much memory the body has taken so far.
func (d *Decoder) HeldBytes() int {
	const instanceBytes = 400 // with its entry in the map, and its share of spare capacity
	return d.instances.keyBytes + len(d.instances.all)*instanceBytes
}

func (d *Decoder) decode(body io.Reader, selection promtext.Selection, add func(*promtext.Series), into *source.Reading, maxInstances int) error {
	d.instances.reset()
	d.failed, d.node, d.nodeTimes = false, source.Point{}, [familyCount]time.Time{}
	err := d.scanner.Scan(body, selection, func(s *promtext.Series) error {
		add(s)
		if len(d.instances.all) > maxInstances {
			return source.NewFailure(holdfast.CauseBadResponse, fmt.Sprintf("the body lists over %d containers", maxInstances))
		}
		return nil
	})
	if err != nil {
		return err
	}
	if d.failed {
		return source.NewFailure(holdfast.CauseKubeletError, "status 200, but the kubelet's scrape error gauge is 1")
	}
	into.Node, into.Instances = d.node, d.instances.appendTo(into.Instances)
	return nil
}

func (d *Decoder) addResource(s *promtext.Series) {
	switch {
	case s.Family == scrapeError || s.Family == legacyScrapeError:
		d.failed = d.failed || s.Value == 1
	case s.Family >= containerFamilyCount:
		d.addNode(s)
	case namesContainer(s):
		fill(d.instances.nextInOrder(s), s)
	}
}

func (d *Decoder) addCadvisor(s *promtext.Series) {
	switch core := s.Labels[coreLabel]; {
	case s.Family == scrapeError:
		d.failed = d.failed || s.Value == 1
	case len(core) > 0 && string(core) != "total":
		// This is one core's share of the CPU, and the total has a line of its own.
	case string(s.Labels[cgroupLabel]) == "/":
		d.addNode(s)
	case namesContainer(s) && string(s.Labels[containerLabel]) != "POD": // some runtimes call the pause container that
		fill(d.instances.inCgroup(s), s)
	case len(s.Labels[podLabel]) == 0:
		// cAdvisor has no labels for a runtime that it cannot ask, such as cri-dockerd (kubernetes#111077).
		if id := containerID(s.Labels[cgroupLabel]); id != nil {
			s.Labels[namespaceLabel], s.Labels[containerLabel] = nil, id
			fill(d.instances.inCgroup(s), s)
		}
	}
}

// addNode keeps the newest of duplicates, since a reading has room for one node only.
func (d *Decoder) addNode(s *promtext.Series) {
	newest := &d.nodeTimes[s.Family]
	if s.Family != containerStart && (newest.IsZero() || !s.Time.Before(*newest)) {
		*newest = s.Time
		fill(&d.node, s)
	}
}

func namesContainer(s *promtext.Series) bool {
	return len(s.Labels[namespaceLabel]) > 0 && len(s.Labels[podLabel]) > 0 && len(s.Labels[containerLabel]) > 0
}

func fill(point *source.Point, s *promtext.Series) {
	switch s.Family {
	case containerCPU, nodeCPU:
		point.CPUSeconds, point.Time = source.Reported(s.Value), s.Time
	case containerMemory, nodeMemory:
		point.Memory = source.Reported(s.Value)
	case containerSwap, nodeSwap:
		point.Swap = source.Reported(s.Value)
	case containerStart:
		point.Start = timeOfSeconds(s.Value)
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
