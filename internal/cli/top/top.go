package top

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

const (
	unknown = "<unknown>"
	swap    = corev1.ResourceName("swap")
)

// Nodes prints every node that the options select, also those with no value.
func (c *Client) Nodes(ctx context.Context, o Options, out io.Writer) error {
	entries, err := c.values(ctx, o, "nodes", "")
	if err != nil {
		return err
	}
	totals := map[string]corev1.ResourceList{}
	nodes := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.core.Nodes().List(ctx, options)
	})
	err = nodes.EachListItem(ctx, o.listOptions(), func(object runtime.Object) error {
		node := object.(*corev1.Node)
		entries, totals[node.Name] = append(entries, missing(node.ObjectMeta)), totalOf(node, o)
		return nil
	})
	if err != nil && !apierrors.IsForbidden(err) { // without the Nodes, only the percentages and the missing ones are lost
		return err
	}

	var rows [][]string
	for _, e := range o.arrange(entries) {
		row := []string{e.Name}
		for _, resource := range o.resources() {
			row = append(row, quantity(e.Usage, resource), percentage(e.Usage, totals[e.Name], resource))
		}
		rows = append(rows, append(row, e.marks...))
	}
	headers := []string{"NAME", "CPU(cores)", "CPU(%)", "MEMORY(bytes)", "MEMORY(%)", "SWAP(bytes)", "SWAP(%)"}[:1+2*len(o.resources())]
	return c.print(out, o, "nodes", len(entries), headers, rows)
}

// totalOf returns what a node's percentages are of.
func totalOf(node *corev1.Node, o Options) corev1.ResourceList {
	total := corev1.ResourceList{}
	maps.Copy(total, node.Status.Allocatable)
	if o.OfCapacity {
		maps.Copy(total, node.Status.Capacity)
	}
	if s := node.Status.NodeInfo.Swap; s != nil && s.Capacity != nil {
		total[swap] = *resource.NewQuantity(*s.Capacity, resource.BinarySI)
	}
	return total
}

// Pods prints every running pod that the options select, also those with no value.
func (c *Client) Pods(ctx context.Context, o Options, out io.Writer) error {
	entries, err := c.values(ctx, o, "pods", o.Namespace)
	if err != nil {
		return err
	}
	for _, e := range entries {
		for _, container := range e.Containers {
			e.Usage = sum(e.Usage, container.Usage)
		}
	}
	running, err := c.list(ctx, "/api/v1", "application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io", o.listOptions("status.phase=Running"), "pods", o.Namespace)
	if err != nil && !apierrors.IsForbidden(err) { // without the Pods, only the missing ones are lost
		return err
	}
	entries = append(entries, slices.DeleteFunc(running, func(e *entry) bool { return e.DeletionTimestamp != nil })...)

	row := func(namespace, pod, container string, cells ...string) []string {
		names := []string{namespace, pod}
		if o.Containers {
			names = append(names, container)
		}
		if o.Namespace != "" {
			names = names[1:]
		}
		return append(names, cells...)
	}
	var rows [][]string
	var total corev1.ResourceList
	for _, e := range o.arrange(entries) {
		total = sum(total, e.Usage)
		if !o.Containers || len(e.Containers) == 0 {
			rows = append(rows, row(e.Namespace, e.Name, unknown, append(o.quantities(e.Usage), e.marks...)...))
			continue
		}
		for _, container := range e.Containers {
			rows = append(rows, row(e.Namespace, e.Name, container.Name, append(o.quantities(container.Usage), e.marks...)...))
		}
	}
	if o.Sum && len(rows) > 0 {
		rows = append(rows, row("", "", "", slices.Repeat([]string{"________"}, len(o.resources()))...), row("", "", "", o.quantities(total)...))
	}
	pod := "NAME"
	if o.Containers {
		pod = "POD"
	}
	return c.print(out, o, "running pods", len(entries), row("NAMESPACE", pod, "NAME", []string{"CPU(cores)", "MEMORY(bytes)", "SWAP(bytes)"}[:len(o.resources())]...), rows)
}

// arrange keeps the first entry of each name, which is the one with a value if there is one. It then filters and sorts them.
func (o Options) arrange(entries []*entry) []*entry {
	entries = slices.Clone(entries)
	byName := func(a, b *entry) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	}
	slices.SortStableFunc(entries, byName)
	entries = slices.CompactFunc(entries, func(a, b *entry) bool { return byName(a, b) == 0 })
	entries = slices.DeleteFunc(entries, func(e *entry) bool { return o.OnlyStale && e.isFresh })
	slices.SortStableFunc(entries, func(a, b *entry) int {
		larger := b.Usage[corev1.ResourceName(o.SortBy)]
		return larger.Cmp(a.Usage[corev1.ResourceName(o.SortBy)])
	})
	return entries
}

func (o Options) resources() []corev1.ResourceName {
	if o.ShowSwap {
		return []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, swap}
	}
	return []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}
}

func (o Options) quantities(usage corev1.ResourceList) (cells []string) {
	for _, resource := range o.resources() {
		cells = append(cells, quantity(usage, resource))
	}
	return cells
}

func sum(total, more corev1.ResourceList) corev1.ResourceList {
	if total == nil {
		total = corev1.ResourceList{}
	}
	for name, q := range more {
		q.Add(total[name])
		total[name] = q
	}
	return total
}

// quantity rounds as kubectl top does. Unlike it, it does not print 0 for a figure that is absent.
func quantity(usage corev1.ResourceList, name corev1.ResourceName) string {
	switch q, known := usage[name]; {
	case !known:
		return unknown
	case name == corev1.ResourceCPU:
		return fmt.Sprintf("%dm", q.MilliValue())
	default:
		return fmt.Sprintf("%dMi", q.Value()>>20)
	}
}

func percentage(usage, total corev1.ResourceList, name corev1.ResourceName) string {
	used, known := usage[name]
	whole := total[name]
	if !known || whole.IsZero() {
		return unknown
	}
	return fmt.Sprintf("%d%%", int64(100*float64(used.MilliValue())/float64(whole.MilliValue())))
}

// print writes the rows, or else says why there are none. found is how many entries there were before filtering.
func (c *Client) print(out io.Writer, o Options, kind string, found int, headers []string, rows [][]string) error {
	switch {
	case found == 0 && o.Name != "":
		return fmt.Errorf("%q is not among the %s", o.Name, kind)
	case found == 0:
		_, err := fmt.Fprintf(c.notes, "No %s found.\n", kind)
		return err
	case len(rows) == 0:
		_, err := fmt.Fprintf(c.notes, "All %s are fresh.\n", kind)
		return err
	case !o.NoHeaders:
		rows = slices.Insert(rows, 0, slices.Concat(headers, []string{"AGE", "SOURCE", "STATUS"}))
	}
	columns := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = sample.Printable(row[i]) // a container's name may come from a kubelet
		}
		fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	return columns.Flush()
}
