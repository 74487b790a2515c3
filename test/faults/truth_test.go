package faults

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
	"github.com/holdfast-metrics/holdfast/test/exportersim"
	sim "github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

const (
	// tolerance is the share by which a CPU figure may be off. Memory must be exact.
	tolerance = 0.0501
	// longestSampling is the most that passes between two of the simulated kubelet's samples.
	longestSampling = 20 * time.Second
	// gaugeWindow is the window that a gauge is served with. It covers the time between two samples.
	gaugeWindow = 10 * time.Second
	// oldestFresh is a sample's age when it is first read, and then the minute for which a kubelet may repeat it.
	oldestFresh = longestSampling + time.Minute + time.Second
)

// truth is what has really happened in a story. Of holdfast it knows only what that has served.
type truth struct {
	// loads has each container's, and the node's under "".
	loads map[string]*timeline[sim.Load]
	// clock is how far the kubelet's is ahead.
	clock      timeline[time.Duration]
	kubelet    timeline[sim.Faults]
	exporter   timeline[exportersim.Faults]
	statusLags timeline[bool]
	// booted and started are when the node and holdfast last did so.
	booted, started time.Time

	mu      sync.Mutex
	answers []exportersim.Answer
	// soundReads has the times at which the kubelet has answered with no fault at all.
	soundReads []time.Time
	// restarts has the times at which holdfast started again.
	restarts []time.Time

	// served has the last value of the node, under "", and of each pod, under its UID.
	served map[string]*served
	counts *tally
}

// tally counts the figures that have been checked, and those that were wrong with an excuse. A value that is held counts once.
type tally struct {
	figures int
	excused map[excuse]int
}

// served is a value, and when it was first seen.
type served struct {
	storage.Value
	seen time.Time
	// firstSeen is when a value with this timestamp was. isSound is set once every figure has been found right.
	firstSeen time.Time
	isSound   bool
	// counted has the excuses that the tally has of this value.
	counted map[string]bool
}

// timeline is how something has changed. Its first entry reaches back for ever.
type timeline[T any] struct {
	since  []time.Time
	values []T
}

func (t *timeline[T]) set(value T) {
	t.since, t.values = append(t.since, time.Now()), append(t.values, value)
}

// between returns the values that were in force at some moment of a span.
func (t *timeline[T]) between(from, to time.Time) []T {
	first, _ := slices.BinarySearchFunc(t.since[1:], from, time.Time.Compare)
	last, _ := slices.BinarySearchFunc(t.since[1:], to.Add(1), time.Time.Compare)
	return t.values[first : last+1]
}

func newTruth(counts *tally) *truth {
	t := &truth{loads: map[string]*timeline[sim.Load]{}, served: map[string]*served{}, counts: counts, started: time.Now()}
	t.clock.set(0)
	t.kubelet.set(sim.Faults{})
	t.exporter.set(exportersim.Faults{})
	t.statusLags.set(false)
	return t
}

func (t *truth) record(name string, load sim.Load) {
	t.loads[name] = cmp.Or(t.loads[name], &timeline[sim.Load]{})
	t.loads[name].set(load)
}

func (t *truth) witness(answer exportersim.Answer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.answers = append(t.answers, answer)
}

// restarted forgets what was served, since a process does not know all that the last one did.
func (t *truth) restarted() {
	t.started, t.restarts = time.Now(), append(t.restarts, time.Now())
	clear(t.served)
}

func (t *truth) rebooted() {
	t.booted = time.Now()
	clear(t.served)
}

func (t *truth) witnessSoundRead(*sim.Stats) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.soundReads = append(t.soundReads, time.Now())
}

// clockIsKnown reports whether this holdfast has had a sound answer since the node booted.
func (t *truth) clockIsKnown() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.ContainsFunc(t.soundReads, func(at time.Time) bool { return at.After(t.started) && at.After(t.booted) })
}

