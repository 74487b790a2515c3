package doctor

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// maxListedNodes keeps a cluster-wide failure to one screen.
const maxListedNodes = 15

// Text renders the report for a terminal.
func (r *Report) Text() string {
	var text strings.Builder
	p := printer{columns: tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0), now: r.Time}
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
		p.diagnosis(r.Diagnosis)
	}
	for _, problem := range r.Problems {
		p.problem(problem)
	}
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
	for i, node := range problem.Nodes {
		if i == maxListedNodes {
			p.linef("    and %d more, which -o json lists", len(problem.Nodes)-i)
			break
		}
		p.linef("    %s\t%s\t%s", node.Name, p.affected(node), node.Detail)
	}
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
	return text
}

func (p printer) diagnosis(d *sample.Diagnosis) {
	p.linef("\nNode %s (%s): %s", d.Node, d.OS, p.state(d.State, d.Reason, d.StaleSince))
	if d.Deleted {
		p.linef("  The node has been deleted. This is its last diagnosis.")
	}
	if d.Virtual {
		p.linef("  It is a virtual node that reports no usage of its own, which is not a fault.")
	}
	if !d.DegradedSince.IsZero() {
		p.linef("  It has been fresh only thanks to %s since %s, for %s.", cmp.Or(d.Source, "a fallback"), d.DegradedSince.UTC().Format(time.RFC3339), span(d.DegradedSince, p.now))
	}
	if d.CPUUnreliable {
		p.linef("  Its CPU figure is unreliable.")
	}
	p.linef("  Address:\t%s", cmp.Or(d.Address, "none"))
	if !d.Timestamp.IsZero() {
		p.linef("  Sample:\t%s, on the node's clock", d.Timestamp.UTC().Format(time.RFC3339))
	}
	if !d.NextAttempt.IsZero() {
		p.linef("  Next round:\tin %s", span(p.now, d.NextAttempt))
	}
	p.linef("  Fresh pods:\t%d of %d", d.FreshPods, d.FreshPods+len(d.Pods))
	if e := d.Exporter; e != nil && e.Ready {
		p.linef("  Exporter:\t%s is ready to stand in", e.Name)
	} else if e != nil {
		p.linef("  Exporter:\t%s is not ready (%s). %s\n  \tFix: %s", e.Name, e.Cause, e.Explanation, e.Fix)
	}

	p.linef("\n  ENDPOINT\tLAST ASKED\tTOOK\tRESULT")
	for _, endpoint := range d.Endpoints {
		p.endpoint(endpoint)
	}
	if len(d.Pods) > 0 {
		p.linef("\n  POD\tSTATE\tCONTAINERS WITH NO VALUE")
	}
	for _, pod := range d.Pods {
		containers := cmp.Or(pod.Detail, strings.Join(pod.MissingContainers, ", ")) // an older server gives no detail
		p.linef("  %s/%s\t%s\t%s", pod.Namespace, pod.Name, p.state(pod.State, pod.Reason, pod.StaleSince), containers)
	}
}

func (p printer) endpoint(e sample.EndpointDiagnosis) {
	asked, took := "-", "-"
	var results []string
	if !e.WaitingSince.IsZero() {
		results = append(results, "waiting for "+span(e.WaitingSince, p.now))
	}
	if !e.RestingUntil.IsZero() {
		results = append(results, "resting for "+span(p.now, e.RestingUntil))
	}
	if !e.LastAttempt.IsZero() {
		asked = span(e.LastAttempt, p.now) + " ago"
		took = time.Duration(e.LatencySeconds * float64(time.Second)).Round(time.Millisecond).String()
		last := "ok"
		if e.Cause != "" {
			last = fmt.Sprintf("%s: %s", e.Cause, e.Error)
		}
		results = append(results, last)
	}
	p.linef("  %s\t%s\t%s\t%s", e.Path, asked, took, cmp.Or(strings.Join(results, "; last: "), "not asked"))
}

func (p printer) state(state sample.State, reason sample.Reason, since time.Time) string {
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
