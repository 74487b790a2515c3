package storage

import (
	"math"
	"slices"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage/rate"
	"github.com/holdfast-metrics/holdfast/pkg/storage/verdict"
)

// A fallback must agree with what it replaces. A probe is the moment to compare the two.

const (
	// agreement is the share of the kubelet's figure by which an exporter's may differ. They are not read at the same instant.
	agreement = 0.15
	// memoryNoise, in bytes, is a difference that counts for no container.
	memoryNoise = 2 << 20
	// longestComparison is how long two counters that differ are measured from the same pair of samples.
	longestComparison = 15 * time.Minute
)

// comparison is how an exporter's figures for a node or a container stand to the kubelet's. The zero value has nothing against them.
type comparison struct {
	// kubelet and exporter are the two CPU counters as they stood at a probe, from which their growth is measured.
	kubelet, exporter float64
	at                time.Time
	// Neither of the first two is set until there is evidence.
	cpuAgrees, cpuDiffers, memoryDiffers bool
}

// instanceKey names one run of a container.
type instanceKey struct {
	podUID, container string
	since             int64
}

func keyOf(pod *cluster.Pod, name string) instanceKey {
	status, _ := statusOf(pod, name)
	return instanceKey{pod.UID, name, status.Since.Unix()}
}

// withCounters compares two counters. They agree if they have grown alike or, the first time, if their totals are alike. Totals
// that differ prove nothing, since the two may count from different moments. noise, in cores, is a difference that does not count.
func (c comparison) withCounters(kubelet, exporter, noise float64, now time.Time) comparison {
	span := now.Sub(c.at)
	switch {
	case c.at.IsZero():
		c.cpuAgrees = math.Abs(exporter-kubelet) <= agreement*kubelet
		c.cpuDiffers = c.cpuDiffers && !c.cpuAgrees
	case span < rate.MinWindow:
		return c
	default:
		grown := kubelet - c.kubelet
		wasAlike := math.Abs(c.exporter-c.kubelet) <= agreement*c.kubelet
		// If only the earlier totals differ, one of them was a glitch.
		c.cpuAgrees = math.Abs(exporter-c.exporter-grown) <= agreement*grown+noise*span.Seconds() ||
			!wasAlike && math.Abs(exporter-kubelet) <= agreement*kubelet
		c.cpuDiffers = !c.cpuAgrees
	}
	// A longer span evens out a burst that only one of the two had seen.
	if !c.cpuDiffers || span > longestComparison {
		c.kubelet, c.exporter, c.at = kubelet, exporter, now
	}
	return c
}

// WithProbe returns the snapshot that follows s once an exporter has answered while the kubelet does too. Its status
// must already record the request. No value changes: the reading is compared with the kubelet's, and gives baselines.
func (s *Snapshot) WithProbe(reading *source.Reading, now time.Time) *Snapshot {
	next := *s
	next.standIn = s.copyOfStandIn()
	m := next.mergerOf(reading, now)
	var settled bool
	if m.source.GivesNode {
		settled = m.probeNode(&next, reading)
	} else {
		settled = m.probePods(&next, reading)
	}
	finding := next.findingIn(reading)
	next.standIn.findings[reading.Endpoint], next.standIn.unsettled[reading.Endpoint] = finding, !settled || finding != nil
	return &next
}

// ProbeLeftDoubt reports whether the source's last probe should soon be followed by another.
func (s *Snapshot) ProbeLeftDoubt(endpoint source.ID) bool {
	return s.standIn != nil && s.standIn.unsettled[endpoint]
}

