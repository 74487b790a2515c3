package doctor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

// maxListed keeps a cluster-wide failure to one screen.
const maxListed = 15

// print cleans the report, and writes it as text or as json.
func (r *Report) print(out io.Writer, format string) error {
	clean(reflect.ValueOf(r))
	if format == "json" {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(r)
	}
	_, err := io.WriteString(out, r.text(levelsFor(out)))
	return err
}

// clean makes every string that v leads to safe for a terminal, so that no new field can be forgotten.
func clean(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		isScript := v.Type() == reflect.TypeFor[script]()
		parts := strings.FieldsFunc(v.String(), func(r rune) bool { return !unicode.IsPrint(r) && (r != '\n' || !isScript) })
		v.SetString(strings.Join(parts, " "))
	case reflect.Pointer:
		clean(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			clean(v.Index(i))
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				clean(value)
			}
		}
	}
}

func (r *Report) text(levels string) string {
	var text strings.Builder
	p := printer{columns: tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0), now: r.Time, levels: []rune(levels)}
	for _, check := range r.Checks {
		p.check(check)
	}
	for _, pod := range r.ServerPods {
		p.serverPod(pod)
	}
	if r.Nodes != nil {
		p.counts(r.Nodes)
	}
	if r.Diagnosis != nil {
		p.diagnosis(r.Diagnosis, r.NodeConditions)
	}
	for _, problem := range r.Problems {
		p.problem(problem)
	}
	p.impact(r.Autoscalers, r.Workloads)
	p.autoscalers(r)
	if r.Exporters != nil {
		p.exporters(r.Exporters)
	}
	for _, hint := range r.Hints {
		p.linef("\nHint: %s", hint)
	}
	p.linef("\nVerdict: %s", r.Verdict)
	_ = p.columns.Flush() // A strings.Builder does not fail.

	var trimmed strings.Builder
	for line := range strings.Lines(text.String()) {
		trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return trimmed.String()
}

// printer aligns the tab-separated cells of adjacent lines.
type printer struct {
	columns *tabwriter.Writer
	now     time.Time
	levels  []rune // of a sparkline
}

func (p printer) linef(format string, args ...any) {
	_, _ = fmt.Fprintf(p.columns, format+"\n", args...)
}

func (p printer) check(check Check) {
	marks := map[Verdict]string{Healthy: "ok", Degraded: "FAILED", Unknown: "unknown"}
	p.linef("%s\t%s: %s", marks[check.Verdict], check.Subject, check.Detail)
	if check.Fix != "" {
		p.linef("\tFix: %s", check.Fix)
	}
}

func (p printer) serverPod(pod ServerPod) {
	p.linef("\nPod %s/%s on %s: %s", pod.Namespace, pod.Name, cmp.Or(pod.Node, "no node"), pod.State)
	if pod.Detail != "" {
		p.linef("  Cause:\t%s", pod.Detail)
	}
	p.linef("  Fix:\t%s", pod.Fix)
}

func (p printer) counts(nodes *NodeCounts) {
	var others string
	if nodes.Virtual > 0 {
		others += fmt.Sprintf(", %d virtual with no usage of their own", nodes.Virtual)
	}
	if nodes.Excluded > 0 {
		others += fmt.Sprintf(", %d left out by --node-selector", nodes.Excluded)
	}
	p.linef("\nNodes: %d fresh, %d stale, %d missing%s", nodes.Fresh, nodes.Stale, nodes.Missing, others)
}

func (p printer) problem(problem Problem) {
	p.linef("\n%s: %s", problem.Cause, count(len(problem.Nodes), "node"))
	p.linef("  Cause: %s", problem.Explanation)
	p.linef("  Fix:   %s", problem.Fix)
	listFirst(p, problem.Nodes, func(node AffectedNode) { p.linef("    %s\t%s\t%s", node.Name, p.affected(node), node.Detail) })
	explained := map[string]bool{} // by rule
	for _, node := range problem.Nodes {
		if held := node.ConditionHeldBack; held != nil && !explained[held.Rule] {
			explained[held.Rule] = true
			p.linef("  %s is held back (%s): %s", holdfast.ConditionType, held.Rule, held.Explanation)
		}
	}
}

