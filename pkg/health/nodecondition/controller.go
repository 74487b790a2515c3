// Package nodecondition sets the Node condition KubeletStatsUnavailable while a node's container runtime is down.
//
// A remediator may reboot or delete the machine for it. So when in doubt, it is not set.
// decide.go has the rules, as a pure function. This file finds the nodes that need a write, and write.go makes it.
package nodecondition

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/health"
	"github.com/holdfast-metrics/holdfast/pkg/health/report"
)

const (
	sweepInterval = time.Second
	// A node's write is tried again after a wait that doubles between these.
	firstBackOff, longestBackOff = time.Second, 30 * time.Second
)

// Config is what a Controller works with.
type Config struct {
	// After is how long a runtime must have been down.
	After  time.Duration
	Health *health.Tracker
	// Node returns the Node as the watch has it, or nil.
	Node func(name string) *cluster.Node
	// Congested reports whether most kubelets answer slowly, which may be holdfast's own fault.
	Congested func(now time.Time) bool
	Nodes     Nodes
	Lease     *Lease
	Events    report.Writer
}

// Controller decides which Nodes have the condition. Every replica decides, so that each can say
// what holds a node back, and so that a new leader need not start counting anew. Only the leader writes.
type Controller struct {
	Config
	// queue has the names of the nodes that may need a write.
	queue   workqueue.TypedRateLimitingInterface[string]
	reports *reports

	mu    sync.Mutex
	fleet fleet
	// withCondition has the nodes that were seen with the condition, until kube-apiserver shows them without it.
	// It is how one that has left --node-selector is remembered.
	withCondition map[string]bool
}

// New returns a controller that does nothing until it is Run.
func New(config Config, registry prometheus.Registerer) *Controller {
	return &Controller{Config: config, reports: newReports(config.Events, config.Lease, registry), withCondition: map[string]bool{}}
}

// Run competes for the Lease and keeps the condition up to date, until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	c.queue = workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](firstBackOff, longestBackOff))
	var running sync.WaitGroup
	running.Go(func() { c.Lease.run(ctx) })
	running.Go(func() { wait.UntilWithContext(ctx, c.Lease.look, retryPeriod) })
	running.Go(func() { c.work(ctx) })
	wait.UntilWithContext(ctx, c.sweep, sweepInterval)
	c.queue.ShutDown()
	running.Wait()
}

// AddTo says in a node's diagnosis what keeps the condition from it.
func (c *Controller) AddTo(d *holdfast.Diagnosis) {
	d.ConditionHeldBack, d.ConditionLeaderless = c.reports.of(d.Node), c.Lease.whyLeaderless()
}

// sweep decides for every node, and queues those that need a write. Those that have been down longest come first.
func (c *Controller) sweep(ctx context.Context) {
	now, isLeader := time.Now(), c.Lease.seemsHeld()
	var nodes []nodeState
	for _, snapshot := range c.Health.Store.All() {
		if node := c.Node(snapshot.Node.Name); node != nil {
			nodes = append(nodes, c.stateOf(node, snapshot, now))
		}
	}
	f := c.updateFleet(nodes, now)
	nodes = slices.DeleteFunc(nodes, func(s nodeState) bool { return !s.isDown() && s.node.Condition == nil })
	slices.SortFunc(nodes, func(a, b nodeState) int { return a.downSince.Compare(b.downSince) })

	var held []heldNode
	for _, s := range nodes {
		d := decide(s, f, c.After, now)
		if d.action == set && isLeader && c.queue.NumRequeues(s.node.Name) > 1 { // the first failure may be a mere conflict
			d.heldBack = writeFailed
		}
		if d.heldBack != "" {
			held = append(held, heldNode{s.node, d.heldBack})
		}
		if d.action != leave && isLeader {
			c.enqueue(s.node.Name)
		}
	}
	for _, name := range c.noLongerSeenWithCondition() {
		c.enqueue(name)
	}
	c.reports.update(held)
	if isLeader {
		c.reports.announceOne(ctx)
	}
}

// enqueue leaves a node that is backed off to come back in its own time.
func (c *Controller) enqueue(name string) {
	if c.queue.NumRequeues(name) == 0 {
		c.queue.Add(name)
	}
}

func (c *Controller) updateFleet(nodes []nodeState, now time.Time) fleet {
	own := c.Health.Self.At(now)
	doubt := !own.PausedAt.IsZero() || c.Congested(now) || !own.WatchLostSince.IsZero()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range nodes {
		if s.hasCondition() {
			c.withCondition[s.node.Name] = true
		}
	}
	c.fleet = c.fleet.updatedBy(nodes, doubt, now)
	c.fleet.recent = c.Lease.seen.Load().recent
	return c.fleet
}

// noLongerSeenWithCondition returns the nodes that had the condition, and that the watch now shows without it, or not at all.
func (c *Controller) noLongerSeenWithCondition() (names []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name := range c.withCondition {
		if node := c.Node(name); node == nil || node.Condition == nil {
			names = append(names, name)
		}
	}
	return names
}
