package nodecondition

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
)

// work takes nodes from the queue until that is shut down. A failure backs off for its node alone.
func (c *Controller) work(ctx context.Context) {
	for name, shutDown := c.queue.Get(); !shutDown; name, shutDown = c.queue.Get() {
		switch err := c.sync(ctx, name); {
		case err == nil, ctx.Err() != nil:
			c.queue.Forget(name)
		case errors.Is(err, errNotLeader), apierrors.IsConflict(err):
			c.queue.AddRateLimited(name)
		default:
			klog.FromContext(ctx).Error(err, "Cannot write the Node condition", "node", name, "condition", holdfast.ConditionType,
				"fix", "Grant patch on nodes/status, as the chart's nodeCondition.after does, and look for an admission policy that refuses it.")
			c.queue.AddRateLimited(name)
		}
		c.queue.Done(name)
	}
}

// sync decides again, on the Node as kube-apiserver has it. The watch may not show our own last write yet.
func (c *Controller) sync(outer context.Context, name string) error {
	ctx, cancel := context.WithTimeout(outer, writeTimeout)
	defer cancel()
	live, err := c.Nodes.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		c.remember(name, false)
		return nil
	}
	if err != nil {
		return err
	}

	now, node := time.Now(), cluster.SlimNode(live)
	state := c.stateOf(node, c.Health.Store.Get(name), now)
	f := c.remember(name, state.hasCondition())
	d := decide(state, f, c.After, now)
	switch d.action {
	case leave:
		return nil
	case set:
		err = c.prepareToSet(ctx, live, d.condition, f.machines[node.OS()])
	case renew, remove:
		_, err = c.Lease.confirm(ctx)
	}
	if errors.Is(err, errNoRoom) {
		return nil // the next sweep says so
	}
	if err != nil {
		return err
	}
	if err := patch(ctx, c.Nodes, live, d.condition, metav1.PatchOptions{}); err != nil {
		return err
	}
	c.remember(name, d.condition != nil)
	c.reports.announceWrite(outer, node, d)
	return nil
}

// prepareToSet takes one of the hour's places. A dry run comes first, so that a Node which refuses its patch uses up none.
func (c *Controller) prepareToSet(ctx context.Context, live *corev1.Node, condition *cluster.NodeCondition, machines int) error {
	if err := patch(ctx, c.Nodes, live, condition, metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}); err != nil {
		return err
	}
	return c.Lease.reserve(ctx, cluster.SlimNode(live), machines)
}

// remember notes whether a Node has the condition, and returns the fleet as of the last sweep.
func (c *Controller) remember(name string, hasCondition bool) fleet {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.withCondition, name)
	if hasCondition {
		c.withCondition[name] = true
	}
	return c.fleet
}
