package storage

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage/rate"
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
	// since is the start of the instance that was compared, by its status.
	since time.Time
	// Neither of the first two is set until there is evidence.
	cpuAgrees, cpuDiffers, memoryDiffers bool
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
	m := next.mergerOf(reading, now)
	m.isProbe, m.givesNoTimes, m.exporter.leftDoubt = true, true, false
	if m.source.GivesNode {
		m.exporter.leftDoubt = !m.probeNode(&next.node, reading)
	} else {
		reported := sortInstances(reading.Instances)
		next.entries = slices.Clone(s.entries)
		for i, pod := range s.pods {
			next.entries[i].tracks[exporterTrack] = m.followContainers(&s.entries[i], pod, reported.ofPod(pod))
		}
	}
	next.exporter.findings[reading.Endpoint] = next.findingOf(reading)
	return &next
}

// ProbeLeftDoubt reports whether the probe that has just made this snapshot should soon be followed by another.
func (s *Snapshot) ProbeLeftDoubt(id source.ID) bool {
	return s.exporter.leftDoubt || s.exporter.findings[id] != nil
}

// probeNode changes the entry and m.exporter. It reports whether the comparison is settled.
func (m *merger) probeNode(entry *nodeEntry, reading *source.Reading) (settled bool) {
	e, kubelet, track := m.exporter, &entry.tracks[kubeletTrack].baseline, &entry.tracks[exporterTrack]
	settled = m.isCurrent(kubelet) && kubelet.HasRate()
	if level := levelOf(reading); m.isCurrent(kubelet) && level.Reported {
		before := e.anchor.offset
		e.anchor = anchorOf(kubelet.Memory, kubelet.Time, level.Value)
		// An offset that is new may be a leap that the kubelet has not seen yet.
		settled = settled && (m.source.EstimatesMemory || math.Abs(e.anchor.offset.Value-before.Value) <= agreement*e.anchor.kubeletBytes)
	}
	if counter, known := m.counterNow(kubelet); known && (!m.node.Windows || !kubelet.Source.SlowWindowsCounter) {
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
	track.baseline, track.verdict = m.followNode(entry, reading)
	return settled
}

// compareContainer renews a container's comparison, if both sources have a current sample.
func (m *merger) compareContainer(c *container, s *rate.Sample, kubelet *rate.Baseline) {
	counter, known := m.counterNow(kubelet)
	if !known || validate(&s.Point, m.limits) != nil {
		return
	}
	next := cmp.Or(c.compared, &comparison{since: s.StatusSince}).withCounters(counter, s.CPUSeconds.Value, rate.IdleCores, m.now)
	// A 0 on either side is a placeholder, and says nothing of the other's figure.
	if theirs, its := kubelet.Memory, s.Memory.Value; theirs > 0 && its > 0 {
		next.memoryDiffers = math.Abs(its-theirs) > agreement*theirs+memoryNoise
	}
	if next.cpuAgrees && (s.WasIdle || s.CPUSeconds.Value != c.baseline.Counter) {
		c.baseline = rate.Baseline{} // the kubelet confirms a counter that moves, whatever it did before
	}
	c.compared, m.exporter.leftDoubt = &next, m.exporter.leftDoubt || !next.cpuAgrees || next.memoryDiffers
}

// isCurrent reports whether a baseline of the kubelet's is recent enough to compare an exporter with.
func (m *merger) isCurrent(kubelet *rate.Baseline) bool {
	return !kubelet.IsEmpty() && m.now.Sub(kubelet.FirstSeen()) < m.policy.resampledAfter()
}

// counterNow returns where the kubelet's counter should stand by now. Its samples are up to 30 s old when they arrive.
func (m *merger) counterNow(kubelet *rate.Baseline) (counter float64, known bool) {
	age := ageOf(kubelet.Time, kubelet.FirstSeen(), m.now)
	// With no rate, nothing tells how far a counter has run since. Windows has live ones.
	known = m.isCurrent(kubelet) && kubelet.Counter > 0 && (kubelet.HasRate() || m.node.Windows)
	return kubelet.Counter + kubelet.Cores*age.Seconds(), known
}
