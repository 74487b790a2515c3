package doctor

import (
	"cmp"
	"context"
	"slices"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

// exporterReady is the cell of the Exporter column that is not a cause.
const exporterReady = "Ready"

const windowsExporterHint = "With windows_exporter, holdfast would have kept the stale Windows nodes and their pods live while their kubelets give nothing. " +
	"Set --windows-exporter-port: docs/exporters.md says how."

// Exporters says on how many nodes an exporter could stand in for the kubelet. It has no say in the verdict.
type Exporters struct {
	Ready int `json:"ready"`
	// Unready has one entry for each reason why it could not, the widest first.
	Unready []Problem `json:"unready,omitempty"`
}

// checkExporters asks for the diagnosis of as many nodes as the text shows of each operating system and cause.
// The others of that kind get the same words.
func (e *examination) checkExporters(ctx context.Context, nodes []*nodeReport) {
	type kind struct{ os, cause string }
	asked := map[kind]int{}
	var examples []*nodeReport
	for _, n := range nodes {
		if k := (kind{n.os, n.exporter}); n.exporter != "" && n.exporter != exporterReady && asked[k] < maxListed {
			asked[k]++
			examples = append(examples, n)
		}
	}
	e.diagnoseAll(ctx, examples, func(n *nodeReport) bool { return n.diagnosis == nil && n.err == nil })

	found, words := &Exporters{}, map[kind]holdfast.Finding{}
	for _, n := range nodes {
		k, node := kind{n.os, n.exporter}, AffectedNode{Name: n.Name, State: n.State}
		switch own := n.exporterDiagnosis(); {
		case own != nil && own.Ready, own == nil && n.exporter == exporterReady:
			found.Ready++
		case own != nil:
			node.CheckedAt = own.CheckedAt
			found.Unready = withNode(found.Unready, own.Finding, node)
			if string(own.Cause) == n.exporter {
				words[k] = holdfast.Finding{Cause: own.Cause, Explanation: own.Explanation, Fix: own.Fix}
			}
		case n.exporter != "":
			vague := holdfast.Finding{Cause: printable(holdfast.Cause(n.exporter)), Explanation: "The exporter is not ready.", Fix: "Run: holdfast doctor " + n.Name}
			words[k] = cmp.Or(words[k], vague)
			found.Unready = withNode(found.Unready, words[k], node)
		default:
			e.hintAtExporter(n.diagnosis)
		}
	}
	if found.Ready > 0 || len(found.Unready) > 0 {
		slices.SortStableFunc(found.Unready, widestFirst)
		e.report.Exporters = found
	}
}

func (n *nodeReport) exporterDiagnosis() *holdfast.ExporterDiagnosis {
	if n.diagnosis == nil {
		return nil
	}
	return n.diagnosis.Exporter
}

// hintAtExporter is for the diagnosis, which may be nil, of a node that has no exporter.
func (e *examination) hintAtExporter(d *holdfast.Diagnosis) {
	if d != nil && d.Exporter == nil && d.OS == "windows" && d.State == holdfast.StateStale && !slices.Contains(e.report.Hints, windowsExporterHint) {
		e.hint(windowsExporterHint)
	}
}
