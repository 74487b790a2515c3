package top

import (
	"fmt"
	"math"

	corev1 "k8s.io/api/core/v1"
)

const (
	unknown = "<unknown>"
	none    = "<none>"

	nanoPerMilli = 1e6
	nanoPerCore  = 1e9
	mebibyte     = 1 << 20
)

// resourceID is something that is used. CPU is counted in nanocores, and the others in bytes.
type resourceID int

const (
	cpu resourceID = iota
	memory
	swap

	resourceCount
)

func (r resourceID) name() corev1.ResourceName {
	return [...]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, "swap"}[r]
}

// in returns the resource's amount in a list. It is unknown if the list lacks it.
func (r resourceID) in(list corev1.ResourceList) figure {
	quantity, known := list[r.name()]
	value := quantity.AsApproximateFloat64()
	if r == cpu {
		value *= nanoPerCore
	}
	return figure{value: math.Round(value), known: known}
}

// rounded returns the amount that kubectl top works with: CPU is rounded up to millicores.
func (r resourceID) rounded(value float64) float64 {
	if r == cpu {
		return math.Ceil(value/nanoPerMilli) * nanoPerMilli
	}
	return value
}

// format prints as kubectl top does. Unlike it, it does not print 0 for a figure that is absent.
func (r resourceID) format(f figure) string {
	switch {
	case !f.known:
		return unknown
	case r == cpu:
		return fmt.Sprintf("%.0fm", r.rounded(f.value)/nanoPerMilli)
	default:
		return fmt.Sprintf("%.0fMi", math.Floor(f.value/mebibyte))
	}
}

// figure is a number that may be unknown. It is a float, because a pod's spec may ask for more than an int64 of nanocores.
type figure struct {
	value float64
	known bool
	// partial marks a sum to which some of its parts have added nothing.
	partial bool
}

func exactly(value float64) figure { return figure{value: value, known: true} }

func (f *figure) add(part figure) {
	f.value += part.value
	f.known = f.known || part.known
	f.partial = f.partial || part.partial || !part.known
}

// isNone reports whether a request or a limit is known not to be set.
func (f figure) isNone() bool { return f.known && f.value == 0 }

// share is a use, and what it is compared with. The zero share compares nothing.
type share struct{ used, whole float64 }

func shareOf(used, whole figure) share {
	if !used.known || whole.value == 0 {
		return share{}
	}
	return share{used.value, whole.value}
}

func (s *share) add(part share) { s.used, s.whole = s.used+part.used, s.whole+part.whole }

func (s share) percent(r resourceID) figure {
	if s.whole == 0 {
		return figure{}
	}
	return exactly(100 * r.rounded(s.used) / s.whole)
}

// measure is all that is known of one resource in one row.
type measure struct {
	// request and limit are 0 where none is set.
	usage, request, limit figure
	// ofRequest and ofLimit count only the pods that have both figures, so that a missing pod does not make a total look idle.
	ofRequest, ofLimit share
	// available is a node's allocatable amount, or its capacity.
	available figure
}

// reserve sets the request and the limit, and compares the usage with them.
func (m *measure) reserve(request, limit figure) {
	m.request, m.limit = request, limit
	m.ofRequest, m.ofLimit = shareOf(m.usage, request), shareOf(m.usage, limit)
}

func (m *measure) add(part *measure) {
	m.usage.add(part.usage)
	m.request.add(part.request)
	m.limit.add(part.limit)
	m.limit.partial = m.limit.partial || part.limit.isNone()
	m.ofRequest.add(part.ofRequest)
	m.ofLimit.add(part.ofLimit)
}

// measures has a measure for each resource.
type measures [resourceCount]measure

func measuresOf(usage corev1.ResourceList) (m measures) {
	for r := range resourceCount {
		m[r].usage = r.in(usage)
	}
	return m
}

func (m *measures) add(part *measures) {
	for r := range m {
		m[r].add(&part[r])
	}
}
