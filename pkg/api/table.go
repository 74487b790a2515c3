package api

import (
	"cmp"
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/holdfast-metrics/holdfast/internal/listcodec"
	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// tables prints both kinds for kubectl get.
type tables struct{}

func (tables) ConvertToTable(_ context.Context, object, options runtime.Object) (*metav1.Table, error) {
	table := &metav1.Table{}
	var items []listcodec.Item
	var ofNodes bool
	switch object := object.(type) {
	case *listcodec.List:
		items, table.ListMeta, ofNodes = object.Items, object.ListMeta, object.ItemKind == listcodec.NodeKind
	case *listcodec.Item:
		items, ofNodes = []listcodec.Item{*object}, object.Node != nil
	default:
		return nil, fmt.Errorf("no table for %T", object)
	}

	if options, ok := options.(*metav1.TableOptions); !ok || options == nil || !options.NoHeaders {
		table.ColumnDefinitions = []metav1.TableColumnDefinition{
			{Name: "Name", Type: "string", Format: "name", Description: "The node or pod."},
			{Name: "CPU", Type: "string", Description: "CPU usage in millicores, rounded up."},
			{Name: "Memory", Type: "string", Description: "Working set in mebibytes, rounded down."},
			{Name: "Window", Type: "string", Description: "The span over which CPU usage is averaged."},
			{Name: "Age", Type: "string", Description: "How long ago the sample was taken."},
			{Name: "Status", Type: "string", Description: "Fresh, or Stale with the reason, and whether autoscalers still get it."},
			{Name: "Node", Type: "string", Priority: 1, Description: "The node whose kubelet gave the sample."},
			{Name: "Source", Type: "string", Priority: 1, Description: "The kubelet endpoint or the exporter that gave the sample."},
		}
		if ofNodes {
			table.ColumnDefinitions = append(table.ColumnDefinitions, []metav1.TableColumnDefinition{
				{Name: "Problem", Type: "string", Priority: 1, Description: "What is wrong with the node or its pods, even if the node is fresh."},
				{Name: "Exporter", Type: "string", Priority: 1, Description: "Ready if an exporter could stand in for the kubelet, or else why not."},
			}...)
		}
	}
	now := time.Now()
	table.Rows = make([]metav1.TableRow, len(items))
	for i := range items {
		table.Rows[i] = rowOf(&items[i], now)
	}
	return table, nil
}

// rowOf rounds as kubectl top does, so that the two commands agree.
func rowOf(it *listcodec.Item, now time.Time) metav1.TableRow {
	var nanoCores, bytes int64
	for _, usage := range it.Value.Usage {
		nanoCores += usage.NanoCores
		bytes += usage.MemoryBytes
	}
	milliCores := (nanoCores + 999_999) / 1_000_000

	status := "Fresh"
	if it.Reason != "" {
		status = fmt.Sprintf("Stale (%s)", it.Reason)
	}
	if it.Withheld {
		status += ", withheld from autoscalers"
	}
	memory := fmt.Sprintf("%dMi", bytes>>20)
	if it.Value.MemoryUnreliable {
		memory = "<unknown>"
	}
	row := metav1.TableRow{
		Object: runtime.RawExtension{Object: it.Typed()},
		Cells: []any{
			it.Meta().Name,
			fmt.Sprintf("%dm", milliCores),
			memory,
			it.Value.Window.Round(time.Second).String(),
			duration.HumanDuration(it.Value.Age(now)),
			status,
			it.NodeName(),
			cmp.Or(it.Value.Exporter(), it.Value.Source.String()),
		},
	}
	if it.Node != nil {
		row.Cells = append(row.Cells, cmp.Or(string(it.Snapshot.Condition(now).Cause), "<none>"), exporterCell(it.Snapshot.DiagnoseExporter()))
	}
	return row
}

func exporterCell(exporter *sample.ExporterDiagnosis) string {
	if exporter == nil {
		return "<none>"
	}
	return cmp.Or(string(exporter.Cause), "Ready")
}
