package top

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

// printTable writes the rows, or else remarks on why there are none.
func (r *round) printTable() error {
	switch {
	case r.found == 0:
		fmt.Fprintf(r.ErrOut, "No %s found.\n", r.subject())
		return nil
	case len(r.rows) == 0:
		fmt.Fprintf(r.ErrOut, "All %s are fresh.\n", r.subject())
		return nil
	}

	// cli-runtime's table printer would put the units of kubectl top's headers in capitals.
	table := tabwriter.NewWriter(r.Out, 0, 0, 3, ' ', 0)
	columns := slices.DeleteFunc(r.columns(), func(c column) bool { return c.wide && !r.wide })
	line := func(ofSum bool, cell func(column) string) {
		cells := make([]string, len(columns))
		for i, c := range columns {
			if c.summed || !ofSum {
				cells[i] = holdfast.Printable(cmp.Or(cell(c), unknown))
			}
		}
		fmt.Fprintln(table, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	if !r.NoHeaders {
		line(false, func(c column) string { return c.header })
	}
	for _, each := range r.rows {
		line(false, func(c column) string { return c.text(each) })
	}
	if r.sum != nil {
		line(true, func(column) string { return "________" })
		line(true, func(c column) string { return c.text(r.sum) })
	}
	return table.Flush()
}
