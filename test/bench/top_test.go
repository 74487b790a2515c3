//go:build e2e && linux

package main

import (
	"strings"
	"testing"
)

// BenchmarkTop times the whole command, through a real kube-apiserver, at 1,000 nodes and 30,000 pods.
func BenchmarkTop(b *testing.B) {
	c, err := startCluster(b.Context(), workload{nodes: 1000, podsPerNode: 30})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() {
		if err := c.bed.Stop(); err != nil {
			b.Error(err)
		}
	})
	server := &trial{cluster: c, options: options{rounds: 1}, name: candidate}
	if err := inOrder(b.Context(), server.start, server.aggregate, server.idle); err != nil {
		b.Fatal(err)
	}
	for _, args := range []string{"pods -A", "pods -A --group-by=workload", "pods -A -o wide", "nodes -o wide", "pods -A -o json", "pods -A -o yaml"} {
		b.Run(args, func(b *testing.B) {
			for b.Loop() {
				out, err := c.bed.Run(b.Context(), c.bed.Holdfast(), strings.Fields("top "+args)...)
				if err != nil || strings.Count(out.Stdout, "\n") <= c.nodes {
					b.Fatalf("top %s printed %d bytes: %v", args, len(out.Stdout), err)
				}
			}
		})
	}
}