// probeNode changes next, which is not shared yet. It reports whether the comparison is settled.
func (m *merger) probeNode(next *Snapshot, reading *source.Reading) (settled bool) {
	e, kubelet := next.standIn, &next.node.baselines[source.KubeletCounters]
	settled = m.isCurrent(kubelet)
	if level := levelOf(reading); settled && level.Reported {
		before := e.anchor.offset
		e.anchor = anchorOf(kubelet.Point().Memory.Value, kubelet.Point().Time, level.Value)
		// An offset that is new may be a leap that the kubelet has not seen yet.
		settled = m.source.EstimatesMemory || math.Abs(e.anchor.offset.Value-before.Value) <= agreement*e.anchor.kubeletBytes
	}
	if counter, known := m.counterNow(kubelet); known && (!m.node.Windows || !kubelet.Source().SlowWindowsCounter) {
		noise := m.node.Cores * rate.IdleCores
		if len(reading.Cores) < int(m.node.Cores) {
			noise = 0 // on an idle node, a core that is left out would pass for one that is offline
		}
		e.node = e.node.withCounters(counter, reading.Node.CPUSeconds.Value, noise, m.now)
		settled = settled && e.node.cpuAgrees
		if e.node.cpuAgrees {
			e.cores = len(reading.Cores)
		}
	}
	point := reading.Node
	point.Memory = e.anchor.workingSet(reading)
	next.node.baselines[m.source.Counters], next.node.lastVerdict = m.followNode(&next.node, point)
	return settled
}

// probePods is probeNode for the containers.
func (m *merger) probePods(next *Snapshot, reading *source.Reading) (settled bool) {
	reported, earlier := sortInstances(reading.Instances, m.limits), next.standIn.containers
	m.givesNoTimes, settled = true, true
	next.standIn.containers, next.entries = map[instanceKey]comparison{}, slices.Clone(next.entries)
	for i, pod := range next.pods {
		entry, ofPod := &next.entries[i], reported.ofPod(pod)
		before := entry.containers[m.source.Counters]
		var containers []container
		for _, status := range pod.Containers {
			c, key, candidates := containerNamed(before, status.Name), keyOf(pod, status.Name), ofPod.ofContainer(status.Name)
			kubelet := containerNamed(entry.containers[source.KubeletCounters], status.Name).baseline
			result, compared := m.compareContainer(earlier[key], &kubelet, candidates)
			if compared && result.cpuAgrees {
				c.baseline = rate.Baseline{} // the kubelet vouches for the counter, whatever it did before
			}
			settled = settled && (!compared || result.cpuAgrees && !result.memoryDiffers)
			next.standIn.containers[key] = result
			containers = append(containers, m.followContainer(c, pod, candidates, &entry.value))
		}
		entry.containers[m.source.Counters] = containers
	}
	return settled
}

// compareContainer returns the earlier comparison and false, unless both sources have a current sample.
func (m *merger) compareContainer(earlier comparison, kubelet *rate.Baseline, candidates instances) (comparison, bool) {
	counter, known := m.counterNow(kubelet)
	if !known || len(candidates) != 1 {
		return earlier, false
	}
	s := m.sampleOf(candidates[0].Point, true)
	if validate(&s.Point, m.limits) != verdict.Valid {
		return earlier, false
	}
	next := earlier.withCounters(counter, s.CPUSeconds.Value, rate.IdleCores, m.now)
	// A 0 on either side is a placeholder, and says nothing of the other's figure.
	if theirs, its := kubelet.Point().Memory.Value, s.Memory.Value; theirs > 0 && its > 0 {
		next.memoryDiffers = math.Abs(its-theirs) > agreement*theirs+memoryNoise
	}
	return next, true
}

// isCurrent reports whether a baseline of the kubelet's is recent enough to compare an exporter with.
func (m *merger) isCurrent(kubelet *rate.Baseline) bool {
	return !kubelet.IsEmpty() && m.now.Sub(kubelet.FirstSeen()) < m.policy.resampledAfter()
}

// counterNow returns where the kubelet's counter should stand by now. Its samples are up to 30 s old when they arrive.
func (m *merger) counterNow(kubelet *rate.Baseline) (counter float64, known bool) {
	point := kubelet.Point()
	if !m.isCurrent(kubelet) || point.CPUSeconds.Value <= 0 {
		return 0, false
	}
	cores, _ := kubelet.Rate()
	age := min(max(m.now.Sub(point.Time)+m.clock.ahead, 0), m.policy.frozenAfter())
	return point.CPUSeconds.Value + cores*age.Seconds(), true
}
