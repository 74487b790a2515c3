package cluster

import (
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// batchSize is how many objects a search copies out per hold of the lock, so
// that a list of all pods delays neither the watch nor, behind it, the HPA.
const batchSize = 256

func (x *index[T]) search(query Query) iter.Seq[T] {
	return func(yield func(T) bool) {
		var requirements labels.Requirements
		if query.Labels != nil {
			requirements, _ = query.Labels.Requirements()
		}
		rest := query
		var batch []T
		for {
			batch = x.nextBatch(batch[:0], &rest, requirements)
			for _, item := range batch {
				if x.matches(item, &query) && !yield(item) {
					return
				}
			}
			if len(batch) < batchSize {
				return
			}
			rest.After = batch[len(batch)-1].Metadata()
		}
	}
}

func (x *index[T]) count(query *Query) int {
	if query.Name != "" || query.Node != "" || query.Labels != nil && !query.Labels.Empty() {
		return 0
	}
	x.mu.RLock()
	defer x.mu.RUnlock()
	return len(x.all.within(query))
}

func (x *index[T]) matches(item T, query *Query) bool {
	meta := item.Metadata()
	return (query.Name == "" || meta.Name == query.Name) &&
		(query.Node == "" || x.nodeOf(item) == query.Node) &&
		(query.Labels == nil || query.Labels.Matches(&meta.Labels))
}

// nextBatch appends the next candidates for the query, from the narrowest index that it allows.
func (x *index[T]) nextBatch(batch []T, query *Query, requirements labels.Requirements) []T {
	x.mu.RLock()
	defer x.mu.RUnlock()

	best := []ordered[T]{x.all.within(query)}
	fewest := len(best[0])
	consider := func(key string, values ...string) {
		sets, size := make([]ordered[T], len(values)), 0
		for i, value := range values {
			sets[i] = x.byKey[Label{Key: key, Value: value}].within(query)
			size += len(sets[i])
		}
		if size < fewest {
			best, fewest = sets, size
		}
	}
	if query.Node != "" {
		consider(nodeKey(query.Node).Key, query.Node)
	}
	for _, requirement := range requirements {
		if op := requirement.Operator(); op == selection.Equals || op == selection.DoubleEquals || op == selection.In {
			consider(requirement.Key(), requirement.ValuesUnsorted()...)
		}
	}

	for _, set := range best {
		batch = append(batch, set[:min(len(set), batchSize)]...)
	}
	if len(best) > 1 {
		slices.SortFunc(batch, compare)
		batch = slices.Compact(batch) // a selector may name one value twice
	}
	return batch[:min(len(batch), batchSize)]
}
