package storage

// slab is one allocation that is handed out in parts. A scrape, a list and the
// garbage collector are all bound by cache misses, and a node's figures cost
// fewest when they lie together. Any part keeps the whole alive, so a part
// must be copied, not shared, into the next snapshot.
type slab[T any] []T

// take returns an empty slice with room for n. Once the slab has run out, that is allocated by itself.
func (s *slab[T]) take(n int) []T {
	if n > len(*s) {
		return make([]T, 0, n)
	}
	part := (*s)[:0:n]
	*s = (*s)[n:]
	return part
}
