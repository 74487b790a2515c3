package top

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// column is one column of the table. What can be shown and what can be sorted by are this one list.
type column struct {
	header string
	text   func(*row) string
	// key is the column's name for --sort-by, if it has one. It is sorted by its number, or else by its text.
	key    string
	number func(*row) figure
	// wide columns need -o wide, or to be sorted by.
	wide bool
	// summed columns have a cell in the row of --sum.
	summed bool
}

// allColumns returns the columns that go with the kind of row, the wide ones included.
func (o Options) allColumns() []column {
	columns := o.nameColumns()
	for r := range resourceCount {
		if r != swap || o.ShowSwap {
			columns = append(columns, o.usageColumns(r)...)
		}
	}
	for _, r := range []resourceID{cpu, memory} {
		columns = append(columns, reservedColumns(r, "request", func(m *measure) (figure, share) { return m.request, m.ofRequest })...)
		columns = append(columns, reservedColumns(r, "limit", func(m *measure) (figure, share) { return m.limit, m.ofLimit })...)
	}
	if o.Kind == Pods && o.GroupBy == "" {
		columns = append(columns, column{header: "NODE", key: "node", wide: true, text: func(r *row) string { return cmp.Or(r.node, unknown) }})
	}
	columns = append(columns, column{header: "AGE", key: "age", number: (*row).ageInSeconds, text: func(r *row) string { return cmp.Or(r.age, unknown) }})
	if o.GroupBy == "" {
		columns = append(columns, column{header: "SOURCE", text: func(r *row) string { return cmp.Or(r.source, none) }})
	}
	return append(columns, column{header: "STATUS", text: (*row).longStatus})
}

// columns returns those that are shown.
func (o Options) columns() []column {
	wide := o.isWide()
	return slices.DeleteFunc(o.allColumns(), func(c column) bool { return c.wide && !wide })
}

func (o Options) nameColumns() (columns []column) {
	if o.Kind == Pods && o.Namespace == "" && (o.GroupBy == "" || o.GroupBy == byWorkload) {
		columns = append(columns, column{header: "NAMESPACE", text: func(r *row) string { return r.Namespace }})
	}
	name := func(r *row) string { return r.Name }
	switch {
	case o.GroupBy != "":
		return append(columns, column{header: strings.ToUpper(o.GroupBy), text: name}, column{
			header: "PODS", key: "pods", summed: true,
			text:   func(r *row) string { return strconv.Itoa(r.pods.Count) },
			number: func(r *row) figure { return exactly(float64(r.pods.Count)) },
		})
	case o.Containers:
		return append(columns, column{header: "POD", text: name}, column{header: "NAME", text: func(r *row) string { return cmp.Or(r.container, unknown) }})
	default:
		return append(columns, column{header: "NAME", text: name})
	}
}

// usageColumns are kubectl top's.
func (o Options) usageColumns(id resourceID) []column {
	name, unit := string(id.name()), "(bytes)"
	if id == cpu {
		unit = "(cores)"
	}
	usage := func(r *row) figure { return r.measures[id].usage }
	columns := []column{{header: strings.ToUpper(name) + unit, key: name, summed: true, number: usage, text: func(r *row) string { return id.format(usage(r)) }}}
	if o.Kind == Pods {
		return columns
	}
	percent := func(r *row) figure { return shareOf(usage(r), r.measures[id].available).percent(id) }
	return append(columns, column{header: strings.ToUpper(name) + "(%)", key: name + "%", number: percent, text: func(r *row) string { return formatPercent(percent(r)) }})
}

// reservedColumns are a request or a limit, such as CPU-LIMIT, and the use of it, such as CPU/LIMIT.
func reservedColumns(id resourceID, what string, pick func(*measure) (figure, share)) []column {
	newColumn := func(separator string, number func(figure, share) figure, format func(figure) string) column {
		key := string(id.name()) + separator + what
		return column{
			header: strings.ToUpper(key), key: key, wide: true, summed: true,
			number: func(r *row) figure { return number(pick(&r.measures[id])) },
			text: func(r *row) string {
				reserved, used := pick(&r.measures[id])
				if reserved.isNone() {
					return none
				}
				return format(number(reserved, used))
			},
		}
	}
	amount := func(reserved figure, _ share) figure {
		if reserved.isNone() {
			return figure{}
		}
		return reserved
	}
	formatAmount := func(f figure) string {
		if f.known && f.partial {
			return id.format(f) + "+"
		}
		return id.format(f)
	}
	return []column{
		newColumn("-", amount, formatAmount),
		newColumn("/", func(_ figure, used share) figure { return used.percent(id) }, formatPercent),
	}
}

func formatPercent(percent figure) string {
	if !percent.known {
		return unknown
	}
	return fmt.Sprintf("%.0f%%", math.Floor(percent.value))
}

// SortKeys returns what --sort-by takes.
func (o Options) SortKeys() (keys []string) {
	for _, c := range o.allColumns() {
		if c.key != "" {
			keys = append(keys, c.key)
		}
	}
	return keys
}

// sortColumn returns the column that --sort-by names, or the zero column.
func (o Options) sortColumn() column {
	for _, c := range o.allColumns() {
		if c.key != "" && strings.EqualFold(c.key, o.SortBy) {
			return c
		}
	}
	return column{}
}

// sort orders rows by the column, the largest first. Those with no number come last, also in reverse. Ties keep their order.
func (c column) sort(rows []*row, reverse bool) {
	if c.key == "" {
		return
	}
	direction := 1
	if reverse {
		direction = -1
	}
	if c.number == nil {
		slices.SortStableFunc(rows, func(a, b *row) int { return direction * strings.Compare(c.text(a), c.text(b)) })
		return
	}
	ranks := make(map[*row]float64, len(rows))
	for _, r := range rows {
		ranks[r] = math.Inf(1)
		if number := c.number(r); number.known {
			ranks[r] = -float64(direction) * number.value
		}
	}
	slices.SortStableFunc(rows, func(a, b *row) int { return cmp.Compare(ranks[a], ranks[b]) })
}
