package faults

import (
	"fmt"
	"math"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
	sim "github.com/holdfast-metrics/holdfast/test/kubeletsim"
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

// use is what a container or a node must show: CPU within 10%, and memory to the byte.
type use struct{ milliCores, memory float64 }

// The loads of the node under test, and of its pod's two containers.
var (
	nodeUse  = use{1000, 2 * sim.GiB}
	appUse   = use{200, 200 * sim.MiB}
	proxyUse = use{100, 100 * sim.MiB}
)

// A value is right if it is served to everyone and shows the true use. It may be stale.
func nodeRight(r *rig) error { return right("node", r.nodeView(), nodeUse) }
func podRight(r *rig) error  { return right("pod", r.podView(), appUse, proxyUse) }

func nodeFresh(r *rig) error { return fresh("node", r.nodeView(), nodeUse) }
func podFresh(r *rig) error  { return fresh("pod", r.podView(), appUse, proxyUse) }

func podUses(uses ...use) check {
	return func(r *rig) error { return fresh("pod", r.podView(), uses...) }
}

func nodeStale(reason holdfast.Reason) check {
	return func(r *rig) error { return stale("node", r.nodeView(), reason, nodeUse) }
}

func podStale(reason holdfast.Reason) check {
	return func(r *rig) error { return stale("pod", r.podView(), reason, appUse, proxyUse) }
}

func podMissing(r *rig) error {
	if view := r.podView(); view.Value != nil {
		return fmt.Errorf("pod is served: %+v", *view.Value)
	}
	return nil
}

func diagnosed(cause holdfast.Cause) check {
	return func(r *rig) error {
		if d := r.diagnose(); d.Cause != cause || cause != "" && (d.Explanation == "" || d.Fix == "") {
			return fmt.Errorf("finding is %+v, want cause %q with its fix", d.Finding, cause)
		}
		return nil
	}
}

func fresh(what string, view storage.View, uses ...use) error {
	if view.State != holdfast.StateFresh {
		return fmt.Errorf("%s is %s (%s), want Fresh", what, view.State, view.Cause)
	}
	return near(what, view.Value, uses)
}

func stale(what string, view storage.View, reason holdfast.Reason, uses ...use) error {
	if view.Value == nil || view.State == holdfast.StateFresh || view.Cause.Reason() != reason {
		return fmt.Errorf("%s is %s (%s), want stale with %s", what, view.State, view.Cause, reason)
	}
	return near(what, view.Value, uses)
}

func right(what string, view storage.View, uses ...use) error {
	if view.State != holdfast.StateFresh && view.State != holdfast.StateStale {
		return fmt.Errorf("%s is %s (%s), want it served", what, view.State, view.Cause)
	}
	return near(what, view.Value, uses)
}

func near(what string, value *storage.Value, uses []use) error {
	if len(value.Usage) != len(uses) || value.CPUUnreliable {
		return fmt.Errorf("%s is %+v, want %+v", what, *value, uses)
	}
	for i, want := range uses {
		usage := value.Usage[i]
		if got := float64(usage.NanoCores) / 1e6; math.Abs(got-want.milliCores) > want.milliCores/10 {
			return fmt.Errorf("%s %s uses %.0fm, want %.0fm", what, usage.Name, got, want.milliCores)
		}
		if float64(usage.MemoryBytes) != want.memory {
			return fmt.Errorf("%s %s uses %d bytes, want %.0f", what, usage.Name, usage.MemoryBytes, want.memory)
		}
	}
	return nil
}
