package nodecondition

import (
	"maps"
	"slices"
)

// Remembered returns the nodes that the controller keeps as marked.
func (c *Controller) Remembered() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.marked))
}
