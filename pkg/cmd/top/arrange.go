package top

import (
	"cmp"
	"math"
	"slices"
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
		r.rows = append(r.rows, each.containers...)
	}
	// By usage, a pod's containers stay together, as in kubectl top. A limit, though, is each container's own.
	if r.Containers && by.wide {
		r.sort(r.rows, by)
	}
}

func isUnwell(r *row) bool { return r.State != holdfast.StateFresh || r.NodeInTrouble }

func byName(a, b *row) int {
	return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name), strings.Compare(a.Container, b.Container))
}

// sort orders rows by the column, the largest first. Those with no number come last, also in reverse. Ties keep their order.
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
	switch {
	case by.number != nil:
		slices.SortStableFunc(rows, func(a, b *row) int { return cmp.Compare(rank(a), rank(b)) })
	case by.text != nil:
		slices.SortStableFunc(rows, func(a, b *row) int { return direction * strings.Compare(by.text(a), by.text(b)) })
	}
}
