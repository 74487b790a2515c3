//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/test/testbed"
)

// check returns nil if something holds now.
type check = func(context.Context) error

// pollInterval is the pause between checks of something that must go on holding.
const pollInterval = 250 * time.Millisecond

// expect ends the test unless the checks pass now.
func (f *fixture) expect(checks ...check) {
	f.t.Helper()
	must(f.t, all(checks...)(f.t.Context()))
}

// eventually waits until the checks pass together.
func (f *fixture) eventually(checks ...check) {
	f.t.Helper()
	f.within(patience, checks...)
}

func (f *fixture) within(bound time.Duration, checks ...check) {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), bound)
	defer cancel()
	if err := testbed.Await(ctx, all(checks...)); err != nil {
		f.t.Fatalf("not within %v: %v", bound, err)
	}
}

// throughout ends the test as soon as a check fails within the period.
func (f *fixture) throughout(period time.Duration, checks ...check) {
	f.t.Helper()
	for began := time.Now(); time.Since(began) < period; time.Sleep(pollInterval) {
		if err := all(checks...)(f.t.Context()); err != nil {
			f.t.Fatalf("after %v of %v: %v", time.Since(began).Round(time.Millisecond), period, err)
		}
	}
}

// meanwhile repeats the checks in the background until the test ends, and fails it if one ever fails.
func (f *fixture) meanwhile(pause time.Duration, checks ...check) {
	ctx, result := f.t.Context(), make(chan error, 1)
	go func() {
		defer close(result)
		for ; ctx.Err() == nil; time.Sleep(pause) {
			if err := all(checks...)(ctx); err != nil && ctx.Err() == nil {
				result <- fmt.Errorf("at %s: %w", time.Now().Format(time.TimeOnly), err)
				return
			}
		}
	}()
	f.t.Cleanup(func() { must(f.t, <-result) })
}

func all(checks ...check) check {
	return func(ctx context.Context) error {
		for _, c := range checks {
			if err := c(ctx); err != nil {
				return err
			}
		}
		return nil
	}
}

// each passes if every subject is served with a value that is as wanted.
func each(subjects []subject, wanted string, is func(subject, value) bool) check {
	return func(ctx context.Context) error {
		for _, s := range subjects {
			v, err := s.get(ctx)
			if err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
			if !is(s, v) {
				return fmt.Errorf("%s is %+v, want it %s", s.name, v, wanted)
			}
		}
		return nil
	}
}

// right passes for values within a tenth of the true load, stale or not.
func right(subjects ...subject) check {
	return each(subjects, "within 10% of its load", subject.near)
}

// fresh passes for values that are right and unmarked.
func fresh(subjects ...subject) check {
	return each(subjects, "unmarked and within 10% of its load", func(s subject, v value) bool {
		return s.near(v) && len(v.Annotations) == 0
	})
}

// stale passes for values that are right and marked with the reason.
func stale(reason holdfast.Reason, subjects ...subject) check {
	return each(subjects, "within 10% of its load, and stale for the reason "+string(reason), func(s subject, v value) bool {
		return s.near(v) && v.Annotations[holdfast.AnnotationStale] == "true" && v.Annotations[holdfast.AnnotationStaleReason] == string(reason)
	})
}

func (s subject) near(v value) bool {
	return max(v.MilliCores-s.milliCores, s.milliCores-v.MilliCores) <= s.milliCores/10
}

func absent(subjects ...subject) check {
	return func(ctx context.Context) error {
		for _, s := range subjects {
			if v, err := s.get(ctx); !apierrors.IsNotFound(err) {
				return errors.Join(fmt.Errorf("%s is %+v, want it not found", s.name, v), err)
			}
		}
		return nil
	}
}

func diagnosed(c client, node *testbed.Node, cause holdfast.Cause) check {
	return func(ctx context.Context) error {
		d, err := c.diagnosis(ctx, node)
		if err == nil && d.Cause != cause {
			return fmt.Errorf("the diagnosis is %+v, want the cause %s", d, cause)
		}
		return err
	}
}

func probes(server *testbed.Server, path string) check {
	return func(ctx context.Context) error { return server.Probe(ctx, path) }
}

// inTop passes if `kubectl top` shows figures for all the named nodes, or pods.
func (f *fixture) inTop(kind string, names ...string) check {
	args := []string{"top", kind}
	if kind == "nodes" {
		args = append(args, "--selector="+f.selector())
	}
	return func(ctx context.Context) error {
		out, err := f.tryKubectl(ctx, args...)
		if err != nil {
			return err
		}
		for _, name := range names {
			if row := rows(out.Stdout)[name]; len(row) == 0 || !strings.HasSuffix(row[0], "m") {
				return fmt.Errorf("kubectl top %s has no figures for %s:\n%s", kind, name, out.Stdout)
			}
		}
		return nil
	}
}

// mentions fails the test unless the text holds every one of the parts.
func (f *fixture) mentions(text string, parts ...string) {
	f.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			f.t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
