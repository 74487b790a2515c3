package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

// targetNodes is the size from which the rows' targets apply. Below it fixed costs weigh too much, and
// holdfast need only be ahead. From largeNodes on, memory and the start have targets of their own.
const targetNodes, largeNodes = 1000, 5000

// row is one line of the report.
type row struct {
	name  string
	value func(*figures) float64
	unit  func(float64) string
	// target is the most that holdfast's figure may be of the other, or 0 for none.
	target float64
}

func rows(nodes int) []row {
	memoryTarget, scrapeTarget, startTarget, readyTarget := 0.33, 0.35, 0.25, 1.0
	if nodes >= largeNodes {
		memoryTarget, scrapeTarget, startTarget, readyTarget = 0.3, 0.4, 0.5, 0.5
	}
	return []row{
		{"steady resident memory", func(f *figures) float64 { return f.steadyMemory }, mebibytes, memoryTarget},
		{"  of that, the program's file", func(f *figures) float64 { return f.mappedFiles }, mebibytes, 0},
		{"peak memory", func(f *figures) float64 { return f.peakMemory }, mebibytes, 0.4},
		{"CPU for scraping", func(f *figures) float64 { return f.idleCores }, millicores, scrapeTarget},
		{"CPU for one HPA query", func(f *figures) float64 { return f.hpaQuery.cpu }, milliseconds, 0.5},
		{"  for an empty list", func(f *figures) float64 { return f.emptyList.cpu }, milliseconds, 0},
		{"  for an HPA query and its access review", func(f *figures) float64 { return f.reviewedQuery.cpu }, milliseconds, 0},
		{"  for a query by node", func(f *figures) float64 { return f.nodeQuery.cpu }, milliseconds, 0},
		{"  for a page of 500", func(f *figures) float64 { return f.page.cpu }, milliseconds, 0},
		{"list of all pods, protobuf", func(f *figures) float64 { return f.protobufList.wall }, milliseconds, 0.25},
		{"  server CPU", func(f *figures) float64 { return f.protobufList.cpu }, milliseconds, 0},
		{"  on the wire", func(f *figures) float64 { return f.protobufList.wireBytes }, kibibytes, 0},
		{"list of all pods, JSON", func(f *figures) float64 { return f.jsonList.wall }, milliseconds, 0.2},
		{"  server CPU", func(f *figures) float64 { return f.jsonList.cpu }, milliseconds, 0},
		{"  on the wire", func(f *figures) float64 { return f.jsonList.wireBytes }, kibibytes, 0},
		{"list of all pods, Table", func(f *figures) float64 { return f.tableList.wall }, milliseconds, 0.25},
		{"  server CPU", func(f *figures) float64 { return f.tableList.cpu }, milliseconds, 0},
		{"from start to values for all nodes", func(f *figures) float64 { return f.startUp }, seconds, startTarget},
		{"  to ready", func(f *figures) float64 { return f.ready }, seconds, readyTarget},
		{"  server CPU until both", func(f *figures) float64 { return f.startCPU }, seconds, 0},
	}
}

// printReport sets holdfast beside each peer and the floors. A figure of 0 was not measured.
func printReport(w io.Writer, load workload, results map[serverName]*figures) error {
	ours := cmp.Or(results[candidate], &figures{})
	table := [][]string{{fmt.Sprintf("%d nodes × %d pods", load.nodes, load.podsPerNode), string(candidate)}}
	all := rows(load.nodes)
	for _, r := range all {
		table = append(table, r.cells(false, r.value(ours), 0)[:2])
	}
	for _, name := range []serverName{metricsServer, release, fetchOnly, noNodes} {
		theirs, columns := results[name], []string{string(name), "ratio", "target"}
		if theirs == nil {
			continue
		}
		if name != metricsServer {
			columns = columns[:2]
		}
		table[0] = append(table[0], columns...)
		for i, r := range all {
			cells := r.cells(load.nodes < targetNodes, r.value(ours), r.value(theirs))
			table[i+1] = append(table[i+1], cells[2:2+len(columns)]...)
		}
	}
	unmeasured := func(cells []string) bool { return strings.Trim(strings.Join(cells[1:], ""), "-") == "" }
	if err := printTable(w, slices.DeleteFunc(table, unmeasured)); err != nil || results[withCustomMetrics] == nil {
		return err
	}
	return printCustomReport(w, ours, results[withCustomMetrics])
}

// cells judges by the row's target, or, if holdfast need only be ahead, by any ratio under 1.
func (r row) cells(needOnlyLead bool, ours, theirs float64) []string {
	cells := []string{r.name, "-", "-", "", ""}
	for i, value := range []float64{ours, theirs} {
		if value != 0 {
			cells[1+i] = r.unit(value)
		}
	}
	// Noise in the idle CPU can leave a figure negative, which proves nothing.
	if ours <= 0 || theirs <= 0 {
		return cells
	}
	ratio := ours / theirs
	cells[3] = fmt.Sprintf("%.3f", ratio)
	if r.target == 0 {
		return cells
	}
	cells[4] = judged(fmt.Sprintf("≤ %.2f", r.target), ratio <= r.target)
	if needOnlyLead {
		cells[4] = judged("< 1.00", ratio < 1)
	}
	return cells
}

func judged(target string, met bool) string {
	if met {
		return target + "  met"
	}
	return target + "  short"
}

func printTable(w io.Writer, table [][]string) error {
	aligned := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintln(aligned)
	for _, cells := range table {
		fmt.Fprintln(aligned, strings.Join(cells, "\t"))
	}
	return aligned.Flush()
}

func mebibytes(bytes float64) string  { return fmt.Sprintf("%.0f MiB", bytes/(1<<20)) }
func kibibytes(bytes float64) string  { return fmt.Sprintf("%.0f KiB", bytes/(1<<10)) }
func millicores(cores float64) string { return fmt.Sprintf("%.1f millicores", cores*1000) }
func seconds(s float64) string        { return fmt.Sprintf("%.1f s", s) }

func milliseconds(s float64) string {
	if s < 0.01 {
		return fmt.Sprintf("%.2f ms", s*1000)
	}
	return fmt.Sprintf("%.0f ms", s*1000)
}
