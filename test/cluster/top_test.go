//go:build cluster

package cluster

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"
)

// top fails unless kubectl top has values for the node and for the pod burn.
func (c *cluster) top() error {
	nodes, err := c.tryKubectl("top", "nodes")
	if err != nil {
		return err
	}
	if !strings.Contains(nodes, c.node) || strings.Contains(nodes, "<unknown>") {
		return fmt.Errorf("kubectl top nodes has no value for %s:\n%s", c.node, nodes)
	}
	_, err = c.tryKubectl("top", "pod", "burn", "-n", workloads)
	return err
}

// withoutGap runs change while calling top back to back, and fails the test for every call that fails.
func (c *cluster) withoutGap(t *testing.T, change func()) {
	t.Helper()
	eventually(t, 90*time.Second, c.top)

	start, done := time.Now(), make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		// The last call starts after the change is over.
		for calls, last := 1, false; ; calls++ {
			if err := c.top(); err != nil {
				t.Errorf("%.1f s into the change: %v", time.Since(start).Seconds(), err)
			}
			if last {
				t.Logf("asked for the node and the pod %d times in %.0f s", calls, time.Since(start).Seconds())
				return
			}
			select {
			case <-done:
				last = true
			case <-time.After(100 * time.Millisecond):
			}
		}
	})
	defer watcher.Wait()
	defer close(done)
	change()
}
