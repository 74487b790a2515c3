package top

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

// arrange groups, filters, adds up and sorts nodes or pods.
func (r *round) arrange(rows []*row) {
	r.found = len(rows)
	if r.GroupBy != "" {
		rows = r.group(rows)
	}
	if r.OnlyStale {
		rows = slices.DeleteFunc(rows, func(each *row) bool { return !slices.ContainsFunc(each.parts(), isUnwell) })
	}
	if r.Sum && len(rows) > 0 {
		var pods []*row
		for _, each := range rows {
			pods = append(pods, each.parts()...)
		}
		if r.sum = r.totalOf(names{}, pods); r.sum.State != holdfast.StateFresh {
			r.warn("Of the pods in the sum: " + r.sum.Status + ".")
		}
	}

	by := r.sortColumn()
	slices.SortFunc(rows, byName)
	r.sort(rows, by)
	for _, each := range rows {
		if len(each.containers) == 0 {
			r.rows = append(r.rows, each)
		}
		r.sort(each.containers, by)
		r.rows = append(r.rows, each.containers...)
	}
	// By usage, a pod's containers stay together, as in kubectl top. A limit, though, is each container's own.
	if r.Containers && by.wide {
		r.sort(r.rows, by)
	}
}

func isUnwell(r *row) bool { return r.State != holdfast.StateFresh || r.NodeInTrouble }

func hasNoValue(r *row) bool { return r.State == holdfast.StateMissing }

// byName puts the rows with no value last, as kubectl top does.
func byName(a, b *row) int {
	switch {
	case hasNoValue(a) == hasNoValue(b):
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	case hasNoValue(a):
		return 1
	default:
		return -1
	}
}

// sort orders rows by the column, the largest first. Those with no number come last, also in reverse.
func (o *Options) sort(rows []*row, by column) {
	direction := 1
	if o.Reverse {
		direction = -1
	}
	rank := func(r *row) float64 {
		if number := by.number(r); number.known {
			return -float64(direction) * number.value
		}
		return math.Inf(1)
	}
	byRank := func(a, b *row) int { return cmp.Compare(rank(a), rank(b)) }
	switch {
	case by.key == cpu.name() || by.key == memory.name():
		// kubectl top's sort is not stable. Only the same sort of the same rows leaves ties in its order.
		slices.SortFunc(rows[:sort.Search(len(rows), func(i int) bool { return hasNoValue(rows[i]) })], byRank)
	case by.number != nil:
		slices.SortStableFunc(rows, byRank)
	case by.text != nil:
		slices.SortStableFunc(rows, func(a, b *row) int { return direction * strings.Compare(by.text(a), by.text(b)) })
	}
}