// bearsOut checks what is served for the node or a pod, be it fresh or held.
func (t *truth) bearsOut(uid string, view storage.View) error {
	if view.Value == nil {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	last, value := t.served[uid], t.served[uid]
	if last == nil || !last.isSameAs(view.Value) {
		value = &served{Value: *view.Value, seen: time.Now(), firstSeen: time.Now(), counted: map[string]bool{}}
		if last != nil && last.Timestamp.Equal(value.Timestamp) {
			value.firstSeen = last.firstSeen
		}
		t.served[uid] = value
		t.counts.figures += 2 * len(value.Usage)
	}

	times := t.sampledAt(value)
	if len(times) == 0 {
		return fmt.Errorf("%+v has a time that the node's clock has not shown", value.Value)
	}
	// A value with other containers is no sample of the same thing.
	if value != last && last != nil && len(last.Usage) == len(value.Usage) && !last.Partial {
		if older := t.sampledAt(last)[0].Sub(times[len(times)-1]); older >= time.Second && !t.counted(value, "order", t.excuseForOrder(last, value, older)) {
			return fmt.Errorf("%+v has replaced the newer %+v", value.Value, last.Value)
		}
	}
	if age := time.Since(times[len(times)-1]); view.State == holdfast.StateFresh && age > oldestFresh && !t.counted(value, "age", t.excuseForAge(value)) {
		return fmt.Errorf("%+v is served as fresh, and is %s old", value.Value, age)
	}
	var err error
	for i := len(times) - 1; i >= 0 && !value.isSound; i-- {
		if err = t.checkFigures(value, times[i]); err == nil {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("%+v is served as %s: %w", value.Value, view.State, err)
	}
	return nil
}

func (s *served) isSameAs(v *storage.Value) bool {
	return s.Timestamp.Equal(v.Timestamp) && s.Window == v.Window && slices.Equal(s.Usage, v.Usage) &&
		s.CPUUnreliable == v.CPUUnreliable && s.MemoryUnreliable == v.MemoryUnreliable && s.MemoryEstimated() == v.MemoryEstimated()
}

// sampledAt returns, in order, the moments at which a value's timestamp may have been taken. A clock that is set back shows some times twice.
func (t *truth) sampledAt(value *served) (times []time.Time) {
	if value.Exporter() != "" {
		return []time.Time{value.Timestamp} // it is holdfast's own
	}
	for _, offset := range t.clock.values {
		at := value.Timestamp.Add(-offset)
		if !at.After(value.seen) && slices.Contains(t.clock.between(at, at.Add(time.Second)), offset) {
			times = append(times, at)
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	return times
}

// checkFigures checks those that have no mark. One that is wrong is looked at again every second, since its excuse may end.
func (t *truth) checkFigures(value *served, sampled time.Time) error {
	from, to := sampled.Add(-value.Window-time.Second), sampled.Add(time.Second)
	if len(value.Usage) > 1 || value.Exporter() != "" {
		to = value.seen // the timestamp is the oldest container's, or the start of a request
	}
	if value.Exporter() == "" && value.Window <= 2*gaugeWindow+longestSampling {
		from = from.Add(gaugeWindow - longestSampling) // a gauge covers more than it claims to
	}
	isSound := true
	for _, usage := range value.Usage {
		f := figure{truth: t, value: value, Usage: usage, from: from, to: to}
		if !value.CPUUnreliable && !f.isCPUWithin(tolerance, 0) {
			if isSound = false; !t.counted(value, usage.Name+" CPU", f.excuseForCPU()) {
				return fmt.Errorf("%q did not use %.3f cores, but %v", usage.Name, float64(usage.NanoCores)/1e9, f.loads())
			}
		}
		if !value.MemoryUnreliable && !value.MemoryEstimated() && !f.isMemoryRight() {
			if isSound = false; !t.counted(value, usage.Name+" memory", f.excuseForMemory()) {
				return fmt.Errorf("%q did not use %d bytes, but %v", usage.Name, usage.MemoryBytes, f.loads())
			}
		}
	}
	value.isSound = isSound
	return nil
}

// counted reports whether there is an excuse, and adds it to the tally once for each figure.
func (t *truth) counted(value *served, figure string, e excuse) bool {
	if e != none && !value.counted[figure] {
		value.counted[figure] = true
		t.counts.excused[e]++
	}
	return e != none
}

// figure is the usage of the node or one container in a value, and the span that it speaks of.
type figure struct {
	*truth
	value *served
	storage.Usage
	from, to time.Time
}

func (f figure) loads() []sim.Load { return f.truth.loads[f.Name].between(f.from, f.to) }

// isCPUWithin reports whether the figure is within a share, or else so many cores, of the loads in its span.
func (f figure) isCPUWithin(share, cores float64) bool {
	least, most, got := math.Inf(1), 0.0, float64(f.NanoCores)/1e9
	for _, load := range f.loads() {
		least, most = min(least, load.Cores), max(most, load.Cores)
	}
	return got >= least-max(share*least, cores) && got <= most+max(share*most, cores)
}

func (f figure) isMemoryRight() bool {
	return slices.ContainsFunc(f.loads(), func(load sim.Load) bool { return load.Memory == float64(f.MemoryBytes) })
}
