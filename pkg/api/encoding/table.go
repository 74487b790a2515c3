package encoding

import (
	"cmp"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

// maxColumns is the number that nodes have.
const maxColumns = 10

func columnsOf(kind string) []metav1.TableColumnDefinition {
	columns := []metav1.TableColumnDefinition{
		{Name: holdfast.ColumnName, Type: "string", Format: "name", Description: "The node or pod."},
		{Name: holdfast.ColumnCPU, Type: "string", Description: "CPU usage in millicores, rounded up."},
		{Name: holdfast.ColumnMemory, Type: "string", Description: "Working set in mebibytes, rounded down."},
		{Name: holdfast.ColumnWindow, Type: "string", Description: "The span over which CPU usage is averaged."},
		{Name: holdfast.ColumnAge, Type: "string", Description: "How long ago the sample was taken."},
		{Name: holdfast.ColumnStatus, Type: "string", Description: "Fresh, or Stale with the reason, and whether autoscalers still get it."},
		{Name: holdfast.ColumnNode, Type: "string", Priority: 1, Description: "The node whose kubelet gave the sample."},
		{Name: holdfast.ColumnSource, Type: "string", Priority: 1, Description: "The kubelet endpoint or the exporter that gave the sample."},
	}
	if kind == PodKind {
		return columns
	}
	return append(columns, []metav1.TableColumnDefinition{
		{Name: holdfast.ColumnProblem, Type: "string", Priority: 1, Description: "What is wrong with the node or its pods, even if the node is fresh."},
		{Name: holdfast.ColumnExporter, Type: "string", Priority: 1, Description: "Ready if an exporter could stand in for the kubelet, or else why not."},
	}...)
}

// Table builds the real table, whose rows have real objects.
func (l *List) Table() *metav1.Table {
	return &metav1.Table{ListMeta: l.ListMeta, ColumnDefinitions: columnsOf(l.ItemKind), Rows: mapItems(l.Items, func(it *Item) metav1.TableRow {
		row := metav1.TableRow{Object: runtime.RawExtension{Object: it.Typed()}}
		for _, cell := range it.appendCells(nil) {
			row.Cells = append(row.Cells, cell)
		}
		return row
	})}
}

// appendCells rounds as kubectl top does, so that the two commands agree.
func (it *Item) appendCells(cells []string) []string {
	var nanoCores, bytes int64
	for _, usage := range it.Value.Usage {
		nanoCores += usage.NanoCores
		bytes += usage.MemoryBytes
	}
	cpu, memory := strconv.FormatInt((nanoCores+999_999)/1_000_000, 10)+"m", strconv.FormatInt(bytes>>20, 10)+"Mi"
	if it.Value.MemoryUnreliable {
		memory = "<unknown>"
	}
	status := "Fresh"
	if it.Reason != "" {
		status = "Stale (" + string(it.Reason) + ")"
	}
	if it.Withheld {
		status += ", withheld from autoscalers"
	}
	cells = append(cells, it.Meta().Name, cpu, memory, it.Value.Window.Round(time.Second).String(),
		duration.HumanDuration(it.Value.Age(it.Served)), status, it.NodeName(), cmp.Or(it.Value.Exporter(), it.Value.Source.String()))
	if it.Node == nil {
		return cells
	}

	exporter, node := "<none>", it.Health.Assess(it.Snapshot, it.Served)
	if d := node.DiagnoseExporter(); d != nil {
		exporter = cmp.Or(string(d.Cause), "Ready")
	}
	return append(cells, cmp.Or(string(node.Cause), "<none>"), exporter)
}
