package storage

import (
	"cmp"
	"slices"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage/rate"
	"github.com/holdfast-metrics/holdfast/pkg/storage/verdict"
)

// Outcome tells the scraper what an answer left open.
type Outcome struct {
	// Incomplete is set if the answer gave no current value for the node or for a running pod.
	Incomplete bool
	// Pending is set if a second reading, a few seconds on, may give a rate that is still lacking.
	Pending bool
	// Lasting is set if earlier answers have left the same gap, and a second reading will not close it.
	Lasting bool
}

func (o Outcome) plus(other Outcome) Outcome {
	return Outcome{Incomplete: o.Incomplete || other.Incomplete, Pending: o.Pending || other.Pending, Lasting: o.Lasting || other.Lasting}
}

// Merge returns the snapshot that follows s once a reading has arrived. It is
// a pure function, and the only place where values are made.
//
// The status must already record the request that gave the reading. The pods
// are those bound to the node, in list order, and the snapshot keeps the slice.
// Of the reading it keeps only strings, and an exporter's cores.
func (s *Snapshot) Merge(reading *source.Reading, status source.Status, pods []*cluster.Pod, now time.Time) (*Snapshot, Outcome) {
	next := s.WithStatus(status)
	m := next.mergerOf(reading, now)
	next.clock = m.clock
	if m.track == exporterTrack {
		m.exporter.anchor = m.anchorFor(reading, &s.node)
	}
	if next.firstAnswered.IsZero() {
		next.firstAnswered, next.primaryConfirmed = now, now
		if !m.source.NeedsRuntime {
			next.primaryConfirmed = now.Add(-s.policy.staleAfter()) // the node is on a fallback from the start
		}
	}

	var outcome Outcome
	if m.source.GivesNode {
		next.node, outcome = m.mergeNode(s.node, reading)
		// When a hung primary answers at last, a fallback may just have brought a newer sample.
		if !m.fromFallback && (!outcome.Incomplete || next.node.verdict == verdict.Overtaken) {
			next.primaryConfirmed = now
		}
	}
	if m.source.GivesPods {
		next.answered = now
		reported := sortInstances(reading.Instances)
		m.givesNoTimes = !slices.ContainsFunc(reported, func(i *source.Instance) bool { return !i.Time.IsZero() })
		m.listsSeveral, m.allMemoryIsZero = len(reported) > 1, m.memoryIsAllZeros(reported, s.podSummary.memoryUnreliable)
		next.pods, next.entries = pods, make([]podEntry, len(pods))
		for i, pod := range pods {
			entry, podOutcome := m.mergePod(s.entry(pod), pod, reported.ofPod(pod))
			next.entries[i], outcome = entry, outcome.plus(podOutcome)
		}
		next.podSummary = summarize(pods, next.entries)
	}
	if m.track == exporterTrack {
		next.exporter.findings[reading.Endpoint] = next.findingOf(reading)
	}
	return next, outcome
}

// mergerOf is for a snapshot that is not shared yet, and whose status records the request that gave the reading.
func (s *Snapshot) mergerOf(reading *source.Reading, now time.Time) merger {
	asked := cmp.Or(s.Status.Of(reading.Endpoint).Asked, now)
	m := merger{
		policy: s.policy, node: s.Node, status: &s.Status, limits: limitsOf(s.Node), clock: s.clock.updatedBy(reading, asked, now),
		source: source.Of(reading.Endpoint), track: trackOf(reading.Endpoint), fromFallback: reading.Endpoint != s.Status.Primary, asked: asked, now: now,
		exporter: &s.exporter,
	}
	m.limits.BaselineLife, m.limits.YoungAge = s.policy.baselineLife(), 2*s.policy.Resolution
	if m.track == kubeletTrack {
		m.exporter = &standIn{}
	}
	if reading.Uptime > 0 {
		m.ownClock = &rate.OwnClock{Uptime: reading.Uptime, Cores: reading.Cores}
	}
	return m
}

// merger is what one call of Merge knows of the node, the request and the answer as a whole. The five steps only read it.
type merger struct {
	policy *Policy
	node   *cluster.Node
	status *source.Status
	limits rate.Limits
	clock  clockOffset
	// exporter is zero for a kubelet's answer, and so has nothing against it and moves no figure.
	exporter *standIn
	// ownClock is not nil if the answer shows its machine's time.
	ownClock *rate.OwnClock

	source       *source.Source
	track        track
	fromFallback bool
	// isProbe is set if the answer is only to be compared with the kubelet's.
	isProbe bool
	// asked and now are when the request began and ended, on our clock.
	asked, now time.Time

	// These are about all the containers that the answer lists.
	givesNoTimes, listsSeveral, allMemoryIsZero bool
}

// followCounter takes a sample through the validate, classify and apply steps.
// It returns the next baseline and the last verdict. current is the value that the sample may replace.
func (m *merger) followCounter(baseline *rate.Baseline, s rate.Sample, current *Value) (rate.Baseline, *verdict.Verdict) {
	if v := validate(&s.Point, m.limits); v != nil {
		return *baseline, v
	}
	// A Windows container's gauge covers the time since anyone last asked, and reads anything from 0 to many times capacity (kubernetes#134253).
	if m.node.Windows || !gaugeCanStandIn(&s, m.limits) {
		s.CPUCores = source.Number{}
	}
	limits := m.limits
	if current.orNil() != nil && trackOf(current.Source) != m.track && current.confirmed.After(baseline.Received) {
		// Other counters have covered the time since an old baseline. An average over it would be a step back.
		limits.BaselineLife = m.policy.staleAfter() + m.policy.Resolution
	}
	v := rate.Classify(baseline, &s, limits)
	return rate.Apply(*baseline, &s, v, limits), v
}

// sampleOf adds to a point what is known of its request. If untimed is set, the point gets the request's time.
func (m *merger) sampleOf(point source.Point, untimed bool) rate.Sample {
	s := rate.Sample{Point: point, Source: m.source, FromFallback: m.fromFallback, Asked: m.asked, Received: m.now}
	if untimed {
		s.Time, s.Untimed, s.Age, s.Clock = m.asked.Round(0), true, m.now.Sub(m.asked), m.ownClock
	} else {
		s.Age = m.clock.ageOnArrival(point.Time, m.asked, m.now)
	}
	return s
}

// containerSample is sampleOf for a container. Timestamps are optional, but one
// container with no time among others that have one is a container with no stats.
func (m *merger) containerSample(instance *source.Instance, pod *cluster.Pod, status cluster.Container) rate.Sample {
	s := m.sampleOf(instance.Point, m.givesNoTimes)
	s.StatusSince, s.MayBeSandboxed = status.Since, pod.HasRuntimeClass
	s.ClockWasSetBack = m.now.Before(m.clock.caughtUpAt.Add(m.policy.Resolution))
	return s
}

// hasLasted reports whether a gap, which is a run of answers that give no current value, has outlasted a retry.
func (m *merger) hasLasted(gapSince time.Time) bool {
	return !gapSince.IsZero() && m.now.Sub(gapSince) >= rate.MinWindow
}
