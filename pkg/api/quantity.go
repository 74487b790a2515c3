package api

import (
	"strconv"

	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// appendResources calls add for each of a usage's resources, in key order.
func appendResources(b []byte, usage *storage.Usage, add func(b []byte, name string, quantity quantity) []byte) []byte {
	b = add(b, "cpu", quantity{usage.NanoCores, true})
	b = add(b, "memory", quantity{usage.MemoryBytes, false})
	if usage.SwapBytes != storage.NoSwap {
		b = add(b, resourceSwap, quantity{usage.SwapBytes, false})
	}
	return b
}

// quantity is a count, never negative, of nanocores or of bytes.
type quantity struct {
	count int64
	nano  bool
}

// append writes resource.Quantity's canonical form: the largest suffix that loses nothing.
func (q quantity) append(b []byte) []byte {
	base, suffixes := int64(1024), [...]string{"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"}
	switch {
	case q.count == 0:
		return append(b, '0')
	case q.nano:
		base, suffixes = 1000, [...]string{"n", "u", "m", "", "k", "M", "G"}
	case q.count == 1000:
		return append(b, "1k"...) // under 1Ki, the library turns decimal
	}
	count, power := q.count, 0
	for count%base == 0 {
		count /= base
		power++
	}
	return append(strconv.AppendInt(b, count, 10), suffixes[power]...)
}
