package checkpoint

import (
	"errors"
	"fmt"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// These types are format 1. What a release has stored must open in every later
// one: a field may be added, and anything else needs a new format and a migration.

type state struct {
	Nodes     []savedNode     `json:"nodes"`               // sorted by name
	Exporters []savedExporter `json:"exporters,omitempty"` // sorted by node
}

func (s *state) isEmpty() bool { return len(s.Nodes) == 0 && len(s.Exporters) == 0 }

// savedNode may have no values. It then only records that the node was in trouble.
type savedNode struct {
	Name   string      `json:"name"`
	UID    string      `json:"uid"`
	BootID string      `json:"bootID,omitempty"`
	Value  *savedValue `json:"value,omitempty"`
	Pods   []savedPod  `json:"pods,omitempty"`
}

type savedPod struct {
	UID   string      `json:"uid"`
	Value *savedValue `json:"value"`
}

// savedValue has its times in milliseconds since the epoch.
type savedValue struct {
	Timestamp     int64  `json:"timestamp"` // the kubelet's clock
	FirstSeen     int64  `json:"firstSeen"` // the saver's clock
	StaleSince    int64  `json:"staleSince"`
	WindowMillis  int64  `json:"windowMillis"`
	Source        string `json:"source"`
	CPUUnreliable bool   `json:"cpuUnreliable,omitempty"`
	// MemoryUnreliable means that the usages' memory is not a measurement.
	MemoryUnreliable bool `json:"memoryUnreliable,omitempty"`
	MemoryAdjusted   bool `json:"memoryAdjusted,omitempty"`
	// MemoryPlusAvailable lets the next process go on estimating a Windows node's memory.
	MemoryPlusAvailable int64        `json:"memoryPlusAvailable,omitempty"`
	Usage               []savedUsage `json:"usage"`
}

type savedUsage struct {
	Name        string `json:"name,omitempty"`
	NanoCores   int64  `json:"nanoCores"`
	MemoryBytes int64  `json:"memoryBytes"`
	SwapBytes   *int64 `json:"swapBytes,omitempty"`
}

func save(value *storage.Value) *savedValue {
	saved := &savedValue{
		Timestamp:           value.Timestamp.UnixMilli(),
		FirstSeen:           value.FirstSeen.UnixMilli(),
		StaleSince:          value.StaleAt.UnixMilli(),
		WindowMillis:        value.Window.Milliseconds(),
		Source:              value.Source.String(),
		CPUUnreliable:       value.CPUUnreliable,
		MemoryUnreliable:    value.MemoryUnreliable,
		MemoryAdjusted:      value.MemoryAdjusted,
		MemoryPlusAvailable: value.MemoryPlusAvailable,
		Usage:               make([]savedUsage, len(value.Usage)),
	}
	for i, usage := range value.Usage {
		saved.Usage[i] = savedUsage{Name: usage.Name, NanoCores: usage.NanoCores, MemoryBytes: usage.MemoryBytes}
		if usage.SwapBytes != storage.NoSwap {
			saved.Usage[i].SwapBytes = &usage.SwapBytes
		}
	}
	return saved
}

func (n *savedNode) load() storage.Saved {
	saved := storage.Saved{InTrouble: true, Value: n.Value.load(), PodValues: map[string]*storage.Value{}}
	for _, pod := range n.Pods {
		saved.PodValues[pod.UID] = pod.Value.load()
	}
	return saved
}

func (v *savedValue) load() *storage.Value {
	if v == nil {
		return nil
	}
	value := &storage.Value{
		Timestamp:           time.UnixMilli(v.Timestamp),
		FirstSeen:           time.UnixMilli(v.FirstSeen),
		StaleAt:             time.UnixMilli(v.StaleSince),
		Window:              time.Duration(v.WindowMillis) * time.Millisecond,
		CPUUnreliable:       v.CPUUnreliable,
		MemoryUnreliable:    v.MemoryUnreliable,
		MemoryAdjusted:      v.MemoryAdjusted,
		MemoryPlusAvailable: v.MemoryPlusAvailable,
	}
	for endpoint := range source.Count {
		if endpoint.String() == v.Source {
			value.Source = endpoint
		}
	}
	for _, saved := range v.Usage {
		usage := storage.Usage{Name: saved.Name, NanoCores: saved.NanoCores, MemoryBytes: saved.MemoryBytes, SwapBytes: storage.NoSwap}
		if saved.SwapBytes != nil {
			usage.SwapBytes = *saved.SwapBytes
		}
		value.Usage = append(value.Usage, usage)
	}
	return value
}

// check rules out what no release writes, and what the API could not serve.
func (s *state) check() error {
	for _, node := range s.Nodes {
		if err := node.check(); err != nil {
			return fmt.Errorf("node %q: %w", holdfast.Printable(node.Name), err)
		}
	}
	return nil
}

func (n *savedNode) check() error {
	for _, pod := range n.Pods {
		if err := pod.Value.check(); err != nil {
			return err
		}
	}
	switch {
	case n.Value == nil:
		return nil
	case len(n.Value.Usage) > 1:
		return errors.New("it has more than one usage")
	default:
		return n.Value.check()
	}
}

func (v *savedValue) check() error {
	const year2200, day = 7_258_118_400_000, 86_400_000 // milliseconds
	within := func(n, limit int64) bool { return n > 0 && n < limit }
	if v == nil || len(v.Usage) == 0 {
		return errors.New("a value is empty")
	}
	if !within(v.Timestamp, year2200) || !within(v.FirstSeen, year2200) || !within(v.StaleSince, year2200) || !within(v.WindowMillis, 365*day) {
		return errors.New("a time is out of range")
	}
	for _, usage := range v.Usage {
		if usage.NanoCores < 0 || usage.MemoryBytes < 0 || usage.SwapBytes != nil && *usage.SwapBytes < 0 {
			return errors.New("a usage is negative")
		}
	}
	return nil
}
