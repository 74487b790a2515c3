package top

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

// report is what one round has found, ready to print.
type report struct {
	rows []*row
	// sum is nil unless it was asked for, and there are rows.
	sum *row
	// found is how many nodes or pods there were before --stale left some out.
	found    int
	warnings []string
}

func (r *round) read(ctx context.Context) (*report, error) {
	var rows []*row
	var missingUnknown bool
	var err error
	if r.Kind == Nodes {
		rows, err = r.nodes(ctx)
	} else {
		rows, missingUnknown, err = r.pods(ctx)
	}
	if err == nil && len(rows) == 0 && r.Name != "" {
		err = fmt.Errorf("%q is not among the %s", r.Name, r.subject())
	}
	if err != nil {
		return &report{warnings: r.warnings.take()}, err
	}
	found := r.arrange(rows, missingUnknown)
	if sum := found.sum; sum != nil && sum.state != holdfast.StateFresh {
		r.warnings.add("Of the pods in the sum: " + sum.status + ".")
	}
	found.warnings = r.warnings.take()
	return found, nil
}

func (o Options) subject() string {
	if o.Kind == Pods {
		return "running pods"
	}
	return "nodes"
}

// arrange groups, filters, adds up and sorts nodes or pods.
func (o Options) arrange(all []*row, missingUnknown bool) *report {
	rows := slices.Clone(all)
	if o.GroupBy != "" {
		rows = o.group(all, missingUnknown)
	}
	rows = slices.DeleteFunc(rows, func(r *row) bool { return o.OnlyStale && r.isWell() })
	found := &report{found: len(all)}
	if o.Sum && len(rows) > 0 {
		found.sum = totalOf(o.podsOf(rows, all), missingUnknown)
	}

	slices.SortFunc(rows, func(a, b *row) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	})
	by := o.sortColumn()
	by.sort(rows, o.Reverse)
	for _, r := range rows {
		if len(r.containers) == 0 {
			found.rows = append(found.rows, r)
		}
		found.rows = append(found.rows, r.containers...)
	}
	// By usage, a pod's containers stay together, as in kubectl top. A limit, though, is each container's own.
	if o.Containers && by.wide {
		by.sort(found.rows, o.Reverse)
	}
	return found
}

// podsOf returns the pods behind the rows that are shown.
func (o Options) podsOf(shown, all []*row) []*row {
	if o.GroupBy == "" {
		return shown
	}
	isShown := map[string]bool{}
	for _, total := range shown {
		isShown[total.String()] = true
	}
	return slices.DeleteFunc(slices.Clone(all), func(pod *row) bool { return !isShown[o.groupOf(pod).String()] })
}

// printTable writes the rows, or else says in the notes why there are none.
func (o Options) printTable(found *report, out, notes io.Writer) error {
	switch {
	case found.found == 0:
		_, err := fmt.Fprintf(notes, "No %s found.\n", o.subject())
		return err
	case len(found.rows) == 0:
		_, err := fmt.Fprintf(notes, "All %s are fresh.\n", o.subject())
		return err
	}

	// cli-runtime's table printer would put the units of kubectl top's headers in capitals.
	table, columns := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0), o.columns()
	line := func(cell func(column) string) {
		cells := make([]string, len(columns))
		for i, c := range columns {
			cells[i] = holdfast.Printable(cell(c)) // A container's name may come from a kubelet.
		}
		fmt.Fprintln(table, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	sumLine := func(cell func(column) string) {
		line(func(c column) string {
			if !c.summed {
				return ""
			}
			return cell(c)
		})
	}
	if !o.NoHeaders {
		line(func(c column) string { return c.header })
	}
	for _, r := range found.rows {
		line(func(c column) string { return c.text(r) })
	}
	if found.sum != nil {
		sumLine(func(column) string { return "________" })
		sumLine(func(c column) string { return c.text(found.sum) })
	}
	return table.Flush()
}
