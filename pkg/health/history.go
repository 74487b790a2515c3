package health

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

const (
	historySpan = 15 * time.Minute
	// historyStep is the least time between two points. So there are at most 60, whatever the resolution.
	historyStep = 15 * time.Second

	outagesKept, largestPodsKept = 5, 5
)

// history is a node's recent usage and outages, for whoever is on call. It is immutable.
// Its types are small, so that it takes 2 KiB even with five outages. Its times are in Unix seconds.
type history struct {
	points  []point
	outages []outage
}

type amount struct{ milliCores, bytes float32 }

type point struct {
	at uint32
	amount
}

type outage struct {
	start, end uint32
	cause      holdfast.Cause
	usage      amount
	// podNames has a "namespace/name" for each of pods that is in use, with spaces between.
	podNames string
	pods     [largestPodsKept]amount
}

// ongoing returns the outage that has not ended, or nil.
func (h history) ongoing() *outage {
	if n := len(h.outages); n > 0 && h.outages[n-1].end == 0 {
		return &h.outages[n-1]
	}
	return nil
}

// nextHistory returns the node's history, brought up to this assessment.
func (a *Assessment) nextHistory() history {
	h := a.history
	if a.View.State == holdfast.StateFresh {
		room := max(int(historySpan/max(a.policy.Resolution, historyStep)), 2)
		h.points = withPoint(h.points, point{uint32(a.View.Value.FirstSeen.Unix()), pack(amountOf(a.View.Value))}, room)
	}
	switch ongoing := h.ongoing(); {
	case !a.self.PausedAt.IsZero(): // what is still wrong once the node has had time to answer is noted then
	case ongoing != nil && a.Normal():
		h.outages = slices.Clone(h.outages)
		h.ongoing().end = uint32(a.now.Unix())
	case ongoing != nil && ongoing.cause != a.FirstCause:
		h.outages = slices.Clone(h.outages)
		h.ongoing().cause = a.FirstCause
	case ongoing == nil && !a.Normal() && !a.Cause.IsHoldfastsOwn():
		h.outages = slices.Concat(h.outages[max(len(h.outages)+1-outagesKept, 0):], []outage{a.newOutage()})
	}
	return h
}

// withPoint adds a node's value, if it is new. Only a good value can push an old one out.
func withPoint(points []point, p point, room int) []point {
	n := len(points)
	if n > 0 && p.at <= points[n-1].at {
		return points
	}
	// The last point is always the latest value. It keeps its place only if it is about a step after the one before.
	if n >= 2 && time.Duration(points[n-1].at-points[n-2].at)*time.Second < historyStep-time.Second {
		points = points[:n-1]
	}
	if len(points) >= room {
		points = points[1:]
	}
	return slices.Concat(points, []point{p})
}

func (a *Assessment) newOutage() outage {
	o := outage{start: uint32(a.TroubleSince.Unix()), cause: a.Cause, usage: pack(amountOf(a.View.Last))}
	var names []string
	for i, pod := range a.largestPods() {
		names, o.pods[i] = append(names, pod.Namespace+"/"+pod.Name), pack(pod.Amount)
	}
	o.podNames = strings.Join(names, " ")
	return o
}

// largestPods ranks the pods by their share of the node's CPU or of its memory, whichever is larger.
func (a *Assessment) largestPods() (pods []holdfast.PodAmount) {
	for pod, value := range a.Snapshot.PodValues {
		pods = append(pods, holdfast.PodAmount{Namespace: pod.Namespace, Name: pod.Name, Amount: amountOf(value)})
	}
	node := amountOf(a.View.Last)
	share := func(pod holdfast.PodAmount) float64 {
		return max(float64(pod.MilliCores)/float64(max(node.MilliCores, 1)), float64(pod.MemoryBytes)/float64(max(node.MemoryBytes, 1)))
	}
	slices.SortStableFunc(pods, func(a, b holdfast.PodAmount) int { return cmp.Compare(share(b), share(a)) })
	return slices.Clone(pods[:min(len(pods), largestPodsKept)])
}

// unpack returns the history as a diagnosis has it.
func (h history) unpack() (points []holdfast.HistoryPoint, outages []holdfast.Outage) {
	for _, p := range h.points {
		points = append(points, holdfast.HistoryPoint{Time: unpackTime(p.at), Amount: p.unpack()})
	}
	for _, o := range h.outages {
		unpacked := holdfast.Outage{Start: unpackTime(o.start), End: unpackTime(o.end), Cause: o.cause, Usage: o.usage.unpack()}
		for i, key := range strings.SplitN(o.podNames, " ", largestPodsKept) {
			if namespace, name, found := strings.Cut(key, "/"); found {
				unpacked.LargestPods = append(unpacked.LargestPods, holdfast.PodAmount{Namespace: namespace, Name: name, Amount: o.pods[i].unpack()})
			}
		}
		outages = append(outages, unpacked)
	}
	return points, outages
}

// amountOf sums a value, which may be nil.
func amountOf(value *storage.Value) holdfast.Amount {
	if value == nil {
		return holdfast.Amount{}
	}
	var nanoCores, bytes int64
	for _, usage := range value.Usage {
		nanoCores += usage.NanoCores
		bytes += usage.MemoryBytes
	}
	return holdfast.Amount{MilliCores: int64(math.Round(float64(nanoCores) / 1e6)), MemoryBytes: bytes}
}

func pack(a holdfast.Amount) amount { return amount{float32(a.MilliCores), float32(a.MemoryBytes)} }

func (a amount) unpack() holdfast.Amount {
	return holdfast.Amount{MilliCores: int64(math.Round(float64(a.milliCores))), MemoryBytes: int64(a.bytes)}
}

func unpackTime(seconds uint32) time.Time {
	if seconds == 0 {
		return time.Time{}
	}
	return time.Unix(int64(seconds), 0).UTC()
}
