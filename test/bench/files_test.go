package main

import (
	"runtime"
	"strings"
	"testing"
	"time"
)

func TestASizePastTheLimitOnOpenFilesIsRefused(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the benchmark needs Linux")
	}
	o := options{rounds: 1, requestTime: time.Second}
	if err := o.validate(workload{nodes: 10, podsPerNode: 1}); err != nil {
		t.Error(err)
	}
	// Linux allows no process 2^31 files.
	if err := o.validate(workload{nodes: 1 << 30, podsPerNode: 1}); err == nil || !strings.Contains(err.Error(), "open files, and the limit is") {
		t.Errorf("the error is %v", err)
	}
}
