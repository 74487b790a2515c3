package top

import (
	"encoding/json"
	"fmt"
	"math"

	corev1 "k8s.io/api/core/v1"
)

const (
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
)

func (r resourceID) name() string { return [...]string{"cpu", "memory", "swap"}[r] }

// in returns the resource's figure in a list. It is unknown if the list lacks it.
func (r resourceID) in(list corev1.ResourceList) figure {
	quantity, known := list[corev1.ResourceName(r.name())]
	value := quantity.AsApproximateFloat64()
	if r == cpu {
		value *= nanoPerCore
	}
	return figure{value: math.Round(value), known: known}
}

// rounded returns the value that kubectl top works with: CPU is rounded up to millicores.
func (r resourceID) rounded(value float64) float64 {
	if r == cpu {
		return math.Ceil(value/nanoPerMilli) * nanoPerMilli
	}
	return value
}

// format prints a rounded value as kubectl top does.
func (r resourceID) format(value float64) string {
	if r == cpu {
		return fmt.Sprintf("%.0fm", value/nanoPerMilli)
	}
	return fmt.Sprintf("%.0fMi", math.Floor(value/mebibyte))
}

// figure is a number that may be unknown. It is a float, because a pod's spec may ask for more than an int64 of nanocores.
type figure struct {
	value float64
	known bool
	// partial marks a sum to which some of its parts have added nothing.
	partial bool
}

func exactly(value float64) figure { return figure{value: value, known: true} }

// isNone reports whether a request or a limit is known not to be set.
func (f figure) isNone() bool { return f.known && f.value == 0 }

// MarshalJSON gives null for a figure that is unknown.
func (f figure) MarshalJSON() ([]byte, error) {
	if !f.known {
		return []byte("null"), nil
	}
	return json.Marshal(f.value)
}

// amount is what a figure says of a resource.
type amount int

const (
	usage amount = iota
	// request and limit are 0 where none is set.
	request
	limit
	// available is what a node has allocatable, or its capacity.
	available
)

// figures has each amount of each resource.
type figures [swap + 1][available + 1]figure

func usageIn(list corev1.ResourceList) (f figures) {
	for id := range f {
		f[id][usage] = resourceID(id).in(list)
	}
	return f
}

func (f *figures) add(other *figures) {
	for id := range f {
		for a, part := range other[id] {
			sum := &f[id][a]
			sum.value += part.value
			sum.known = sum.known || part.known
			sum.partial = sum.partial || !part.known || amount(a) == limit && part.isNone()
		}
	}
}
