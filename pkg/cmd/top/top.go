// Package top prints what kubectl top does, and what it cannot: each value's marks, use against requests and limits, and totals.
package top

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"
	"k8s.io/cli-runtime/pkg/printers"
	"k8s.io/client-go/rest"

	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
)

const clearScreen = "\x1b[H\x1b[2J"

// Run prints once, or with Watch until ctx ends. The options must be valid. Warnings and remarks go to notes.
func Run(ctx context.Context, config *rest.Config, o Options, out, notes io.Writer) error {
	r := &round{Options: o, warnings: &warnings{}, wide: o.isWide()}
	var err error
	r.client, err = client.New(config, "top", r.warnings)
	if err != nil {
		return err
	}
	defer r.client.Close()

	show := o.printer(out, notes)
	for first := true; ; first = false {
		found, err := r.read(ctx)
		if o.Watch && ctx.Err() != nil {
			return nil
		}
		if o.Watch && o.isTable() {
			beginRound(out, first)
		}
		for _, warning := range found.warnings {
			fmt.Fprintln(notes, "Warning:", warning)
		}
		switch {
		case err != nil && first:
			return err
		case err != nil: // An outage is when a watch is wanted most, so it goes on.
			fmt.Fprintln(notes, "Error:", err)
		default:
			if err := show(found); err != nil || !o.Watch {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(o.Interval):
		}
	}
}

func (o Options) printer(out, notes io.Writer) func(*report) error {
	if o.isTable() {
		return func(found *report) error { return o.printTable(found, out, notes) }
	}
	var printer printers.ResourcePrinter = &printers.JSONPrinter{}
	if o.Output == outputYAML {
		printer = &printers.YAMLPrinter{} // It puts --- between the rounds of a watch.
	}
	return func(found *report) error { return printDocument(printer, found, out) }
}

// beginRound clears a terminal, so that an old table cannot pass for a current one. Elsewhere it leaves an empty line between tables.
func beginRound(out io.Writer, first bool) {
	if file, isFile := out.(*os.File); isFile && term.IsTerminal(int(file.Fd())) {
		fmt.Fprint(out, clearScreen)
	} else if !first {
		fmt.Fprintln(out)
	}
}
