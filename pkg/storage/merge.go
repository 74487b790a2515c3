package storage

import (
	"time"

	"github.com/holdfast-metrics/holdfast/internal/rate"
	"github.com/holdfast-metrics/holdfast/internal/source"
	"github.com/holdfast-metrics/holdfast/internal/verdict"
	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// Outcome tells the scraper what an answer left open.
type Outcome struct {
	// Incomplete is set if the answer gave no current value for the node or for a running pod.
	Incomplete bool
	// Pending is set if a second reading, a few seconds on, may give a rate that is still lacking.
	Pending bool
}

func (o Outcome) plus(other Outcome) Outcome {
	return Outcome{Incomplete: o.Incomplete || other.Incomplete, Pending: o.Pending || other.Pending}
}

// Merge returns the snapshot that follows s once a reading has arrived. It is
// a pure function, and the only place where values are made.
//
// The status must already record the request that gave the reading. The pods
// are those bound to the node, in list order, and the snapshot keeps the slice.
// Of the reading it keeps only strings.
func (s *Snapshot) Merge(reading *sample.Reading, status sample.Status, pods []*sample.Pod, now time.Time) (*Snapshot, Outcome) {
	next := s.WithStatus(status)
	next.answered = now
	if next.firstAnswered.IsZero() {
		next.firstAnswered = now
	}
	m := &merger{
		policy: s.policy, node: s.Node, status: &next.Status, limits: limitsOf(s.Node),
		source: source.Of(reading.Endpoint), asked: status.Of(reading.Endpoint).Asked, now: now,
	}

	var outcome Outcome
	if m.source.GivesNode {
		next.node, outcome = m.mergeNode(s.node, reading.Node)
	}
	if m.source.GivesPods {
		reported := sortInstances(reading.Instances, m.limits)
		next.pods, next.entries = pods, make([]podEntry, len(pods))
		for i, pod := range pods {
			entry, podOutcome := m.mergePod(s.entry(pod), pod, reported.ofPod(pod))
			next.entries[i], outcome = entry, outcome.plus(podOutcome)
		}
	}
	return next, outcome
}

// merger is what one call of Merge knows of the node and the request. Nothing changes it.
type merger struct {
	policy *Policy
	node   *sample.Node
	status *sample.Status
	limits limits
	source *source.Source
	// asked and now are when the request began and ended, on our clock.
	asked, now time.Time
}

// followCounter takes a point through the validate, classify and apply steps. It returns the next
// baseline and the last verdict. statusSince is the time in the container's status, or zero.
func (m *merger) followCounter(baseline *rate.Baseline, point *sample.Point, statusSince time.Time) (rate.Baseline, verdict.Verdict) {
	if v := validate(point, m.limits); v != verdict.Valid {
		return *baseline, v
	}
	s := m.sampleOf(point, statusSince)
	if !m.gaugeIsTrusted(point) {
		s.CPUCores = sample.Number{}
	}
	v := rate.Classify(baseline, &s, m.rateLimits())
	return rate.Apply(*baseline, &s, v, m.rateLimits()), v
}

func (m *merger) sampleOf(point *sample.Point, statusSince time.Time) rate.Sample {
	return rate.Sample{Point: *point, Source: m.source, Asked: m.asked, Received: m.now, StatusSince: statusSince}
}

func (m *merger) rateLimits() rate.Limits {
	return rate.Limits{Cores: m.limits.cores, BaselineLife: m.policy.baselineLife(), YoungAge: 2 * m.policy.Resolution}
}
