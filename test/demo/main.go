// Demo wedges and heals two simulated Windows nodes under a real kubectl top.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/holdfast-metrics/holdfast/test/testbed"
)

func main() {
	keep := flag.Bool("keep", false, "stay up afterwards, until interrupted")
	flag.Parse()
	if err := run(*keep); err != nil {
		fmt.Fprintln(os.Stderr, "\ndemo:", err)
		os.Exit(1)
	}
}

func run(keep bool) (err error) {
	signal.Ignore(syscall.SIGPIPE) // so that `make demo | head` still stops its children
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	d := &demo{bed: &testbed.Bed{}, holdfast: &testbed.Server{}, nodes: map[string]*testbed.Node{}}
	if err := step("Starting etcd and kube-apiserver on loopback", func() error { return d.bed.Start(ctx) }); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, step("Stopping everything", d.bed.Stop)) }()

	if err := d.play(ctx); err != nil {
		return err
	}
	if keep {
		d.stayUp(ctx)
	}
	return nil
}
