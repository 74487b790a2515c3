package main

import (
	"context"
	"io"

	"golang.org/x/sync/errgroup"
)

// releaseGate is the most that holdfast's steady memory and its CPU for scraping may be of its latest release's.
const releaseGate = 1.05

// runGate measures the two at the same time. A virtual machine's speed drifts by more than the gate allows from one minute to the next.
func (c *cluster) runGate(ctx context.Context, o options, out io.Writer) error {
	// Four rounds hold three or four garbage collections, and one more or less is half of what the gate allows.
	o.profiles, o.rounds = "", 2*o.rounds
	theirs, ours := &trial{cluster: c, options: o, name: release}, &trial{cluster: c, options: o, name: candidate}
	if err := inOrder(ctx, theirs.start, ours.start); err != nil {
		return err
	}
	defer theirs.server.Kill()
	defer ours.server.Kill()

	var both errgroup.Group
	both.Go(func() error { return theirs.idle(ctx) })
	both.Go(func() error { return ours.idle(ctx) })
	if err := both.Wait(); err != nil {
		return err
	}
	return printTable(out, [][]string{
		{"the gate, side by side", string(candidate), string(release), "ratio", "target"},
		row{name: "steady resident memory", unit: mebibytes, target: releaseGate}.cells(false, ours.figures.steadyMemory, theirs.figures.steadyMemory),
		row{name: "CPU for scraping", unit: millicores, target: releaseGate}.cells(false, ours.figures.idleCores, theirs.figures.idleCores),
	})
}