func listFirst[T any](p printer, entries []T, show func(T)) {
	for _, entry := range entries[:min(len(entries), maxListed)] {
		show(entry)
	}
	if len(entries) > maxListed {
		p.linef("    and %d more, which -o json lists", len(entries)-maxListed)
	}
}

func (p printer) impact(autoscalers []AffectedAutoscaler, workloads []AffectedWorkload) {
	if len(autoscalers) > 0 {
		p.linef("\nAffected autoscalers:")
	}
	listFirst(p, autoscalers, func(a AffectedAutoscaler) {
		p.linef("    HPA %s/%s, of %s/%s: %s", a.Target.Namespace, a.Name, a.Target.Kind, a.Target.Name, harmedShare(a.Target))
		p.linef("      %s", a.Effect)
	})
	if len(workloads) > 0 {
		p.linef("\nAffected workloads:")
	}
	listFirst(p, workloads, func(w AffectedWorkload) {
		p.linef("    %s %s/%s\t%d of %s affected", w.Kind, w.Namespace, w.Name, w.LostPods+w.StalePods, count(w.Pods, "pod"))
	})
}

// autoscalers shows what the report has of HPAs, apart from what the nodes' problems do to them.
func (p printer) autoscalers(r *Report) {
	if len(r.StuckAutoscalers) > 0 {
		p.linef("\nStuck autoscalers:")
	}
	listFirst(p, r.StuckAutoscalers, func(stuck Check) { p.linef("    %s: %s\n      Fix: %s", stuck.Subject, stuck.Detail, stuck.Fix) })
	if len(r.ExposedAutoscalers) > 0 {
		p.linef("\nAutoscalers that a wedge would stall, and the command that shows the remedy:")
	}
	listFirst(p, r.ExposedAutoscalers, func(name string) {
		namespace, name, _ := strings.Cut(name, "/")
		p.linef("    %s", doctorCommand(namespace, name))
	})
	if r.Patch != "" {
		p.linef("\nTo keep this HPA scaling through a wedge, give it holdfast's metrics too:\n\n%s", r.Patch)
	}
}

func harmedShare(w AffectedWorkload) string {
	var parts []string
	if w.LostPods > 0 {
		parts = append(parts, fmt.Sprintf("%d of %s lost", w.LostPods, count(w.Pods, "pod")))
	}
	if w.StalePods > 0 {
		parts = append(parts, fmt.Sprintf("%d of %s stale", w.StalePods, count(w.Pods, "pod")))
	}
	return strings.Join(parts, ", ")
}

func (p printer) exporters(exporters *Exporters) {
	all := exporters.Ready
	for _, problem := range exporters.Unready {
		all += len(problem.Nodes)
	}
	p.linef("\nExporters: ready to stand in on %d of %s", exporters.Ready, count(all, "node"))
	for _, problem := range exporters.Unready {
		problem.Cause = "Exporter not ready, " + problem.Cause
		p.problem(problem)
	}
}

// affected sums up what a problem costs one node.
func (p printer) affected(node AffectedNode) string {
	text := p.state(node.State, node.Reason, node.StaleSince)
	if !node.DegradedSince.IsZero() {
		text += ", on " + cmp.Or(node.Source, "a fallback") + " for " + span(node.DegradedSince, p.now)
	}
	if node.StalePods > 0 {
		text += ", " + count(node.StalePods, "stale pod")
	}
	if node.WithheldPods > 0 {
		text += fmt.Sprintf(" (%d withheld from autoscalers)", node.WithheldPods)
	}
	if node.MissingPods > 0 {
		text += ", " + count(node.MissingPods, "pod") + " with no value"
	}
	if node.ConditionHeldBack != nil {
		text += ", condition held back (" + node.ConditionHeldBack.Rule + ")"
	}
	if !node.CheckedAt.IsZero() {
		text += ", exporter checked " + span(node.CheckedAt, p.now) + " ago"
	}
	return text
}

func (p printer) state(state holdfast.State, reason holdfast.Reason, since time.Time) string {
	text := string(state)
	if reason != "" {
		text += " (" + string(reason) + ")"
	}
	if !since.IsZero() {
		text += " for " + span(since, p.now)
	}
	return text
}

// span is never negative, though one of its ends is on holdfast's clock and the other on ours.
func span(from, to time.Time) string {
	return duration.HumanDuration(max(0, to.Sub(from)))
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
