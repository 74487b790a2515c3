package kubelet

import (
	"errors"
	"io"
	"math"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// family is the meaning of a Prometheus metric name.
type family uint8

const (
	containerCPU family = iota
	containerMemory
	containerSwap
	containerStart
	nodeCPU
	nodeMemory
	nodeSwap
	scrapeError
	// legacyScrapeError is the gauge's name up to Kubernetes 1.28.
	legacyScrapeError

	familyCount
)

func resourceFamilies() map[string]family {
	return map[string]family{
		"container_cpu_usage_seconds_total":  containerCPU,
		"container_memory_working_set_bytes": containerMemory,
		"container_swap_usage_bytes":         containerSwap,
		"container_start_time_seconds":       containerStart,
		"node_cpu_usage_seconds_total":       nodeCPU,
		"node_memory_working_set_bytes":      nodeMemory,
		"node_swap_usage_bytes":              nodeSwap,
		"resource_scrape_error":              scrapeError,
		"scrape_error":                       legacyScrapeError,
	}
}

func cadvisorFamilies() map[string]family {
	return map[string]family{
		"container_cpu_usage_seconds_total":  containerCPU,
		"container_memory_working_set_bytes": containerMemory,
		"container_memory_swap":              containerSwap,
		"container_start_time_seconds":       containerStart,
		"container_scrape_error":             scrapeError,
	}
}

// textDecoder gathers the series of the two Prometheus endpoints into a reading.
type textDecoder struct {
	scanner  scanner
	families [sample.EndpointCount]map[string]family

	failed    bool // whether an error gauge is at 1
	node      sample.Point
	nodeTimes [familyCount]time.Time // of the series that node was filled from
	instances []sample.Instance
	links     []link         // parallel to instances
	first     map[string]int // a container's first instance, by key
	key       []byte
	// firstByNumber is first again, by the number of a label set, and 0 where unknown.
	firstByNumber [maxRememberedSets + 1]int
}

// link chains the instances that share a key. Positions count from 1, so that 0 is none.
type link struct {
	next int
	// filled is, in a chain's first link, the last instance that each family has reached.
	filled [containerStart + 1]int
}

func (d *textDecoder) decode(body io.Reader, into *sample.Reading) error {
	d.reset()
	add := d.addResource
	if into.Endpoint == sample.Cadvisor {
		add = d.addCadvisor
	}
	if err := d.scanner.scan(body, d.families[into.Endpoint], add); err != nil {
		return err
	}
	return d.finish(into)
}

func (d *textDecoder) reset() {
	if d.first == nil {
		d.first = map[string]int{}
		d.families[sample.Resource], d.families[sample.Cadvisor] = resourceFamilies(), cadvisorFamilies()
	}
	clear(d.first)
	clear(d.firstByNumber[:])
	d.failed, d.node, d.nodeTimes = false, sample.Point{}, [familyCount]time.Time{}
	d.instances, d.links = d.instances[:0], d.links[:0]
}

func (d *textDecoder) finish(into *sample.Reading) error {
	if d.failed {
		return because(sample.CauseKubeletError, errors.New("status 200, but the kubelet's scrape error gauge is 1"))
	}
	// A registry drops a repeated series, so a later instance can lack a start
	// time. Its predecessor's is the best lower bound.
	for i, link := range d.links {
		if link.next != 0 && d.instances[link.next-1].Start.IsZero() {
			d.instances[link.next-1].Start = d.instances[i].Start
		}
	}
	into.Node, into.Instances = d.node, append(into.Instances, d.instances...)
	return nil
}

func (d *textDecoder) addResource(s *series) error {
	switch s.family {
	case scrapeError, legacyScrapeError:
		d.failed = d.failed || s.value == 1
	case nodeCPU, nodeMemory, nodeSwap:
		d.addNode(s)
	default:
		if !s.namesContainer() {
			return nil
		}
		// Nothing tells two instances of a container apart here but their
		// order: a family's second line belongs to the second instance.
		first := d.firstInstance(s, nil)
		at := first
		if previous := d.links[first-1].filled[s.family]; previous != 0 {
			at = d.successor(previous)
		}
		d.links[first-1].filled[s.family] = at
		s.fill(&d.instances[at-1].Point)
	}
	return d.checkSize()
}

func (d *textDecoder) addCadvisor(s *series) error {
	switch {
	case s.family == scrapeError:
		d.failed = d.failed || s.value == 1
	case len(s.cpu) > 0 && string(s.cpu) != "total":
		// One core's share.
	case string(s.id) == "/":
		d.addNode(s)
	case s.namesContainer() && string(s.container) != "POD":
		s.fill(&d.instances[d.firstInstance(s, s.id)-1].Point)
	}
	return d.checkSize()
}

func (d *textDecoder) checkSize() error {
	if len(d.instances) > maxInstances {
		return tooManyInstances()
	}
	return nil
}

// addNode keeps the newest of duplicates, since a reading has room for one node only.
func (d *textDecoder) addNode(s *series) {
	newest := &d.nodeTimes[s.family]
	if s.family != containerStart && (newest.IsZero() || !s.time.Before(*newest)) {
		*newest = s.time
		s.fill(&d.node)
	}
}

// firstInstance finds or adds the first instance of the series' container in the given cgroup.
func (d *textDecoder) firstInstance(s *series, cgroup []byte) int {
	known := &d.firstByNumber[s.number]
	if s.number == 0 || *known == 0 {
		*known = d.firstByName(s, cgroup)
	}
	return *known
}

func (d *textDecoder) firstByName(s *series, cgroup []byte) int {
	const separator = "\xff" // not in any label, since labels are UTF-8
	d.key = d.key[:0]
	for _, part := range [...][]byte{s.namespace, s.pod, s.container, cgroup} {
		d.key = append(append(d.key, part...), separator...)
	}
	if first, found := d.first[string(d.key)]; found {
		return first
	}

	// The key is the one allocation for a container: its names are cut from it.
	key := string(d.key)
	rest := key
	cut := func(part []byte) string {
		text := rest[:len(part)]
		rest = rest[len(part)+len(separator):]
		return text
	}
	d.first[key] = d.add(sample.Instance{Namespace: cut(s.namespace), Pod: cut(s.pod), Container: cut(s.container), PodUID: podUID(cut(cgroup))})
	return len(d.instances)
}

// successor finds or adds the next instance of the same container.
func (d *textDecoder) successor(at int) int {
	if d.links[at-1].next == 0 {
		instance := d.instances[at-1]
		instance.Point = sample.Point{}
		next := d.add(instance)
		d.links[at-1].next = next
	}
	return d.links[at-1].next
}

func (d *textDecoder) add(instance sample.Instance) int {
	d.instances, d.links = append(d.instances, instance), append(d.links, link{})
	return len(d.instances)
}

func (s *series) namesContainer() bool {
	return len(s.namespace) > 0 && len(s.pod) > 0 && len(s.container) > 0
}

func (s *series) fill(point *sample.Point) {
	switch s.family {
	case containerCPU, nodeCPU:
		point.CPUSeconds, point.Time = sample.Reported(s.value), s.time
	case containerMemory, nodeMemory:
		point.Memory = sample.Reported(s.value)
	case containerSwap, nodeSwap:
		point.Swap = sample.Reported(s.value)
	case containerStart:
		point.Start = timeOfSeconds(s.value)
	default: // The error gauges describe no point.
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
