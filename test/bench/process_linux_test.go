package main

import (
	"os"
	"syscall"
	"testing"
	"time"
)

func TestCPUTimeAgreesWithGetrusage(t *testing.T) {
	before, err := cpuTime(os.Getpid())
	if err != nil {
		t.Fatal(err)
	}
	var self syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &self); err != nil {
		t.Fatal(err)
	}
	after, err := cpuTime(os.Getpid())
	if err != nil {
		t.Fatal(err)
	}
	const rounding = 2 * time.Microsecond
	if want := time.Duration(self.Utime.Nano() + self.Stime.Nano()); want < before-rounding || want > after {
		t.Errorf("CPU went from %s to %s, and getrusage gave %s between", before, after, want)
	}
}
