package faults

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
	"github.com/holdfast-metrics/holdfast/pkg/storage/rate"
	sim "github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

// longestSampling is the most that passes between two of the simulated kubelet's samples.
const longestSampling = 20 * time.Second

// truth is what a node and its pod have really used, whatever the kubelet has said.
type truth struct {
	// loads has the changes of each container's load, oldest first. The node is under "".
	loads map[string][]loadChange
	// clockOffsets are all that the kubelet's clock has had.
	clockOffsets []time.Duration
	// excusedUntil says for how long an exporter's figure may be wrong in a way that cannot be detected.
	excusedUntil [figures]time.Time
}

// figure is something that an exporter's value says.
type figure uint8

const (
	nodeCPU figure = iota
	containerCPU
	memory
	// age is wrong if the figures are older than their timestamp, by up to undetectedLag.
	age

	figures
)

// undetectedLag is how far a cache can lag before the exporter's uptime shows it.
const undetectedLag = 50 * time.Second

func (t *truth) excuses(value *storage.Value, f figure) bool {
	return value.Exporter() != "" && time.Now().Before(t.excusedUntil[f])
}

type loadChange struct {
	at time.Time
	sim.Load
}

func (t *truth) record(name string, load sim.Load) {
	t.loads[name] = append(t.loads[name], loadChange{time.Now(), load})
}

// between returns the loads that were in force at some moment of a span.
func (t *truth) between(name string, from, to time.Time) (loads []sim.Load) {
	changes := t.loads[name]
	for i, change := range changes {
		begun, ended := i == 0 || !change.at.After(to), i+1 < len(changes) && changes[i+1].at.Before(from)
		if begun && !ended {
			loads = append(loads, change.Load)
		}
	}
	return loads
}

// bearsOut checks the figures that a fresh value serves without a mark.
func (t *truth) bearsOut(view storage.View) error {
	if view.State != holdfast.StateFresh {
		return nil
	}
	var errs []error
	// The timestamp is on the kubelet's clock as it stood then, or on ours if the sample had no time.
	for _, offset := range t.clockOffsets {
		err := t.bearsOutAsOf(view.Value, view.Value.Timestamp.Add(-offset))
		if err == nil {
			return nil
		}
		errs = append(errs, err)
	}
	return fmt.Errorf("%+v is served as fresh: %w", *view.Value, errors.Join(errs...))
}

func (t *truth) bearsOutAsOf(value *storage.Value, sampled time.Time) error {
	if sampled.After(time.Now()) {
		return errors.New("it is from the future")
	}
	from, to := sampled.Add(-value.Window-time.Second), sampled.Add(time.Second)
	if len(value.Usage) > 1 || value.Exporter() != "" {
		to = time.Now() // the timestamp is the oldest container's, or the start of a request
	}
	if value.Window <= 2*rate.GaugeWindow+longestSampling {
		from = from.Add(rate.GaugeWindow - longestSampling) // a gauge covers more than it claims to
	}
	if t.excuses(value, age) {
		from = from.Add(-undetectedLag)
	}
	// The summary's times are whole seconds. That costs a rate up to a tenth, and a first one more, since its window is shorter.
	share := 0.101
	if value.Exporter() == "" && value.Window >= rate.MinWindow {
		share = max(share, 1.01/value.Window.Seconds())
	}
	for _, usage := range value.Usage {
		loads := t.between(usage.Name, from, to)
		least, most := math.Inf(1), 0.0
		for _, load := range loads {
			least, most = min(least, load.Cores), max(most, load.Cores)
		}
		cpu, coresError, bytesError := containerCPU, 0.0, 0.0
		if usage.Name == "" && value.Exporter() != "" {
			// A fiftieth of the cores' time may go unaccounted for, and a node may well have no buffers.
			cpu, coresError, bytesError = nodeCPU, 0.1, 4*sim.MiB
		}
		cores := float64(usage.NanoCores) / 1e9
		if !value.CPUUnreliable && !t.excuses(value, cpu) && (cores < min((1-share)*least, least-coresError) || cores > max((1+share)*most, most+coresError)) {
			return fmt.Errorf("%q did not use %.3f cores, but %v", usage.Name, cores, loads)
		}
		isTrue := func(load sim.Load) bool { return math.Abs(load.Memory-float64(usage.MemoryBytes)) <= bytesError }
		if !value.MemoryUnreliable && !value.MemoryEstimated() && !t.excuses(value, memory) && !slices.ContainsFunc(loads, isTrue) {
			return fmt.Errorf("%q did not use %d bytes, but %v", usage.Name, usage.MemoryBytes, loads)
		}
	}
	return nil
}
