package holdfast

import (
	"fmt"
	"time"
)

// Amount is so much CPU and memory. In a node's record, each is exact to seven digits.
type Amount struct {
	MilliCores  int64 `json:"milliCores"`
	MemoryBytes int64 `json:"memoryBytes"`
}

// HistoryPoint is what a node used at one moment, on holdfast's clock.
type HistoryPoint struct {
	Time time.Time `json:"time"`
	Amount
}

// PodAmount is what one pod used.
type PodAmount struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Amount
}

// Outage is a span in which a node was stale, missing, or fresh only thanks to a fallback.
type Outage struct {
	Start time.Time `json:"start"`
	// End is zero while the outage lasts.
	End time.Time `json:"end,omitzero"`
	// Cause, Usage and LargestPods are as they were when it began.
	Cause       Cause       `json:"cause"`
	Usage       Amount      `json:"usage,omitzero"`
	LargestPods []PodAmount `json:"largestPods,omitempty"`
}

// ShareOf puts the amount into words, with its share of a capacity where that is known.
func (a Amount) ShareOf(capacity Amount) (cpu, memory string) {
	share := func(part, whole int64) string {
		if whole <= 0 {
			return ""
		}
		return fmt.Sprintf(" (%d%%)", int64(100*float64(part)/float64(whole))) // rounded down, as by kubectl top
	}
	return fmt.Sprintf("%dm%s", a.MilliCores, share(a.MilliCores, capacity.MilliCores)),
		fmt.Sprintf("%dMi%s", a.MemoryBytes>>20, share(a.MemoryBytes, capacity.MemoryBytes))
}
