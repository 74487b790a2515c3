package storage

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

const (
	historySpan = 15 * time.Minute
	// historyStep is the least time between two points of the history. So it has at most 60, whatever the resolution.
	historyStep = 15 * time.Second

	outagesKept, largestPodsKept = 5, 5
)

// record is a node's recent past, for whoever is on call. It outlasts a reboot, which
// is the usual cure for a hang. Its types are small, so that it takes 2 KiB even with five outages.
type record struct {
	history []historyPoint
	outages []outage
}

type amount struct{ milliCores, bytes float32 }

type historyPoint struct {
	at uint32 // in Unix seconds, as are all the record's times
	amount
}

// podAmounts are a node's largest pods. names has a "namespace/name" for each amount that is in use, with spaces between.
type podAmounts struct {
	names   string
	amounts [largestPodsKept]amount
}

type outage struct {
	start, end uint32
	cause      sample.Cause
	usage      amount
	pods       podAmounts
}

// withPoint adds a node's new value to the history. Only a good value can push an old one out.
func (r record) withPoint(value *Value, policy *Policy, now time.Time) record {
	kept := r.history
	// The last point is always the latest value. It keeps its place only if it is about a step after the one before.
	if n := len(kept); n >= 2 && time.Duration(kept[n-1].at-kept[n-2].at)*time.Second < historyStep-time.Second {
		kept = kept[:n-1]
	}
	if room := max(int(historySpan/max(policy.Resolution, historyStep)), 2); len(kept) >= room {
		kept = kept[1:]
	}
	r.history = slices.Concat(kept, []historyPoint{{uint32(now.Unix()), amountOf(value)}})
	return r
}

func amountOf(value *Value) (sum amount) {
	for _, usage := range value.Usage {
		sum.milliCores += float32(usage.NanoCores) / 1e6
		sum.bytes += float32(usage.MemoryBytes)
	}
	return sum
}

// ongoing returns the outage that has not ended, or nil.
func (r record) ongoing() *outage {
	if n := len(r.outages); n > 0 && r.outages[n-1].end == 0 {
		return &r.outages[n-1]
	}
	return nil
}

// TrackOutage opens or ends an outage in the record of the snapshot's node, if the condition calls for that.
// It returns the node's snapshot after that. A value goes stale by time alone, so it should be called every second.
func (s *Store) TrackOutage(snapshot *Snapshot, condition Condition, now time.Time) *Snapshot {
	if snapshot.withOutageTracked(condition, now) == snapshot {
		return snapshot
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	if slot := s.slots[snapshot.Node.Name]; slot != nil {
		slot.Update(func(current *Snapshot) *Snapshot { return current.withOutageTracked(current.Condition(now), now) })
	}
	return snapshot.withOutageTracked(condition, now)
}

func (s *Snapshot) withOutageTracked(c Condition, now time.Time) *Snapshot {
	causeIsKnown := !slices.Contains([]sample.Cause{sample.CauseStarting, sample.CauseRestored, sample.CausePaused}, c.Cause)
	var outages []outage
	switch ongoing := s.record.ongoing() != nil; {
	case ongoing && c.Normal():
		outages = slices.Clone(s.record.outages)
		outages[len(outages)-1].end = uint32(now.Unix())
	case !ongoing && !c.Normal() && causeIsKnown:
		begun := outage{start: uint32(cmp.Or(c.DegradedSince, s.node.value.StaleAt, now).Unix()), cause: c.Cause, usage: amountOf(&s.node.value), pods: s.largestPods()}
		outages = slices.Concat(s.record.outages[max(len(s.record.outages)+1-outagesKept, 0):], []outage{begun})
	default:
		return s
	}
	next := *s
	next.record.outages = outages
	return &next
}

// FirstCause returns the cause with which the node's present trouble began, or "" if it has none.
func (s *Snapshot) FirstCause(c Condition) sample.Cause {
	if ongoing := s.record.ongoing(); ongoing != nil && !c.Normal() {
		return ongoing.cause
	}
	return c.Cause
}

// largestPods ranks the pods by their share of the node's CPU or of its memory, whichever is larger.
func (s *Snapshot) largestPods() (largest podAmounts) {
	node := amountOf(&s.node.value)
	share := func(entry int) float32 {
		pod := amountOf(&s.entries[entry].value)
		return max(pod.milliCores/max(node.milliCores, 1), pod.bytes/max(node.bytes, 1))
	}
	var ranked []int
	for i := range s.entries {
		if s.entries[i].value.orNil() != nil {
			ranked = append(ranked, i)
		}
	}
	slices.SortStableFunc(ranked, func(a, b int) int { return cmp.Compare(share(b), share(a)) })

	var names []string
	for i, entry := range ranked[:min(len(ranked), largestPodsKept)] {
		names, largest.amounts[i] = append(names, s.pods[entry].Namespace+"/"+s.pods[entry].Name), amountOf(&s.entries[entry].value)
	}
	largest.names = strings.Join(names, " ")
	return largest
}

// addRecord fills in the parts of a diagnosis that are about the node's past.
func (s *Snapshot) addRecord(d *sample.Diagnosis) {
	d.Capacity = sample.Amount{MilliCores: int64(math.Round(s.Node.Cores * 1000)), MemoryBytes: int64(s.Node.MemoryBytes)}
	d.LargestPods = s.largestPods().public()
	for _, point := range s.record.history {
		d.History = append(d.History, sample.HistoryPoint{Time: publicTime(point.at), Amount: point.public()})
	}
	for _, o := range s.record.outages {
		d.Outages = append(d.Outages, sample.Outage{
			Start: publicTime(o.start), End: publicTime(o.end), Cause: o.cause, Usage: o.usage.public(), LargestPods: o.pods.public(),
		})
	}
}

func (a amount) public() sample.Amount {
	return sample.Amount{MilliCores: int64(math.Round(float64(a.milliCores))), MemoryBytes: int64(a.bytes)}
}

func (p podAmounts) public() (public []sample.PodAmount) {
	for i, key := range strings.SplitN(p.names, " ", largestPodsKept) {
		if namespace, name, found := strings.Cut(key, "/"); found {
			public = append(public, sample.PodAmount{Namespace: namespace, Name: name, Amount: p.amounts[i].public()})
		}
	}
	return public
}

func publicTime(seconds uint32) time.Time {
	if seconds == 0 {
		return time.Time{}
	}
	return time.Unix(int64(seconds), 0).UTC()
}
