package encoding

import (
	"iter"
	"strconv"

	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// resources yields the resources of one of the item's usages, in key order.
func (it *Item) resources(usage *storage.Usage) iter.Seq2[string, quantity] {
	return func(yield func(string, quantity) bool) {
		more := yield("cpu", quantity{usage.NanoCores, true})
		if more && !it.Value.MemoryUnreliable {
			more = yield("memory", quantity{usage.MemoryBytes, false})
		}
		if more && usage.SwapBytes != storage.NoSwap {
			yield(resourceSwap, quantity{usage.SwapBytes, false})
		}
	}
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
