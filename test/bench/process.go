package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// cpuTime returns the CPU that a process has used. It reads the scheduler's own
// count, in nanoseconds, where /proc/PID/stat has only ticks of 10 ms.
func cpuTime(pid int) (time.Duration, error) {
	clock := int32(^pid<<3 | 2) // what clock_getcpuclockid(3) returns on Linux
	var t unix.Timespec
	if err := unix.ClockGettime(clock, &t); err != nil {
		return 0, fmt.Errorf("reading the CPU clock of process %d: %w", pid, err)
	}
	return time.Duration(t.Nano()), nil
}

// memoryField names a line of /proc/PID/status.
type memoryField string

const (
	resident     memoryField = "VmRSS"
	peakResident memoryField = "VmHWM"
	// mappedFiles is the resident part of the program's own file.
	mappedFiles memoryField = "RssFile"
)

// memory returns a figure of a process, in bytes.
func memory(pid int, field memoryField) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, value, _ := strings.Cut(string(status), string(field)+":")
	var kibibytes float64
	if _, err := fmt.Sscan(value, &kibibytes); err != nil {
		return 0, fmt.Errorf("process %d has no %s: %w", pid, field, err)
	}
	return kibibytes * 1024, nil
}

// usage is the CPU that a process used in a span of time.
type usage struct {
	cpu, wall time.Duration
}

func usageDuring(pid int, work func() error) (usage, error) {
	before, err := cpuTime(pid)
	if err != nil {
		return usage{}, err
	}
	began := time.Now()
	if err := work(); err != nil {
		return usage{}, err
	}
	after, err := cpuTime(pid)
	return usage{cpu: after - before, wall: time.Since(began)}, err
}

func (u usage) cores() float64 { return u.cpu.Seconds() / u.wall.Seconds() }

// perRequest shares out, in seconds, the CPU that the process would not have used at idle.
func (u usage) perRequest(requests int, idleCores float64) float64 {
	return (u.cpu.Seconds() - idleCores*u.wall.Seconds()) / float64(requests)
}
