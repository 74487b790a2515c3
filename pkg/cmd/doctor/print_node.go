package doctor

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

// The heights of a sparkline, from none to the node's whole capacity.
const plainLevels, blockLevels = "_.:-=+*#", "▁▂▃▄▅▆▇█"

// levelsFor gives blocks only to a terminal whose locale says UTF-8.
func levelsFor(out io.Writer) string {
	file, isFile := out.(*os.File)
	locale := strings.ToLower(cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_CTYPE"), os.Getenv("LANG")))
	if isFile && term.IsTerminal(int(file.Fd())) && strings.Contains(strings.ReplaceAll(locale, "-", ""), "utf8") {
		return blockLevels
	}
	return plainLevels
}

func (p printer) diagnosis(d *holdfast.Diagnosis, conditions []NodeCondition) {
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
	for _, c := range conditions {
		p.linef("  %s:\t%s", c.Type, p.state(holdfast.State(c.Status), holdfast.Reason(c.Reason), c.Since))
	}
	p.linef("  Address:\t%s", cmp.Or(d.Address, "none"))
	if !d.Timestamp.IsZero() {
		p.linef("  Sample:\t%s, on the node's clock", d.Timestamp.UTC().Format(time.RFC3339))
	}
	if !d.NextAttempt.IsZero() {
		p.linef("  Next round:\tin %s", span(p.now, d.NextAttempt))
	}
	p.linef("  Fresh pods:\t%d of %d", d.FreshPods, d.FreshPods+len(d.Pods))
	if d.Exporter != nil {
		p.exporter(d.Exporter)
	}
	p.record(d)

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

func (p printer) exporter(e *holdfast.ExporterDiagnosis) {
	var age string
	if !e.CheckedAt.IsZero() {
		age = ", as of " + span(e.CheckedAt, p.now) + " ago"
	}
	if e.Ready {
		p.linef("  Exporter:\t%s is ready to stand in%s", e.Name, age)
		return
	}
	p.linef("  Exporter:\t%s is not ready (%s)%s. %s", e.Name, e.Cause, age, e.Explanation)
	if e.Detail != "" {
		p.linef("  \tDetail: %s", e.Detail)
	}
	p.linef("  \tFix: %s", e.Fix)
}

func (p printer) endpoint(e holdfast.EndpointDiagnosis) {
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

// record shows what the node was doing before, and its past outages.
func (p printer) record(d *holdfast.Diagnosis) {
	if n := len(d.History); n > 0 {
		first, last := d.History[0], d.History[n-1]
		cpu, memory := last.ShareOf(d.Capacity)
		p.linef("\n  Usage over %s, until %s ago:", span(first.Time, last.Time), span(last.Time, p.now))
		p.linef("  CPU\t%s\t%s", p.sparkline(d, func(a holdfast.Amount) int64 { return a.MilliCores }), cpu)
		p.linef("  Memory\t%s\t%s", p.sparkline(d, func(a holdfast.Amount) int64 { return a.MemoryBytes }), memory)
	}
	if len(d.LargestPods) > 0 {
		p.linef("\n  LARGEST PODS\tCPU\tMEMORY")
	}
	for _, pod := range d.LargestPods {
		cpu, memory := pod.ShareOf(d.Capacity)
		p.linef("  %s/%s\t%s\t%s", pod.Namespace, pod.Name, cpu, memory)
	}
	if len(d.Outages) > 0 {
		p.linef("\n  OUTAGE BEGAN\tLASTED\tCAUSE\tCPU\tMEMORY\tLARGEST POD")
	}
	for _, outage := range slices.Backward(d.Outages) {
		p.outage(outage, d.Capacity)
	}
}

func (p printer) outage(outage holdfast.Outage, capacity holdfast.Amount) {
	lasted, cpu, memory, largest := "ongoing", "-", "-", "-"
	if !outage.End.IsZero() {
		lasted = span(outage.Start, outage.End)
	}
	if outage.Usage != (holdfast.Amount{}) {
		cpu, memory = outage.Usage.ShareOf(capacity)
	}
	if len(outage.LargestPods) > 0 {
		pod := outage.LargestPods[0]
		largest = fmt.Sprintf("%s/%s (%dm, %dMi)", pod.Namespace, pod.Name, pod.MilliCores, pod.MemoryBytes>>20)
	}
	p.linef("  %s\t%s\t%s\t%s\t%s\t%s", outage.Start.UTC().Format(time.RFC3339), lasted, outage.Cause, cpu, memory, largest)
}

// sparkline has one character for each point of the history. Its top is the capacity, or the highest point if that is higher.
func (p printer) sparkline(d *holdfast.Diagnosis, figure func(holdfast.Amount) int64) string {
	top := max(figure(d.Capacity), 1)
	for _, point := range d.History {
		top = max(top, figure(point.Amount))
	}
	var line []rune
	for _, point := range d.History {
		level := int(float64(len(p.levels)) * float64(max(figure(point.Amount), 0)) / float64(top))
		line = append(line, p.levels[min(level, len(p.levels)-1)])
	}
	return string(line)
}
