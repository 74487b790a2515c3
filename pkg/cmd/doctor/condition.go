package doctor

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
)

const (
	// heartbeatOverdue is the 5 minutes after which a leader renews the condition, and room for clocks that differ.
	heartbeatOverdue = 7 * time.Minute
	// removalOverdue is how long after a node's recovery its condition may remain. The leader has its own round.
	removalOverdue = time.Minute
)

// observeNode takes in the node's Node.
func (n *nodeReport) observeNode(node *corev1.Node) {
	n.registered = true
	for _, c := range node.Status.Conditions {
		if c.Type == holdfast.ConditionType && c.Status == corev1.ConditionTrue {
			n.mark = &c
		}
	}
}

// readConditions shows what Kubernetes itself makes of one node. A wedged one often stays Ready.
func (e *examination) readConditions(ctx context.Context, n *nodeReport) {
	node, err := client.Get[corev1.Node](ctx, e.client, client.Query{Version: "v1", Resource: "nodes", Name: n.Name})
	if err != nil {
		e.skipped("the Node's conditions", err)
		return
	}
	n.observeNode(node)
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady || c.Type == holdfast.ConditionType {
			e.report.NodeConditions = append(e.report.NodeConditions, NodeCondition{
				Type: string(c.Type), Status: printable(string(c.Status)), Reason: printable(c.Reason), Since: c.LastTransitionTime.Time,
			})
		}
	}
}

// checkMark reports a condition that no holdfast stands behind. Kubernetes never removes one.
func (e *examination) checkMark(n *nodeReport) {
	if n.mark == nil {
		return
	}
	evidence, fix := "", "Run: "
	switch {
	case e.report.Time.Sub(n.mark.LastHeartbeatTime.Time) > heartbeatOverdue:
		evidence = "no holdfast has renewed it for over " + duration.HumanDuration(heartbeatOverdue)
	case e.server != serverHoldfast:
		evidence, fix = "holdfast does not answer", "If holdfast is not coming back, run: "
	case e.isLeftOut(n):
		evidence = "holdfast's --node-selector leaves the node out"
	case n.diagnosis != nil && !n.isAbnormal() && !e.recoveredLately(n.diagnosis):
		evidence = "the node gives stats"
	default:
		return
	}
	e.fail("Node "+n.Name, holdfast.ConditionType+" is True, though "+evidence+". A remediator may reboot or delete the node for it.",
		fix+"holdfast clear-node-condition "+n.Name)
}

func (e *examination) recoveredLately(d *holdfast.Diagnosis) bool {
	return slices.ContainsFunc(d.Outages, func(outage holdfast.Outage) bool {
		return outage.End.IsZero() || e.report.Time.Sub(outage.End) < removalOverdue
	})
}
