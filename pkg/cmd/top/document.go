package top

import (
	"encoding/json"
	"io"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

// document is the output of -o json and -o yaml. Scripts depend on it, so fields may only be added. docs/top.md describes it.
type document struct {
	Items    []item   `json:"items"`
	Sum      *item    `json:"sum,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// item is one row of the table.
type item struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	Container string `json:"container,omitempty"`
	Node      string `json:"node,omitempty"`
	Pods      *tally `json:"pods,omitempty"`

	// CPU is in cores, and the others are in bytes.
	CPU    amounts     `json:"cpu"`
	Memory amounts     `json:"memory"`
	Swap   usedAmounts `json:"swap,omitzero"`

	State         holdfast.State    `json:"state"`
	Status        string            `json:"status"`
	NodeInTrouble bool              `json:"nodeInTrouble,omitempty"`
	Problem       string            `json:"problem,omitempty"`
	Source        string            `json:"source,omitempty"`
	AgeSeconds    *float64          `json:"ageSeconds"`
	Timestamp     time.Time         `json:"timestamp,omitzero"`
	Annotations   map[string]string `json:"annotations,omitempty"`
}

// usedAmounts is what every resource has. Here and in amounts, null means unknown.
type usedAmounts struct {
	Usage *float64 `json:"usage"`
	// Only a node has these two.
	Available          *float64 `json:"available,omitempty"`
	PercentOfAvailable *float64 `json:"percentOfAvailable,omitempty"`
}

// amounts has a request or a limit of 0 where none is set.
type amounts struct {
	usedAmounts
	Request          *float64 `json:"request"`
	RequestIsPartial bool     `json:"requestIsPartial,omitempty"`
	PercentOfRequest *float64 `json:"percentOfRequest"`
	Limit            *float64 `json:"limit"`
	LimitIsPartial   bool     `json:"limitIsPartial,omitempty"`
	PercentOfLimit   *float64 `json:"percentOfLimit"`
}

func printDocument(printer printers.ResourcePrinter, found *report, out io.Writer) error {
	d := document{Items: make([]item, len(found.rows)), Warnings: found.warnings}
	for i, r := range found.rows {
		d.Items[i] = itemOf(r)
	}
	if found.sum != nil {
		d.Sum = new(itemOf(found.sum))
	}
	raw, err := json.Marshal(d)
	if err != nil {
		return err
	}
	return printer.PrintObj(&runtime.Unknown{Raw: raw}, out)
}

func itemOf(r *row) item {
	return item{
		Namespace: r.Namespace, Name: r.Name, Container: holdfast.Printable(r.container), Node: r.node, Pods: r.pods,
		CPU: amountsOf(r, cpu), Memory: amountsOf(r, memory), Swap: amountsOf(r, swap).usedAmounts,
		State: r.state, Status: r.longStatus(), NodeInTrouble: r.nodeInTrouble(), Problem: r.problem, Source: r.source,
		AgeSeconds: r.ageInSeconds().per(1), Timestamp: r.timestamp, Annotations: r.annotations,
	}
}

func amountsOf(r *row, id resourceID) amounts {
	m, unit := &r.measures[id], 1.0
	if id == cpu {
		unit = nanoPerCore
	}
	percent := func(s share) *float64 { // to two decimals, rounded down as in the table
		p := s.percent(id)
		p.value = math.Floor(100 * p.value)
		return p.per(100)
	}
	return amounts{
		usedAmounts: usedAmounts{Usage: m.usage.per(unit), Available: m.available.per(unit), PercentOfAvailable: percent(shareOf(m.usage, m.available))},
		Request:     m.request.per(unit), RequestIsPartial: m.request.known && m.request.partial, PercentOfRequest: percent(m.ofRequest),
		Limit: m.limit.per(unit), LimitIsPartial: m.limit.value > 0 && m.limit.partial, PercentOfLimit: percent(m.ofLimit),
	}
}

// per returns the figure in a larger unit, or nil if it is unknown.
func (f figure) per(unit float64) *float64 {
	if !f.known {
		return nil
	}
	return new(f.value / unit)
}
