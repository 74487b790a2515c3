package main

import (
	"fmt"
	"syscall"
)

// checkOpenFiles refuses a size at which the kubelets could no longer accept connections, and the run would hang.
func checkOpenFiles(w workload, o options) error {
	var limit syscall.Rlimit // which Go has raised as far as it may
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return fmt.Errorf("reading the limit on open files: %w", err)
	}
	if needed := openFiles(w, o); uint64(needed) > limit.Cur {
		return fmt.Errorf("%d nodes need about %d open files, and the limit is %d: raise it (ulimit -Hn), or ask for fewer nodes", w.nodes, needed, limit.Cur)
	}
	return nil
}

// openFiles is how many this process needs. Each kubelet and exporter has a listener and a connection.
func openFiles(w workload, o options) int {
	const spare, moreWhileHung = 200, 3
	files := spare + 2*w.nodes
	if o.exporters {
		files += 2 * w.nodes
	}
	if o.storm {
		files += moreWhileHung * w.nodes / 5
	}
	return files
}
