// Package nodecondition sets the Node condition KubeletStatsUnavailable while a node's container runtime is down.
//
// A remediator may reboot or delete the machine for it. So when in doubt, it is not set.
package nodecondition

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

const (
	sweepInterval     = time.Second
	heartbeatInterval = 5 * time.Minute
	// No new node gets the condition while that would give it to more than one node in oneIn. One node always may.
	oneIn = 5
	// watchDelay is how long our own write is trusted over the watch of Nodes, which may not show it yet.
	watchDelay = 30 * time.Second
	// writeBackOff is the pause after a write has failed.
	writeBackOff = 10 * time.Second
	// writesPerSweep is what client-go lets through in a second. More would queue, and be made on old evidence.
	writesPerSweep = 5
)

// Config is what a Controller works with.
type Config struct {
	// After is how long a runtime must have been down.
	After time.Duration
	Store *storage.Store
	// Node returns the Node as the API has it now, or nil.
	Node func(name string) *sample.Node
	// Congested reports whether most kubelets answer slowly, which may be holdfast's own fault.
	Congested func(now time.Time) bool
	// Write gives a Node the condition, or removes it given nil.
	Write func(context.Context, *sample.Node, *sample.NodeCondition) error
}

// Controller decides which Nodes have the condition. Every replica watches, so that a new leader need not start counting anew.
type Controller struct {
	Config
	downSince map[boot]time.Time
	// written has our recent writes, by node UID.
	written map[string]write
	// marked has the nodes that had the condition when they were last seen, by name.
	marked      map[string]standing
	pausedUntil time.Time
	// atLimit is whether a node was denied the condition at the last sweep, so that this is logged once.
	atLimit bool
}

// boot is one life of a machine.
type boot struct{ uid, id string }

type write struct {
	condition *sample.NodeCondition
	at        time.Time
}

// New returns a controller that does nothing until it is Run.
func New(config Config) *Controller {
	return &Controller{Config: config, written: map[string]write{}, marked: map[string]standing{}}
}

// Run sweeps until ctx ends. It writes only while isLeader says so.
func (c *Controller) Run(ctx context.Context, isLeader func() bool) {
	wait.UntilWithContext(ctx, func(ctx context.Context) { c.sweep(ctx, isLeader, time.Now()) }, sweepInterval)
}

// standing is one node at one sweep.
type standing struct {
	node *sample.Node
	has  *sample.NodeCondition
	evidence
	// downSince is zero unless the runtime has been down, without a break, for as long as we could tell.
	downSince time.Time
}

func (c *Controller) sweep(ctx context.Context, isLeader func() bool, now time.Time) {
	inDoubt := c.Store.PausedLately(now) || c.Congested(now)
	if inDoubt {
		c.downSince = nil // timeouts prove nothing now, so all counting starts again
	}
	maps.DeleteFunc(c.written, func(_ string, w write) bool { return now.Sub(w.at) >= watchDelay })
	nodes, marked := c.survey(now)
	room, writes, atLimit := max(len(nodes)/oneIn, 1)-marked, 0, false
	for _, s := range slices.Concat(c.departed(nodes, now), nodes) {
		wanted := c.wanted(s, now)
		if wanted == s.has || inDoubt && wanted != nil || !isLeader() || now.Before(c.pausedUntil) {
			continue
		}
		if wanted != nil && !isTrue(s.has) {
			if room--; room < 0 {
				atLimit = true
				continue
			}
		}
		if writes++; writes <= writesPerSweep {
			c.write(ctx, s, wanted, now)
		}
	}
	if atLimit && !c.atLimit {
		klog.FromContext(ctx).Error(nil, "No more nodes get the Node condition, because a fifth have it. Look for a common cause.", "condition", sample.ConditionType)
	}
	c.atLimit = atLimit
}

// survey returns every node, those that have been down longest first, and how many have the condition.
func (c *Controller) survey(now time.Time) (nodes []standing, marked int) {
	downSince := map[boot]time.Time{}
	for _, snapshot := range c.Store.All() {
		node := c.Node(snapshot.Node.Name)
		if node == nil || !node.SameBoot(snapshot.Node.UID, snapshot.Node.BootID) {
			continue // the scraper is a moment behind
		}
		s := standing{node: node, has: node.Condition, evidence: evidenceOf(snapshot, c.Store.Policy().RequestTimeout, now)}
		if w, recent := c.written[node.UID]; recent {
			s.has = w.condition
		}
		if life := (boot{node.UID, node.BootID}); s.down {
			if s.downSince = c.downSince[life]; !s.downSince.After(s.contradicted) {
				s.downSince = now
			}
			downSince[life] = s.downSince
		}
		if isTrue(s.has) {
			marked++
		}
		nodes = append(nodes, s)
	}
	c.downSince = downSince
	slices.SortFunc(nodes, func(a, b standing) int { return a.downSince.Compare(b.downSince) })
	return nodes, marked
}

// departed returns the nodes that had the condition when they left --node-selector or the cluster.
// Nothing would ever remove it from them otherwise.
func (c *Controller) departed(present []standing, now time.Time) (gone []standing) {
	for _, s := range present {
		if delete(c.marked, s.node.Name); isTrue(s.has) {
			c.marked[s.node.Name] = s
		}
	}
	for name, s := range c.marked {
		if c.Node(name) == nil {
			gone = append(gone, standing{node: s.node, has: s.has, evidence: evidence{contradicted: now}})
		}
	}
	return gone
}

// wanted returns the condition that the node should have. It returns s.has itself if nothing is to be written.
func (c *Controller) wanted(s standing, now time.Time) *sample.NodeCondition {
	switch {
	case !isTrue(s.has) && s.down && now.Sub(s.downSince) >= c.After:
		message := fmt.Sprintf("The kubelet has given no stats for %s, because the container runtime hangs or fails. Run: holdfast doctor %s.", c.After, s.node.Name)
		return &sample.NodeCondition{True: true, Since: now, Heartbeat: now, Message: message + bootNote(s.node)}
	case !isTrue(s.has):
		return nil
	case !strings.HasSuffix(s.has.Message, bootNote(s.node)), !s.down && !s.contradicted.IsZero():
		return nil // the node has rebooted, or recovered, or has some other fault now
	case s.down && now.Sub(s.has.Heartbeat) >= heartbeatInterval:
		renewed := *s.has
		renewed.Heartbeat = now
		return &renewed
	default:
		return s.has // which includes a process that has only just started, and cannot tell yet
	}
}

// bootNote ends the message. It lets any later process tell that the machine has rebooted since.
func bootNote(node *sample.Node) string { return " Boot ID: " + sample.Printable(node.BootID) }

func isTrue(condition *sample.NodeCondition) bool { return condition != nil && condition.True }

func (c *Controller) write(ctx context.Context, s standing, wanted *sample.NodeCondition, now time.Time) {
	logger := klog.FromContext(ctx).WithValues("node", s.node.Name, "condition", sample.ConditionType)
	if err := c.Write(ctx, s.node, wanted); err != nil {
		logger.Error(err, "Cannot write the Node condition", "fix", "Grant patch on nodes/status, as the chart's nodeCondition.after does.")
		c.pausedUntil = now.Add(writeBackOff)
		return
	}
	c.written[s.node.UID] = write{wanted, now}
	if wanted == nil {
		delete(c.marked, s.node.Name)
	}
	if isTrue(wanted) != isTrue(s.has) {
		logger.Info("Changed the Node condition", "set", isTrue(wanted))
	}
}
