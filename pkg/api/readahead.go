package api

import (
	"iter"
	"runtime"
)

// readAheadItems fit in the first-level cache, at about ten lines each.
const readAheadItems = 32

// all yields the list's items. Neighbours in a list are on different nodes, and
// so far apart in memory. An encoder would wait for each cache miss in turn,
// where a tight loop ahead of it has many under way at once.
func (l *list) all() iter.Seq[*item] {
	return func(yield func(*item) bool) {
		for i := range l.Items {
			if i%readAheadItems == 0 {
				readAhead(l.Items[i:min(i+readAheadItems, len(l.Items))])
			}
			if !yield(&l.Items[i]) {
				return
			}
		}
	}
}

// readAhead loads a word from each place that encoding the items will read.
func readAhead(items []item) {
	var sum int
	for i := range items {
		meta, value := items[i].meta(), items[i].value
		sum += int(value.Window) + lastByte(meta.Name)
		if len(value.Usage) > 0 {
			sum += len(value.Usage[0].Name) + int(value.Usage[len(value.Usage)-1].SwapBytes)
		}
		if len(meta.Labels) > 0 {
			sum += len(meta.Labels[0].Key) + lastByte(meta.Labels[len(meta.Labels)-1].Value)
		}
	}
	runtime.KeepAlive(sum) // or the compiler would drop the loads
}

func lastByte(s string) int {
	if s == "" {
		return 0
	}
	return int(s[len(s)-1])
}
