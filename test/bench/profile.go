package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-metrics/holdfast/test/testbed"
)

// profiled does the work of a phase. If profiles were asked for, it saves
// holdfast's CPU profile over the span, and its heap profile afterwards.
func (t *trial) profiled(ctx context.Context, phase string, span time.Duration, work func() error) error {
	if t.profiles == "" || t.name != candidate {
		return work()
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var profiler errgroup.Group
	profiler.Go(func() error {
		// At start-up, the profile can begin only once the server has learnt whom to trust.
		if err := testbed.Await(ctx, func(ctx context.Context) error {
			return t.direct.read(ctx, apiPath, jsonFormat, io.Discard)
		}); err != nil {
			return err
		}
		return t.saveProfile(ctx, phase+".cpu.pprof", fmt.Sprint("profile?seconds=", math.Ceil(span.Seconds())))
	})
	if err := work(); err != nil {
		return err
	}
	if err := profiler.Wait(); err != nil {
		return err
	}
	return t.saveProfile(ctx, phase+".heap.pprof", "heap")
}

func (t *trial) saveProfile(ctx context.Context, file, endpoint string) error {
	var profile bytes.Buffer
	if err := t.direct.read(ctx, "/debug/pprof/"+endpoint, "*/*", &profile); err != nil {
		return err
	}
	if err := os.MkdirAll(t.profiles, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(t.profiles, file), profile.Bytes(), 0o644)
}
