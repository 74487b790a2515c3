package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

func (p printer) diagnosis(d *holdfast.Diagnosis, conditions []NodeCondition) {
	p.linef("\nNode %s (%s): %s", d.Node, d.OS, p.state(d.State, d.Reason, d.StaleSince))
	p.lineIf(d.Deleted, "  The node has been deleted. This is its last diagnosis.")
	p.lineIf(d.Virtual, "  It is a virtual node that reports no usage of its own, which is not a fault.")
	p.lineIf(!d.DegradedSince.IsZero(), "  It has been fresh only thanks to %s since %s, for %s.", cmp.Or(d.Source, "a fallback"), utc(d.DegradedSince), span(d.DegradedSince, p.now))
	p.lineIf(d.CPUUnreliable, "  Its CPU figure is unreliable.")
	for _, c := range conditions {
		p.linef("  %s:\t%s", c.Type, p.state(holdfast.State(c.Status), holdfast.Reason(c.Reason), c.Since))
	}
	p.linef("  Address:\t%s", cmp.Or(d.Address, "none"))
	p.lineIf(!d.Timestamp.IsZero(), "  Sample:\t%s, on the node's clock", utc(d.Timestamp))
	p.lineIf(!d.NextAttempt.IsZero(), "  Next round:\tin %s", span(p.now, d.NextAttempt))
	p.linef("  Fresh pods:\t%d of %d", d.FreshPods, d.FreshPods+len(d.Pods))
	if e := d.Exporter; e != nil {
		age := only(!e.CheckedAt.IsZero(), ", as of "+span(e.CheckedAt, p.now)+" ago")
		p.lineIf(e.Ready, "  Exporter:\t%s is ready to stand in%s", e.Name, age)
		p.lineIf(!e.Ready, "  Exporter:\t%s is not ready (%s)%s. %s", e.Name, e.Cause, age, e.Explanation)
		p.lineIf(e.Detail != "", "  \tDetail: %s", e.Detail)
		p.lineIf(e.Fix != "", "  \tFix: %s", e.Fix)
	}
	p.record(d)

	section(p, "  ENDPOINT\tLAST ASKED\tTOOK\tRESULT", d.Endpoints, len(d.Endpoints), p.endpoint)
	section(p, "  POD\tSTATE\tCONTAINERS WITH NO VALUE", d.Pods, len(d.Pods), func(pod holdfast.PodDiagnosis) {
		p.linef("  %s/%s\t%s\t%s", pod.Namespace, pod.Name, p.state(pod.State, pod.Reason, pod.StaleSince), pod.Detail)
	})
}

func (p printer) endpoint(e holdfast.EndpointDiagnosis) {
	asked, took, last := "-", "-", ""
	if !e.LastAttempt.IsZero() {
		asked = span(e.LastAttempt, p.now) + " ago"
		took = time.Duration(e.LatencySeconds * float64(time.Second)).Round(time.Millisecond).String()
		last = cmp.Or(only(e.Cause != "", string(e.Cause)+": "+e.Error), "ok")
	}
	now := cmp.Or(only(!e.WaitingSince.IsZero(), "waiting for "+span(e.WaitingSince, p.now)), only(!e.RestingUntil.IsZero(), "resting for "+span(p.now, e.RestingUntil)))
	p.linef("  %s\t%s\t%s\t%s", e.Path, asked, took, cmp.Or(now+only(now != "" && last != "", "; last: ")+last, "not asked"))
}

// record shows what the node was doing before, and its past outages.
func (p printer) record(d *holdfast.Diagnosis) {
	if n := len(d.History); n > 0 {
		first, last := d.History[0], d.History[n-1]
		cpu, memory := last.ShareOf(d.Capacity)
		p.linef("\n  Usage over %s, until %s ago:", span(first.Time, last.Time), span(last.Time, p.now))
		p.linef("  CPU\t%s\t%s", sparkline(d, func(a holdfast.Amount) int64 { return a.MilliCores }), cpu)
		p.linef("  Memory\t%s\t%s", sparkline(d, func(a holdfast.Amount) int64 { return a.MemoryBytes }), memory)
	}
	section(p, "  LARGEST PODS\tCPU\tMEMORY", d.LargestPods, maxListed, func(pod holdfast.PodAmount) {
		cpu, memory := pod.ShareOf(d.Capacity)
		p.linef("  %s/%s\t%s\t%s", pod.Namespace, pod.Name, cpu, memory)
	})
	newestFirst := slices.Clone(d.Outages)
	slices.Reverse(newestFirst)
	section(p, "  OUTAGE BEGAN\tLASTED\tCAUSE\tCPU\tMEMORY\tLARGEST POD", newestFirst, maxListed, func(o holdfast.Outage) { p.outage(o, d.Capacity) })
}

func (p printer) outage(outage holdfast.Outage, capacity holdfast.Amount) {
	lasted, cpu, memory, largest := cmp.Or(only(outage.End.IsZero(), "ongoing"), span(outage.Start, outage.End)), "-", "-", "-"
	if outage.Usage != (holdfast.Amount{}) {
		cpu, memory = outage.Usage.ShareOf(capacity)
	}
	if len(outage.LargestPods) > 0 {
		pod := outage.LargestPods[0]
		largest = fmt.Sprintf("%s/%s (%dm, %dMi)", pod.Namespace, pod.Name, pod.MilliCores, pod.MemoryBytes>>20)
	}
	p.linef("  %s\t%s\t%s\t%s\t%s\t%s", utc(outage.Start), lasted, outage.Cause, cpu, memory, largest)
}

// sparkline has one character for each point of the history. Its top is the capacity, or the highest point if that is higher.
func sparkline(d *holdfast.Diagnosis, figure func(holdfast.Amount) int64) string {
	top := max(figure(d.Capacity), 1)
	for _, point := range d.History {
		top = max(top, figure(point.Amount))
	}
	levels := []rune("▁▂▃▄▅▆▇█")
	var line []rune
	for _, point := range d.History {
		level := int(float64(len(levels)) * float64(max(figure(point.Amount), 0)) / float64(top))
		line = append(line, levels[min(level, len(levels)-1)])
	}
	return string(line)
}
