package cluster

import (
	"slices"
	"sync"
)

// index holds the objects of one kind, findable by name, label and node.
type index[T object] struct {
	nodeOf func(T) string
	// synced is closed by the first replace.
	synced      chan struct{}
	markSynced  func()
	watchHealth watchHealth

	// writing is held across a change and its report, so that reports keep their order.
	writing sync.Mutex
	watcher func(name string, item T)

	mu  sync.RWMutex
	all ordered[T]
	// byKey has a set for each label in use, and for each nodeKey.
	byKey map[Label]ordered[T]
}

func newIndex[T object](nodeOf func(T) string) *index[T] {
	synced := make(chan struct{})
	return &index[T]{
		nodeOf: nodeOf, synced: synced, markSynced: sync.OnceFunc(func() { close(synced) }),
		watcher: func(string, T) {}, byKey: map[Label]ordered[T]{},
	}
}

// nodeKey files a pod's node as if it were a label. No real label has an empty key.
func nodeKey(node string) Label { return Label{Value: node} }

func (x *index[T]) keys(item T) []Label {
	keys := slices.Clip(item.Metadata().Labels)
	if node := x.nodeOf(item); node != "" {
		keys = append(keys, nodeKey(node))
	}
	return keys
}

func (x *index[T]) get(key *Meta) (item T) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if i, found := x.all.find(key); found {
		item = x.all[i]
	}
	return item
}

func (x *index[T]) on(node string) []T {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return slices.Clone(x.byKey[nodeKey(node)])
}

func (x *index[T]) watch(watcher func(name string, item T)) {
	x.writing.Lock()
	defer x.writing.Unlock()
	x.watcher = watcher
	for _, item := range x.all {
		watcher(item.Metadata().Name, item)
	}
}

// set puts item in the place of key. A nil item deletes.
func (x *index[T]) set(key *Meta, item T) {
	x.writing.Lock()
	defer x.writing.Unlock()

	var none T
	var oldKeys, newKeys []Label
	if old := x.get(key); old != none {
		oldKeys = x.keys(old)
	}

	x.mu.Lock()
	if item == none {
		x.all = x.all.without(key)
	} else {
		x.all, newKeys = x.all.with(item), x.keys(item)
	}
	for _, k := range oldKeys {
		if slices.Contains(newKeys, k) {
			continue
		}
		x.byKey[k] = x.byKey[k].without(key)
		if len(x.byKey[k]) == 0 {
			delete(x.byKey, k)
		}
	}
	for _, k := range newKeys {
		x.byKey[k] = x.byKey[k].with(item)
	}
	x.mu.Unlock()

	x.watcher(key.Name, item)
}

// replace swaps in a whole new set, and takes ownership of items.
func (x *index[T]) replace(items ordered[T]) {
	slices.SortFunc(items, compare)
	byKey := map[Label]ordered[T]{}
	for _, item := range items {
		for _, k := range x.keys(item) {
			byKey[k] = append(byKey[k], item)
		}
	}

	x.writing.Lock()
	defer x.writing.Unlock()

	x.mu.Lock()
	old := x.all
	x.all, x.byKey = items, byKey
	x.mu.Unlock()

	var none T
	for _, item := range old {
		if _, kept := items.find(item.Metadata()); !kept {
			x.watcher(item.Metadata().Name, none)
		}
	}
	for _, item := range items {
		x.watcher(item.Metadata().Name, item)
	}
	x.markSynced()
}
