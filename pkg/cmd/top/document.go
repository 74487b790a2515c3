package top

import (
	"bufio"
	"encoding/json"
	"io"
	"math"

	"sigs.k8s.io/yaml"
)

// document is the output of -o json and -o yaml. Scripts depend on it, so fields may only be added. docs/top.md describes it.
type document struct {
	Items    []item   `json:"items,omitzero"`
	Sum      *item    `json:"sum,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// item is one row of the table. CPU is in cores, and the others are in bytes.
type item struct {
	*names
	CPU    amounts     `json:"cpu"`
	Memory amounts     `json:"memory"`
	Swap   usedAmounts `json:"swap,omitzero"`
	*marks
}

// usedAmounts is what every resource has.
type usedAmounts struct {
	Usage figure `json:"usage"`
	// Only a node has these two.
	Available          figure `json:"available,omitzero"`
	PercentOfAvailable figure `json:"percentOfAvailable,omitzero"`
}

// amounts has a request or a limit of 0 where none is set.
type amounts struct {
	usedAmounts
	Request          figure `json:"request"`
	RequestIsPartial bool   `json:"requestIsPartial,omitempty"`
	PercentOfRequest figure `json:"percentOfRequest"`
	Limit            figure `json:"limit"`
	LimitIsPartial   bool   `json:"limitIsPartial,omitempty"`
	PercentOfLimit   figure `json:"percentOfLimit"`
}

func (r *round) printDocument() error {
	d := document{Items: make([]item, len(r.rows)), Warnings: r.warnings}
	for i, each := range r.rows {
		d.Items[i] = itemOf(each)
	}
	if r.sum != nil {
		d.Sum = new(itemOf(r.sum))
	}
	if r.Output == outputYAML {
		return d.writeYAML(r.Out)
	}
	encoder := json.NewEncoder(r.Out)
	encoder.SetIndent("", "    ")
	return encoder.Encode(d)
}

// writeYAML writes one item at a time, since the library holds several trees of all that it is given.
func (d document) writeYAML(out io.Writer) error {
	first := min(len(d.Items), 1)
	pieces := []any{document{Items: d.Items[:first]}}
	for i := first; i < len(d.Items); i++ {
		pieces = append(pieces, d.Items[i:i+1])
	}
	if d.Sum != nil || len(d.Warnings) > 0 {
		pieces = append(pieces, document{Sum: d.Sum, Warnings: d.Warnings})
	}
	buffered := bufio.NewWriter(out)
	for _, piece := range pieces {
		text, err := yaml.Marshal(piece)
		if err != nil {
			return err
		}
		_, _ = buffered.Write(text) // Flush returns the error.
	}
	return buffered.Flush()
}

func itemOf(r *row) item {
	return item{names: &r.names, CPU: amountsOf(r, cpu), Memory: amountsOf(r, memory), Swap: amountsOf(r, swap).usedAmounts, marks: &r.marks}
}

func amountsOf(r *row, id resourceID) amounts {
	f, unit := &r.figures[id], 1.0
	if id == cpu {
		unit = nanoPerCore
	}
	get := func(a amount) figure { return figure{value: f[a].value / unit, known: f[a].known} }
	percent := func(of amount) figure { // to two decimals, rounded down as in the table
		p := r.percent(id, of)
		p.value = math.Floor(100*p.value) / 100
		return p
	}
	return amounts{
		usedAmounts: usedAmounts{Usage: get(usage), Available: get(available), PercentOfAvailable: percent(available)},
		Request:     get(request), RequestIsPartial: f[request].known && f[request].partial, PercentOfRequest: percent(request),
		Limit: get(limit), LimitIsPartial: f[limit].value > 0 && f[limit].partial, PercentOfLimit: percent(limit),
	}
}
