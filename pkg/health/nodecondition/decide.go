package nodecondition

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

const (
	heartbeatInterval = 5 * time.Minute
	// slowAnswer is how long a node may seem down, and only be slow. That does not start other nodes' counts again.
	slowAnswer = 30 * time.Second
)

// nodeState is what is known of one node.
type nodeState struct {
	node *cluster.Node
	// watched is false for a Node that holdfast does not scrape, as when it has left --node-selector.
	watched bool
	// downSince and downSeen bound the span over which its runtime has been seen to be down. They are zero unless it still is.
	downSince, downSeen time.Time
	// seemsDownSince is also set before that is proven. It is enough to count towards a common cause.
	seemsDownSince time.Time
	// lastStats is when its runtime last gave stats.
	lastStats time.Time
	// lockedOut is set if holdfast's own trust, permissions or settings keep it from the kubelet's stats.
	lockedOut bool
}

// stateOf takes the node's snapshot, which is nil if it is not scraped.
func (c *Controller) stateOf(node *cluster.Node, snapshot *storage.Snapshot, now time.Time) nodeState {
	s := nodeState{node: node, watched: snapshot != nil}
	if snapshot == nil || !node.SameBoot(snapshot.Node.UID, snapshot.Node.BootID) {
		return s // the scraper is a moment behind
	}
	assessment := c.Health.Assess(snapshot, now)
	s.downSince, s.downSeen = assessment.RuntimeDown()
	s.lastStats = snapshot.Status.LastStats
	trouble := assessment.Failure()
	if s.isDown() || source.MayBeRuntime(snapshot.Status.Primary, trouble) || trouble != nil && trouble.Cause == holdfast.CauseNoAnswer {
		s.seemsDownSince = snapshot.Status.PingedSince
	}

	// A machine that is being replaced can lose its address, or have it given to another. That is no setting of ours.
	fault, unreachable := assessment.Cause.Info().Fault, assessment.Cause.Reason() == holdfast.ReasonUnreachable
	beingRetried := !snapshot.Status.Of(snapshot.Status.Primary).WaitingSince.IsZero()
	kubeletCannotCheck := trouble != nil && trouble.Status == http.StatusInternalServerError // it has lost kube-apiserver
	s.lockedOut = (fault == holdfast.FaultTrust || fault == holdfast.FaultPermission || fault == holdfast.FaultConfiguration) && !unreachable && !beingRetried && !kubeletCannotCheck
	return s
}

func (s nodeState) isDown() bool       { return !s.downSince.IsZero() }
func (s nodeState) hasCondition() bool { return s.node.Condition != nil && s.node.Condition.True }

// hasBeenDown reports whether the runtime has been seen to be down for a span, counting from no earlier than a moment.
func (s nodeState) hasBeenDown(span time.Duration, from time.Time) bool {
	return s.isDown() && s.downSeen.Sub(s.downSince) >= span && s.downSeen.Sub(from) >= span
}

// fleet is what is known of the nodes as a whole. It is immutable once shared.
type fleet struct {
	// machines counts the nodes of each operating system, leaving out virtual ones.
	machines map[string]int
	// tooManyDown is set while more than a fifth seem down, however briefly.
	tooManyDown bool
	// commonCauseAt is when that last held for longer than a slow answer takes, and doubtAt when holdfast last could not
	// trust what it saw. Each node's count starts again from then, because some take longer than others to show that they have healed.
	commonCauseAt, doubtAt time.Time
	recent                 ledger
}

// fifthOf is how many of so many nodes may be affected. One always may.
func fifthOf(nodes int) int { return max(nodes/5, 1) }

// updatedBy returns the fleet as it is now.
func (f fleet) updatedBy(nodes []nodeState, inDoubt bool, now time.Time) fleet {
	f.machines = map[string]int{}
	machines, down, longDown := 0, 0, 0
	for _, s := range nodes {
		if !s.node.Virtual {
			f.machines[s.node.OS()]++
			machines++
		}
		// One that keeps the condition is probably being repaired. One that only awaits the removal has healed.
		seemsDown, keepsCondition := !s.seemsDownSince.IsZero(), s.hasCondition() && whyRemove(s, true) == ""
		if seemsDown || keepsCondition {
			down++
		}
		if seemsDown && now.Sub(s.seemsDownSince) >= slowAnswer || keepsCondition {
			longDown++
		}
	}
	f.tooManyDown = down > fifthOf(machines)
	if longDown > fifthOf(machines) {
		f.commonCauseAt = now
	}
	if inDoubt {
		f.doubtAt = now
	}
	return f
}

