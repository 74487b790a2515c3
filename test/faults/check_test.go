package faults

import (
	"fmt"
	"math"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// check says what is wrong with what is served now, or returns nil.
type check func(*rig) error

// expect holds the checks to be true at every second of the coming period.
func (r *rig) expect(period time.Duration, checks ...check) {
	r.Helper()
	for elapsed := time.Duration(0); elapsed < period; elapsed += time.Second {
		for _, check := range checks {
			if err := check(r); err != nil {
				r.Fatalf("after %s: %v\ndiagnosis: %+v", elapsed, err, r.diagnose())
			}
		}
		r.wait(time.Second)
	}
}

// A value is right if it is served to everyone and within 10%. It may be stale.
func nodeRight(r *rig) error { return right("node", r.nodeView(), 1000) }
func podRight(r *rig) error  { return right("pod", r.podView(), 200, 100) }

func nodeFresh(r *rig) error { return fresh("node", r.nodeView(), 1000) }
func podFresh(r *rig) error  { return fresh("pod", r.podView(), 200, 100) }

func podUses(milliCores ...float64) check {
	return func(r *rig) error { return fresh("pod", r.podView(), milliCores...) }
}

func nodeStale(reason sample.Reason) check {
	return func(r *rig) error { return stale("node", r.nodeView(), reason, 1000) }
}

func podStale(reason sample.Reason) check {
	return func(r *rig) error { return stale("pod", r.podView(), reason, 200, 100) }
}

func podMissing(r *rig) error {
	if view := r.podView(); view.Value != nil {
		return fmt.Errorf("pod is served: %+v", *view.Value)
	}
	return nil
}

func diagnosed(cause sample.Cause) check {
	return func(r *rig) error {
		if d := r.diagnose(); d.Cause != cause || cause != "" && (d.Explanation == "" || d.Fix == "") {
			return fmt.Errorf("finding is %+v, want cause %q with its fix", d.Finding, cause)
		}
		return nil
	}
}

func fresh(what string, view storage.View, milliCores ...float64) error {
	if view.State != sample.StateFresh {
		return fmt.Errorf("%s is %s (%s), want Fresh", what, view.State, view.Cause)
	}
	return near(what, view.Value, milliCores)
}

func stale(what string, view storage.View, reason sample.Reason, milliCores ...float64) error {
	if view.Value == nil || view.State == sample.StateFresh || view.Cause.Reason() != reason {
		return fmt.Errorf("%s is %s (%s), want stale with %s", what, view.State, view.Cause, reason)
	}
	return near(what, view.Value, milliCores)
}

func right(what string, view storage.View, milliCores ...float64) error {
	if view.State != sample.StateFresh && view.State != sample.StateStale {
		return fmt.Errorf("%s is %s (%s), want it served", what, view.State, view.Cause)
	}
	return near(what, view.Value, milliCores)
}

func near(what string, value *storage.Value, milliCores []float64) error {
	if len(value.Usage) != len(milliCores) || value.CPUUnreliable {
		return fmt.Errorf("%s is %+v, want %v millicores", what, *value, milliCores)
	}
	for i, want := range milliCores {
		usage := value.Usage[i]
		if got := float64(usage.NanoCores) / 1e6; math.Abs(got-want) > want/10 {
			return fmt.Errorf("%s %s uses %.0fm, want %.0fm", what, usage.Name, got, want)
		}
		if usage.MemoryBytes < 0 || usage.MemoryBytes > 2<<30 {
			return fmt.Errorf("%s %s uses %d bytes, which no part of the node does", what, usage.Name, usage.MemoryBytes)
		}
	}
	return nil
}
