// Package history keeps a node's recent usage and outages, for whoever is on call.
package history

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

const (
	span = 15 * time.Minute
	// step is the least time between two points. So there are at most 60, whatever the resolution.
	step = 15 * time.Second

	outagesKept = 5
	// PodsKept is how many of its largest pods an outage records.
	PodsKept = 5
)

// Record is immutable. It outlasts a reboot, which is the usual cure for a hang.
// Its types are small, so that it takes 2 KiB even with five outages.
type Record struct {
	points  []point
	outages []outage
}

type amount struct{ milliCores, bytes float32 }

type point struct {
	at uint32 // in Unix seconds, as are all the record's times
	amount
}

type outage struct {
	start, end uint32
	cause      holdfast.Cause
	usage      amount
	// podNames has a "namespace/name" for each of pods that is in use, with spaces between.
	podNames string
	pods     [PodsKept]amount
}

// WithPoint adds a node's new value. Only a good value can push an old one out.
func (r Record) WithPoint(usage holdfast.Amount, resolution time.Duration, now time.Time) Record {
	kept := r.points
	// The last point is always the latest value. It keeps its place only if it is about a step after the one before.
	if n := len(kept); n >= 2 && time.Duration(kept[n-1].at-kept[n-2].at)*time.Second < step-time.Second {
		kept = kept[:n-1]
	}
	if room := max(int(span/max(resolution, step)), 2); len(kept) >= room {
		kept = kept[1:]
	}
	r.points = slices.Concat(kept, []point{{uint32(now.Unix()), pack(usage)}})
	return r
}

// OngoingCause returns the cause of the outage that has not ended, or "" if there is none.
func (r Record) OngoingCause() holdfast.Cause {
	if n := len(r.outages); n > 0 && r.outages[n-1].end == 0 {
		return r.outages[n-1].cause
	}
	return ""
}

// NeedsCorrection reports whether the ongoing outage began with a cause that this one corrects.
func (r Record) NeedsCorrection(cause holdfast.Cause) bool {
	return cause.Info().Corrects(r.OngoingCause().Info())
}

// WithOutage opens an outage.
func (r Record) WithOutage(begun holdfast.Outage) Record {
	o := outage{start: uint32(begun.Start.Unix()), cause: begun.Cause, usage: pack(begun.Usage)}
	var names []string
	for i, pod := range begun.LargestPods {
		names, o.pods[i] = append(names, pod.Namespace+"/"+pod.Name), pack(pod.Amount)
	}
	o.podNames = strings.Join(names, " ")
	r.outages = slices.Concat(r.outages[max(len(r.outages)+1-outagesKept, 0):], []outage{o})
	return r
}

// WithCause changes the cause of the ongoing outage.
func (r Record) WithCause(cause holdfast.Cause) Record {
	r.outages = slices.Clone(r.outages)
	r.outages[len(r.outages)-1].cause = cause
	return r
}

// WithEnd ends the ongoing outage.
func (r Record) WithEnd(now time.Time) Record {
	r.outages = slices.Clone(r.outages)
	r.outages[len(r.outages)-1].end = uint32(now.Unix())
	return r
}

// Unpack returns the record as a diagnosis has it.
func (r Record) Unpack() (points []holdfast.HistoryPoint, outages []holdfast.Outage) {
	for _, p := range r.points {
		points = append(points, holdfast.HistoryPoint{Time: unpackTime(p.at), Amount: p.unpack()})
	}
	for _, o := range r.outages {
		unpacked := holdfast.Outage{Start: unpackTime(o.start), End: unpackTime(o.end), Cause: o.cause, Usage: o.usage.unpack()}
		for i, key := range strings.SplitN(o.podNames, " ", PodsKept) {
			if namespace, name, found := strings.Cut(key, "/"); found {
				unpacked.LargestPods = append(unpacked.LargestPods, holdfast.PodAmount{Namespace: namespace, Name: name, Amount: o.pods[i].unpack()})
			}
		}
		outages = append(outages, unpacked)
	}
	return points, outages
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
