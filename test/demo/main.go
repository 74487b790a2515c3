// Demo wedges and heals two simulated Windows nodes under a real kubectl top and a real HPA.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"sync"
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
	// setup-envtest, the last resort of hack/tool.sh, has no kube-controller-manager.
	if _, err := d.bed.Tool(ctx, "kube-controller-manager"); err == nil {
		d.bed.Controllers = []string{"horizontal-pod-autoscaler-controller"}
		d.bed.ControllerManagerArgs = []string{"--horizontal-pod-autoscaler-sync-period=3s"}
	}
	if err := step("Starting a control plane on loopback", func() error { return d.bed.Start(ctx) }); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, step("Stopping everything", d.bed.Stop)) }()

	if err := step("Starting two Linux and two Windows kubelets (simulated), and holdfast", func() error { return d.install(ctx) }); err != nil {
		return err
	}
	var scaling sync.WaitGroup
	defer scaling.Wait()
	defer stop()
	scaling.Go(func() { d.followScale(ctx) })

	if err := d.play(ctx); err != nil {
		return err
	}
	if keep {
		d.stayUp(ctx)
	}
	return nil
}
