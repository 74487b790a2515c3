// Package top prints what kubectl top does, and what it cannot: each value's marks, use against requests and limits, and totals.
package top

import (
	"context"
	"fmt"
	"os"
	"time"

	"golang.org/x/term"
)

const clearScreen = "\x1b[H\x1b[2J"

// Run prints once, or with Watch until ctx ends.
func (o *Options) Run(ctx context.Context) error {
	r := &round{}
	api, err := o.connection.Connect("top", r)
	if err != nil {
		return err
	}
	defer api.Close()
	if o.isForOneNamespace() {
		o.namespace = api.Namespace
	}
	for first := true; ; first = false {
		*r = round{Options: o, client: api, wide: o.Output != "" || o.sortColumn().wide}
		err := r.read(ctx)
		if o.Watch && ctx.Err() != nil {
			return nil
		}
		o.separateRounds(first, err != nil)
		for _, warning := range r.warnings {
			fmt.Fprintln(o.ErrOut, "Warning:", warning)
		}
		switch {
		case err != nil && !first: // An outage is when a watch is wanted most, so it goes on.
			fmt.Fprintln(o.ErrOut, "Error:", err)
			err = nil
		case err == nil && o.isTable():
			err = r.printTable()
		case err == nil:
			err = r.printDocument()
		}
		if err != nil || !o.Watch {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(o.Interval):
		}
	}
}

// separateRounds clears a terminal, so that an old table cannot pass for a current one.
func (o *Options) separateRounds(first, failed bool) {
	switch file, isFile := o.Out.(*os.File); {
	case o.Watch && o.isTable() && isFile && term.IsTerminal(int(file.Fd())):
		fmt.Fprint(o.Out, clearScreen)
	case !first && o.isTable():
		fmt.Fprintln(o.Out)
	case !first && !failed && o.Output == outputYAML:
		fmt.Fprintln(o.Out, "---")
	}
}
