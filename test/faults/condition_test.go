package faults

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/holdfast-metrics/holdfast/internal/health/nodecondition"
	"github.com/holdfast-metrics/holdfast/pkg/sample"
	sim "github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

const conditionAfter = 3 * time.Minute

// conditions stands in for the Nodes' status. test/e2e has the real thing.
type conditions struct {
	congested, deselected atomic.Bool
	mu                    sync.Mutex
	on                    map[string]*sample.NodeCondition
	writes                int
}

func (r *rig) watchConditions() *conditions {
	c := &conditions{on: map[string]*sample.NodeCondition{}}
	go nodecondition.New(nodecondition.Config{
		After: conditionAfter, Store: r.store, Congested: func(time.Time) bool { return c.congested.Load() },
		Node: func(name string) *sample.Node {
			c.mu.Lock()
			defer c.mu.Unlock()
			if r.cluster.Node(name) == nil || c.deselected.Load() {
				return nil
			}
			node := *r.cluster.Node(name)
			node.Condition = c.on[name]
			return &node
		},
		Write: func(_ context.Context, node *sample.Node, condition *sample.NodeCondition) error {
			c.mu.Lock()
			defer c.mu.Unlock()
			if c.on[node.Name], c.writes = condition, c.writes+1; condition == nil {
				delete(c.on, node.Name)
			}
			return nil
		},
	}).Run(r.Context(), func() bool { return true })
	return c
}

// are passes if so many nodes have the condition, after so many writes.
func (c *conditions) are(nodes, writes int) check {
	return func(*rig) error {
		c.mu.Lock()
		defer c.mu.Unlock()
		if len(c.on) != nodes || c.writes != writes {
			return fmt.Errorf("%d nodes have the condition after %d writes, want %d after %d", len(c.on), c.writes, nodes, writes)
		}
		return nil
	}
}

func TestTheConditionFollowsTheRuntime(t *testing.T) {
	for name, runtime := range map[string]sim.Runtime{"hung": sim.Hung, "crashed": sim.Crashed} {
		for cure, apply := range map[string]func(*rig){"heals": func(r *rig) { r.Heal() }, "reboots": func(r *rig) { r.Reboot(); r.report() }} {
			onBoth(t, name+" and "+cure, func(r *rig) {
				c := r.watchConditions()
				r.warmUp()
				r.SetFaults(sim.Faults{Runtime: runtime})
				r.expect(conditionAfter, c.are(0, 0))
				r.wait(round + 2*timeout + 2*time.Second)
				r.expect(4*time.Minute, c.are(1, 1))
				r.wait(time.Minute)
				r.expect(time.Second, c.are(1, 2)) // the heartbeat
				apply(r)
				r.wait(round + time.Second)
				r.expect(2*time.Minute, c.are(0, 3))
			})
		}
	}
}

func TestTheConditionIsNotLeftBehind(t *testing.T) {
	for name, change := range map[string]func(*rig, *conditions){
		"the node heals while holdfast is slow": func(r *rig, c *conditions) { c.congested.Store(true); r.Heal() },
		"the node leaves the selector":          func(_ *rig, c *conditions) { c.deselected.Store(true) },
	} {
		onBoth(t, name, func(r *rig) {
			c := r.watchConditions()
			r.warmUp()
			r.hang()
			r.wait(conditionAfter + time.Minute)
			r.expect(time.Second, c.are(1, 1))
			change(r, c)
			r.wait(round + time.Second)
			r.expect(time.Minute, c.are(0, 2))
		})
	}
}

func TestTheConditionIsNeverSetInDoubt(t *testing.T) {
	status := func(code int) func(*rig, *conditions) {
		return func(r *rig, _ *conditions) { r.spoil(sim.ReplyFault{Status: code}) }
	}
	for name, fault := range map[string]func(*rig, *conditions){
		"401": status(http.StatusUnauthorized), "403": status(http.StatusForbidden), "404": status(http.StatusNotFound),
		"429": status(http.StatusTooManyRequests), "a proxy's 502": status(http.StatusBadGateway),
		"a proxy's late 504": func(r *rig, _ *conditions) {
			r.spoil(sim.ReplyFault{Status: http.StatusGatewayTimeout, Delay: time.Minute})
		},
		"a body that stalls": func(r *rig, _ *conditions) { r.spoil(sim.ReplyFault{Body: sim.Stalled}) },
		"a closed port":      func(r *rig, _ *conditions) { r.unplug() },
		"frozen samples":     func(r *rig, _ *conditions) { r.SetFaults(sim.Faults{Frozen: true}) },
		"a slow kubelet":     func(r *rig, _ *conditions) { r.spoil(sim.ReplyFault{Delay: 100 * time.Second}) },
		"only the summary fails": func(r *rig, _ *conditions) {
			r.spoil(sim.ReplyFault{On: []sim.Endpoint{sim.Summary}, RuntimeError: true})
		},
		"every other round fails": func(r *rig, _ *conditions) { r.spoil(everyOtherRound(sim.ReplyFault{RuntimeError: true})) },
		"holdfast is slow":        func(r *rig, c *conditions) { c.congested.Store(true); r.hang() },
		"holdfast is paused":      func(r *rig, _ *conditions) { r.store.Heartbeat(time.Now()); r.hang() }, // and no heartbeat follows
	} {
		onBoth(t, name, func(r *rig) {
			c := r.watchConditions()
			r.warmUp()
			fault(r, c)
			r.expect(3*conditionAfter, c.are(0, 0))
		})
	}
}

func TestAtMostAFifthOfTheNodesGetTheCondition(t *testing.T) {
	for nodes, want := range map[int]int{3: 1, 24: 4} {
		run(t, fmt.Sprint(nodes, " nodes"), func(r *rig) {
			for i := range nodes - 1 {
				r.add(sim.Node{Name: fmt.Sprint("other-", i), Addresses: internalIPs(fmt.Sprint("127.0.1.", i))})
			}
			c := r.watchConditions()
			r.warmUp()
			for _, k := range r.kubelets {
				k.SetFaults(sim.Faults{Runtime: sim.Hung})
			}
			r.wait(conditionAfter + time.Minute)
			r.expect(3*time.Minute, c.are(want, want))
		})
	}
}
