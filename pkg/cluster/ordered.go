package cluster

import (
	"slices"
	"sort"
)

// object is a pointer to a slim node or pod.
type object interface {
	comparable
	Metadata() *Meta
}

// ordered is a set of objects in list order. An insert moves pointers, about
// 50 µs' worth at 150,000 pods, and buys pages and namespaces by binary search.
type ordered[T object] []T

func compare[T object](a, b T) int { return a.Metadata().Compare(b.Metadata()) }

func (o ordered[T]) find(key *Meta) (int, bool) {
	return slices.BinarySearchFunc(o, key, func(item T, key *Meta) int { return item.Metadata().Compare(key) })
}

func (o ordered[T]) with(item T) ordered[T] {
	i, found := o.find(item.Metadata())
	if found {
		o[i] = item
		return o
	}
	return slices.Insert(o, i, item)
}

func (o ordered[T]) without(key *Meta) ordered[T] {
	if i, found := o.find(key); found {
		return slices.Delete(o, i, i+1)
	}
	return o
}

// within narrows the set to the part that the query's namespace, name and cursor allow.
func (o ordered[T]) within(query *Query) ordered[T] {
	first := func(past func(*Meta) bool) int {
		return sort.Search(len(o), func(i int) bool { return past(o[i].Metadata()) })
	}
	if query.Namespace != "" {
		o = o[first(func(m *Meta) bool { return m.Namespace >= query.Namespace }):]
		o = o[:first(func(m *Meta) bool { return m.Namespace > query.Namespace })]
	}
	if query.Name != "" && len(o) > 0 && o[0].Metadata().Namespace == o[len(o)-1].Metadata().Namespace {
		o = o[first(func(m *Meta) bool { return m.Name >= query.Name }):]
		o = o[:first(func(m *Meta) bool { return m.Name > query.Name })]
	}
	if query.After != nil {
		o = o[first(func(m *Meta) bool { return m.Compare(query.After) > 0 }):]
	}
	return o
}
