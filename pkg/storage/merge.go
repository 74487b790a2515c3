package storage

import (
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// Outcome tells the scraper what an answer left open.
type Outcome struct {
	// Incomplete is set if the node or a running pod went unconfirmed.
	Incomplete bool
	// Pending is set if a second reading, a few seconds on, may give a rate that is still lacking.
	Pending bool
}

// Merge returns the snapshot that follows s once a reading has arrived. It is
// a pure function, and the only place where values are made.
//
// The status must already record the request that gave the reading. The pods
// are those bound to the node, in list order, and the snapshot keeps the slice.
// Of the reading it keeps only strings.
func (s *Snapshot) Merge(reading *sample.Reading, status sample.Status, pods []*sample.Pod, now time.Time) (*Snapshot, Outcome) {
	m := &merger{
		policy:   s.policy,
		limits:   limitsOf(s.Node),
		windows:  s.Node.Windows,
		endpoint: reading.Endpoint,
		asked:    status.Endpoints[reading.Endpoint].Asked,
		now:      now,
	}
	containers := min(unfinishedContainers(pods), len(reading.Instances))
	m.series, m.usage = make([]series, containers), make([]Usage, containers+1)

	next := s.WithStatus(status)
	next.answered, next.pods, next.entries = now, pods, make([]podEntry, len(pods))
	if next.firstAnswered.IsZero() {
		next.firstAnswered = now
	}
	m.mergeNode(&next.node, reading.Node, &status, s.Node)
	instances := sortInstances(reading.Instances, m.limits)
	for i, pod := range pods {
		previous, _ := s.entry(pod)
		m.mergePod(&next.entries[i], previous, pod, instances.cut(pod))
	}
	return next, m.outcome
}

func unfinishedContainers(pods []*sample.Pod) (count int) {
	for _, pod := range pods {
		for i := range pod.Containers {
			if pod.Containers[i].State != sample.Finished {
				count++
			}
		}
	}
	return count
}

// merger carries what one call of Merge knows down to each series.
type merger struct {
	policy     *Policy
	limits     limits
	windows    bool
	endpoint   sample.Endpoint
	asked, now time.Time // our clock

	series  slab[series]
	usage   slab[Usage]
	outcome Outcome
}

// confirm makes a fresh value of series that all have a rate. The value is as
// old as its oldest part, so one frozen container freezes its pod.
func (m *merger) confirm(previous *Value, parts ...*series) Value {
	usage := m.usage.take(len(parts))
	oldest, firstSeen := parts[0], m.now
	for _, part := range parts {
		usage = append(usage, part.usage)
		firstSeen = earlier(firstSeen, part.firstSeen())
		if part.time.Before(oldest.time) {
			oldest = part
		}
	}

	if previous != nil && sameInstant(previous.Timestamp, oldest.time) {
		// A restored value knows that its sample is old, where a new series does not.
		firstSeen = earlier(firstSeen, previous.FirstSeen)
	}
	return Value{
		Timestamp: oldest.time,
		Window:    oldest.window,
		Usage:     usage,
		Source:    oldest.source,
		FirstSeen: firstSeen,
		StaleAt:   earlier(m.now.Add(m.policy.staleAfter()), firstSeen.Add(m.policy.frozenAfter())),
		confirmed: m.now,
	}
}

// hold carries a value over into the next snapshot.
func (m *merger) hold(previous *Value) Value {
	value := *previous
	value.Usage = append(m.usage.take(len(previous.Usage)), previous.Usage...)
	return value
}
