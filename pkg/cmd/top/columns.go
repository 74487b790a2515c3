package top

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
)

const (
	unknown = "<unknown>"
	none    = "<none>"
)

// column is one column of the table. What can be shown and what can be sorted by are this one list.
type column struct {
	header string
	// text is empty for what is unknown.
	text func(*row) string
	// key is the column's name for --sort-by, if it has one. It is sorted by its number, or else by its text.
	key    string
	number func(*row) figure
	// wide columns need -o wide, or to be sorted by. summed ones have a cell in the row of --sum.
	wide, summed bool
}

// columns returns those that go with the kind of row, the wide ones included.
func (o *Options) columns() (columns []column) {
	when := func(applies bool, more ...column) {
		if applies {
			columns = append(columns, more...)
		}
	}
	nodes, groups, name := o.Resource == client.Nodes, o.GroupBy != "", func(r *row) string { return r.Name }
	when(!nodes && o.namespace == "" && (!groups || o.GroupBy == byWorkload), column{header: "NAMESPACE", text: func(r *row) string { return r.Namespace }})
	when(!groups && !o.Containers, column{header: "NAME", text: name})
	when(o.Containers, column{header: "POD", text: name}, column{header: "NAME", text: func(r *row) string { return r.Container }})
	when(groups, column{header: strings.ToUpper(o.GroupBy), text: name}, column{
		header: "PODS", key: "pods", summed: true,
		text:   func(r *row) string { return strconv.Itoa(len(r.members)) },
		number: func(r *row) figure { return exactly(float64(len(r.members))) },
	})
	for id := range swap + 1 {
		shown := id != swap || o.ShowSwap
		when(shown, amountColumn(id, usage, id.name()))
		when(shown && nodes, percentColumn(id, available, id.name()+"%"))
	}
	for id := range swap {
		columns = append(columns,
			amountColumn(id, request, id.name()+"-request"), percentColumn(id, request, id.name()+"/request"),
			amountColumn(id, limit, id.name()+"-limit"), percentColumn(id, limit, id.name()+"/limit"))
	}
	when(!nodes && !groups, column{header: "NODE", key: "node", wide: true, text: func(r *row) string { return r.Node }})
	columns = append(columns, column{header: "AGE", key: "age", text: func(r *row) string { return r.age }, number: func(r *row) figure { return r.AgeSeconds }})
	when(!groups, column{header: "SOURCE", text: func(r *row) string { return cmp.Or(r.Source, none) }})
	return append(columns, column{header: "STATUS", text: func(r *row) string { return r.Status }})
}

func amountColumn(id resourceID, a amount, key string) column {
	rounded := func(r *row) figure {
		f := r.figures[id][a]
		f.value = id.rounded(f.value)
		return f
	}
	return figureColumn(id, a, key, rounded, func(f figure) string {
		if f.partial && a != usage {
			return id.format(f.value) + "+"
		}
		return id.format(f.value)
	})
}

func percentColumn(id resourceID, of amount, key string) column {
	return figureColumn(id, of, key, func(r *row) figure { return r.percent(id, of) }, func(f figure) string {
		if of == available {
			f.value = f.value / 100 * 100 // kubectl top multiplies last, which makes 28% of exactly 29%.
		}
		return fmt.Sprintf("%.0f%%", math.Floor(f.value))
	})
}

// figureColumn prints no 0 for a figure that is absent, unlike kubectl top. Nor has it a number where no request or limit is set.
func figureColumn(id resourceID, a amount, key string, of func(*row) figure, format func(figure) string) column {
	kubectlHeaders := map[string]string{
		"cpu": "CPU(cores)", "cpu%": "CPU(%)", "memory": "MEMORY(bytes)", "memory%": "MEMORY(%)", "swap": "SWAP(bytes)", "swap%": "SWAP(%)",
	}
	c := column{header: cmp.Or(kubectlHeaders[key], strings.ToUpper(key)), key: key, wide: a == request || a == limit, summed: true}
	isNotSet := func(r *row) bool { return c.wide && r.figures[id][a].isNone() }
	c.number = func(r *row) figure {
		if isNotSet(r) {
			return figure{}
		}
		return of(r)
	}
	c.text = func(r *row) string {
		switch f := of(r); {
		case isNotSet(r):
			return none
		case f.known:
			return format(f)
		default:
			return ""
		}
	}
	return c
}

func (o *Options) sortKeys() (keys []string) {
	for _, c := range o.columns() {
		if c.key != "" {
			keys = append(keys, c.key)
		}
	}
	return keys
}

// sortColumn returns the column that --sort-by names, or the zero column.
func (o *Options) sortColumn() column {
	for _, c := range o.columns() {
		if c.key != "" && c.key == o.SortBy {
			return c
		}
	}
	return column{}
}
