// Package cputime adds CPU time to Go's benchmarks. Unlike the wall clock, it includes the
// garbage collector's work on other cores, and leaves out waiting on a busy machine.
package cputime

import (
	"syscall"
	"testing"
	"time"
)

// Measure measures an operation.
func Measure(b *testing.B, operation func() error) {
	b.ReportAllocs()
	before := cpuTime(b)
	for b.Loop() {
		if err := operation(); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(cpuTime(b)-before)/float64(b.N), "cpu-ns/op")
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
