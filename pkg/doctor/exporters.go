package doctor

import (
	"cmp"
	"context"
	"slices"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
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

// checkExporters needs only one diagnosis for each operating system and cause, since those have the same words.
func (e *examination) checkExporters(ctx context.Context, patients []*patient) {
	type trouble struct{ os, cause string }
	found, examples := &Exporters{}, map[trouble]sample.Finding{}
	for _, p := range patients {
		var finding sample.Finding
		switch own := p.exporterDiagnosis(); {
		case own != nil && own.Ready, own == nil && p.exporter == exporterReady:
			found.Ready++
			continue
		case own != nil:
			finding = own.Finding
		case p.exporter == "":
			e.hintAtExporter(p.diagnosis)
			continue
		default:
			key := trouble{p.os, p.exporter}
			if _, known := examples[key]; !known {
				examples[key] = e.exampleOf(ctx, p)
			}
			finding = examples[key]
		}
		found.Unready = withNode(found.Unready, finding, AffectedNode{Name: p.Name, State: p.State, Detail: finding.Detail})
	}
	if found.Ready > 0 || len(found.Unready) > 0 {
		slices.SortStableFunc(found.Unready, widestFirst)
		e.report.Exporters = found
	}
}

func (p *patient) exporterDiagnosis() *sample.ExporterDiagnosis {
	if p.diagnosis == nil {
		return nil
	}
	return p.diagnosis.Exporter
}

// exampleOf returns why a node's exporter is not ready, without the detail that is this node's own.
func (e *examination) exampleOf(ctx context.Context, p *patient) sample.Finding {
	example := patient{AffectedNode: AffectedNode{Name: p.Name}}
	e.diagnose(ctx, &example)
	finding := cmp.Or(example.exporterDiagnosis(), &sample.ExporterDiagnosis{}).Finding
	return sample.Finding{
		Cause:       printable(sample.Cause(p.exporter)),
		Explanation: cmp.Or(finding.Explanation, "The exporter is not ready."),
		Fix:         cmp.Or(finding.Fix, "Run: holdfast doctor "+p.Name),
	}
}

// hintAtExporter is for the diagnosis, which may be nil, of a node that has no exporter.
func (e *examination) hintAtExporter(d *sample.Diagnosis) {
	if d != nil && d.Exporter == nil && d.OS == "windows" && d.State == sample.StateStale && !slices.Contains(e.report.Hints, windowsExporterHint) {
		e.report.Hints = append(e.report.Hints, windowsExporterHint)
	}
}
