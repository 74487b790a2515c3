package nodecondition

import (
	"maps"
	"slices"
)

// Remembered returns the nodes that the controller knows to have the condition.
func (c *Controller) Remembered() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.withCondition))
}