// rule is why a node does not get the condition, though its runtime has been down for long enough. The names are public.
type rule string

const (
	manyAtOnce  rule = "ManyAtOnce"
	manyInARow  rule = "ManyInARow"
	inDoubt     rule = "HoldfastInDoubt"
	writeFailed rule = "WriteFailed"
)

func (r rule) explanation() string {
	switch r {
	case manyAtOnce:
		return "More than a fifth of the nodes are down at once, or were a moment ago. That points to a common cause, which repairs would not mend."
	case manyInARow:
		return "A fifth of the nodes with this operating system have got the condition in the last hour. Look for a common cause."
	case inDoubt:
		return "holdfast has lately been paused, slow or cut off from kube-apiserver, so it has started counting again."
	default:
		return "The Node or the Lease cannot be written. holdfast's log has the error."
	}
}

// action is a write to a Node.
type action uint8

const (
	leave action = iota
	set
	renew
	remove
)

// decision is what should happen to one node.
type decision struct {
	action action
	// condition is what set and renew write, and reason says why remove does.
	condition *cluster.NodeCondition
	reason    string
	heldBack  rule
}

// decide is pure. after is how long a runtime must have been down.
func decide(s nodeState, f fleet, after time.Duration, now time.Time) decision {
	switch {
	case s.hasCondition():
		return decideForStanding(s, now.Sub(f.doubtAt) < after, now)
	case !s.hasBeenDown(after, time.Time{}) && s.node.Condition != nil:
		return decision{action: remove, reason: "it was not True"}
	case !s.hasBeenDown(after, time.Time{}):
		return decision{}
	case f.tooManyDown || !s.hasBeenDown(after, f.commonCauseAt):
		return decision{heldBack: manyAtOnce}
	case !s.hasBeenDown(after, f.doubtAt):
		return decision{heldBack: inDoubt}
	case !f.recent.hasRoomFor(s.node, f.machines[s.node.OS()], now):
		return decision{heldBack: manyInARow}
	}
	message := fmt.Sprintf("The kubelet has given no stats for %s, because the container runtime hangs or fails. Run: holdfast doctor %s.", after, s.node.Name)
	return decision{action: set, condition: &cluster.NodeCondition{True: true, Since: now, Heartbeat: now, Message: message + bootNote(s.node)}}
}

func decideForStanding(s nodeState, latelyInDoubt bool, now time.Time) decision {
	has := *s.node.Condition
	switch reason := whyRemove(s, latelyInDoubt); {
	case reason != "":
		return decision{action: remove, reason: reason}
	case now.Sub(has.Heartbeat) >= heartbeatInterval:
		has.Heartbeat = now
		return decision{action: renew, condition: &has}
	default:
		return decision{}
	}
}

// whyRemove returns "" for a node with the condition that has only gone quiet. It is
// probably being repaired, and a remediator would take the removal for recovery.
func whyRemove(s nodeState, latelyInDoubt bool) string {
	switch {
	case !s.watched:
		return "holdfast no longer watches the node"
	case !strings.HasSuffix(s.node.Condition.Message, bootNote(s.node)):
		return "the node has rebooted"
	case !s.isDown() && s.lastStats.After(s.node.Condition.Since):
		return "the kubelet gives stats again"
	case !s.isDown() && s.lockedOut && !latelyInDoubt: // every kubelet refuses holdfast while kube-apiserver is away
		return "holdfast's own trust, permissions or settings now keep it from the stats"
	default:
		return ""
	}
}

// bootNote ends the message. It lets any later process tell that the machine has rebooted since.
func bootNote(node *cluster.Node) string { return " Boot ID: " + holdfast.Printable(node.BootID) }
