//go:build e2e

// Package e2e tests bin/holdfast behind a real kube-apiserver, with real
// clients above it and simulated kubelets below.
package e2e

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/klog/v2"

	"github.com/holdfast-metrics/holdfast/test/testbed"
)

// holdfast's timings are shortened, but leave room for a machine that stalls for a second or two.
const (
	resolution     = 4 * time.Second
	requestTimeout = 3 * time.Second
	staleAfter     = resolution + requestTimeout
	controllerHold = 10 * time.Second

	// slack is added to a promised bound for the time that observing it takes.
	slack = 3 * time.Second
	// patience bounds a wait for which nothing is promised.
	patience = 90 * time.Second
)

// privateLabel keeps a node from the shared holdfast, for a test that runs its own.
const privateLabel = "private"

// The control plane and the aggregated holdfast that most tests share. Only TestMain sets them.
var (
	sharedBed      *testbed.Bed
	sharedHoldfast *testbed.Server
)

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == kubectl137 {
		runKubectl137Top()
		return
	}
	// The kubelets' token checks log every failure, and one test makes them fail.
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))

	sharedBed = bedWithHPA()
	sharedHoldfast = &testbed.Server{Args: shortTimings("--node-selector=!"+privateLabel, "--custom-metrics")}
	err := startShared()
	if err == nil {
		m.Run()
	}
	if err := errors.Join(err, sharedBed.Stop()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func bedWithHPA() *testbed.Bed {
	return &testbed.Bed{
		Controllers: []string{"horizontal-pod-autoscaler-controller"},
		ControllerManagerArgs: []string{
			"--horizontal-pod-autoscaler-sync-period=2s",
			"--horizontal-pod-autoscaler-downscale-stabilization=1s",
		},
		KubeletAuth: &testbed.KubeletAuth{},
	}
}

func startShared() error {
	ctx := context.Background()
	if err := sharedBed.Start(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := sharedBed.StartServer(ctx, sharedHoldfast); err != nil {
		return err
	}
	return sharedBed.Aggregate(ctx, sharedHoldfast, "v1beta1", "v1", testbed.CustomMetrics)
}

func shortTimings(more ...string) []string {
	return append([]string{
		fmt.Sprint("--metric-resolution=", resolution),
		fmt.Sprint("--kubelet-request-timeout=", requestTimeout),
		fmt.Sprint("--stale-hold-for-controllers=", controllerHold),
	}, more...)
}
