package doctor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"regexp"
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
	_, err := io.WriteString(out, r.text())
	return err
}

// printable makes text safe for a terminal. Only a script keeps its lines.
func printable(text string, isScript bool) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) && (r != '\n' || !isScript) }), " ")
}

// clean makes every string that v leads to printable, so that no new field can be forgotten.
func clean(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(printable(v.String(), v.Type() == reflect.TypeFor[script]()))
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

func (r *Report) text() string {
	var text strings.Builder
	p := printer{columns: tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0), now: r.Time}
	marks := map[Verdict]string{Healthy: "ok", Degraded: "FAILED", Unknown: "unknown"}
	for _, check := range r.Checks {
		p.linef("%s\t%s: %s", marks[check.Verdict], check.Subject, check.Detail)
		p.lineIf(check.Fix != "", "\tFix: %s", check.Fix)
	}
	for _, pod := range r.ServerPods {
		p.linef("\nPod %s/%s on %s: %s", pod.Namespace, pod.Name, cmp.Or(pod.Node, "no node"), pod.State)
		p.lineIf(pod.Detail != "", "  Cause:\t%s", pod.Detail)
		p.linef("  Fix:\t%s", pod.Fix)
	}
	if n := r.Nodes; n != nil {
		p.linef("\nNodes: %d fresh, %d stale, %d missing%s%s", n.Fresh, n.Stale, n.Missing,
			only(n.Virtual > 0, fmt.Sprintf(", %d virtual with no usage of their own", n.Virtual)),
			only(n.Excluded > 0, fmt.Sprintf(", %d left out by --node-selector", n.Excluded)))
	}
	if r.Diagnosis != nil {
		p.diagnosis(r.Diagnosis, r.NodeConditions)
	}
	for _, problem := range r.Problems {
		p.problem(only(problem.NotReady, "NotReady, and "), problem)
	}
	p.workloads(r)
	if r.Exporters != nil {
		p.exporters(r.Exporters)
	}
	for _, hint := range r.Hints {
		p.linef("\nHint: %s", hint)
	}
	p.linef("\nVerdict: %s", r.Verdict)
	_ = p.columns.Flush() // A strings.Builder does not fail.

	return regexp.MustCompile(`(?m) +$`).ReplaceAllString(text.String(), "")
}

// printer aligns the tab-separated cells of adjacent lines.
type printer struct {
	columns *tabwriter.Writer
	now     time.Time
}

func (p printer) linef(format string, args ...any) { p.lineIf(true, format, args...) }

func (p printer) lineIf(isShown bool, format string, args ...any) {
	_, _ = io.WriteString(p.columns, only(isShown, fmt.Sprintf(format, args...)+"\n"))
}

// only returns a clause if it applies, and otherwise nothing.
func only(applies bool, clause string) string {
	if !applies {
		return ""
	}
	return clause
}

func (p printer) problem(prefix string, problem Problem) {
	heading := fmt.Sprintf("%s%s: %s\n  Cause: %s\n  Fix:   %s", prefix, problem.Cause, count(len(problem.Nodes), "node"), problem.Explanation, problem.Fix)
	section(p, heading, problem.Nodes, maxListed, func(node AffectedNode) { p.linef("    %s\t%s\t%s", node.Name, p.affected(node), node.Detail) })
	explained := map[string]bool{} // by rule
	for _, node := range problem.Nodes {
		if held := node.ConditionHeldBack; held != nil && !explained[held.Rule] {
			explained[held.Rule] = true
			p.linef("  %s is held back (%s): %s", holdfast.ConditionType, held.Rule, held.Explanation)
		}
	}
}

// section prints a heading and so many entries at most, or nothing if there are none.
func section[T any](p printer, heading string, entries []T, most int, show func(T)) {
	p.lineIf(len(entries) > 0, "\n%s", heading)
	for _, entry := range entries[:min(len(entries), most)] {
		show(entry)
	}
	p.lineIf(len(entries) > most, "    and %d more, which -o json lists", len(entries)-most)
}

func (p printer) workloads(r *Report) {
	share := func(w AffectedWorkload) string {
		return fmt.Sprintf("%d of %s affected", w.affected(), count(w.Pods, "pod"))
	}
	section(p, "Affected autoscalers:", r.Autoscalers, maxListed, func(a AffectedAutoscaler) {
		p.linef("    HPA %s/%s, of %s/%s: %s\n      %s", a.Target.Namespace, a.Name, a.Target.Kind, a.Target.Name, share(a.Target), a.Effect)
	})
	section(p, "Affected workloads:", r.Workloads, maxListed, func(w AffectedWorkload) { p.linef("    %s %s/%s\t%s", w.Kind, w.Namespace, w.Name, share(w)) })
	section(p, "Stuck autoscalers:", r.StuckAutoscalers, maxListed, func(c Check) { p.linef("    %s: %s\n      Fix: %s", c.Subject, c.Detail, c.Fix) })
	section(p, "Autoscalers that a wedge would stall:", r.ExposedAutoscalers, maxListed, func(name string) { p.linef("    %s", name) })
	p.lineIf(r.Patch != "", "\nThis gives the HPA the metrics that it should have. If it comes from a file, change that too:\n\n%s", r.Patch)
	p.lineIf(r.YAML != "", "\nThe HPA should have these metrics:\n\n%s", strings.TrimSpace(string(r.YAML)))
}

func (p printer) exporters(exporters *Exporters) {
	all := exporters.Ready
	for _, problem := range exporters.Unready {
		all += len(problem.Nodes)
	}
	p.linef("\nExporters: ready to stand in on %d of %s", exporters.Ready, count(all, "node"))
	for _, problem := range exporters.Unready {
		p.problem("Exporter not ready, ", problem)
	}
}

// affected sums up what a problem costs one node.
func (p printer) affected(node AffectedNode) string {
	return p.state(node.State, node.Reason, node.StaleSince) +
		only(!node.DegradedSince.IsZero(), ", on "+cmp.Or(node.Source, "a fallback")+" for "+span(node.DegradedSince, p.now)) +
		only(node.StalePods > 0, ", "+count(node.StalePods, "stale pod")) +
		only(node.WithheldPods > 0, fmt.Sprintf(" (%d withheld from autoscalers)", node.WithheldPods)) +
		only(node.MissingPods > 0, ", "+count(node.MissingPods, "pod")+" with no value") +
		only(node.ConditionHeldBack != nil, ", condition held back ("+cmp.Or(node.ConditionHeldBack, &holdfast.HeldBack{}).Rule+")") +
		only(!node.CheckedAt.IsZero(), ", exporter checked "+span(node.CheckedAt, p.now)+" ago")
}

func (p printer) state(state holdfast.State, reason holdfast.Reason, since time.Time) string {
	return string(state) + only(reason != "", " ("+string(reason)+")") + only(!since.IsZero(), " for "+span(since, p.now))
}

// span is never negative, though one of its ends is on holdfast's clock and the other on ours.
func span(from, to time.Time) string {
	return duration.HumanDuration(max(0, to.Sub(from)))
}

func count(n int, noun string) string { return fmt.Sprint(n, " ", noun, only(n != 1, "s")) }

func utc(t time.Time) string { return t.UTC().Format(time.RFC3339) }
