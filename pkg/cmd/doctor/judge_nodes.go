package doctor

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

const (
	// heartbeatOverdue is the 5 minutes after which a leader renews the condition, and room for clocks that differ.
	heartbeatOverdue = 7 * time.Minute
	// removalOverdue is how long after a node's recovery its condition may remain. The leader has its own round.
	removalOverdue = time.Minute

	windowsExporterHint = "With windows_exporter, holdfast would have kept the stale Windows nodes and their pods live while their kubelets give nothing. " +
		"Set --windows-exporter-port: docs/exporters.md says how."
)

func isNodeName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

func (j judgement) viewIsLost() bool { return !j.report.ClusterViewLostSince.IsZero() }

// isLeftOut reports whether holdfast knows nothing of a node, though its view of the cluster is current.
func (j judgement) isLeftOut(n *node) bool { return isNotFound(n.err) && !j.viewIsLost() }

// judgeHoldfast records what every diagnosis tells of holdfast itself.
func (j judgement) judgeHoldfast() {
	const subject = "holdfast's view of the cluster"
	if j.witness.err != nil {
		j.unread(subject, j.witness.err)
	}
	if since := j.report.ClusterViewLostSince; j.viewIsLost() {
		j.fail(subject, "out of date since "+utc(since)+", for "+span(since, j.now)+", so newer pods and nodes have no metrics",
			holdfast.CauseViewOutOfDate.Info().Kubelet.Fix)
	}
	if why := j.anyDiagnosis(func(n *node) bool { return n.ConditionLeaderless != "" }).ConditionLeaderless; why != "" {
		j.fail("Node condition "+holdfast.ConditionType, "is turned on, but no replica writes it", why)
	}
}

// judgeNodes counts the nodes, and enters those in trouble under their problems.
func (j judgement) judgeNodes() {
	if j.nodesErr != nil {
		j.unread("Nodes", j.nodesErr)
	}
	if j.nodeMetricsErr != nil {
		j.unanswered("Node metrics", j.nodeMetricsErr)
	}
	j.judgeHoldfast()
	for _, n := range j.nodes {
		j.judgeCondition(n)
	}
	if j.server == serverDown || j.nodeMetricsErr != nil {
		return
	}
	counts := &NodeCounts{}
	for _, n := range j.nodes {
		switch {
		case n.Deleted && !j.viewIsLost():
			continue
		case n.State == holdfast.StateMissing && j.isLeftOut(n):
			counts.Excluded++
			continue
		case n.Virtual:
			counts.Virtual++
		case n.State == holdfast.StateMissing:
			counts.Missing++
		case n.State == holdfast.StateFresh:
			counts.Fresh++
		default:
			counts.Stale++
		}
		j.addProblem(n)
	}
	if j.report.Nodes = counts; *counts == (NodeCounts{Excluded: counts.Excluded}) {
		j.cannotTell("Nodes", "none was examined", "Check doctor's --selector and holdfast's --node-selector against: kubectl get nodes --show-labels")
	}
	slices.SortStableFunc(j.report.Problems, widestFirst)
	j.judgeExporters()
}

func (j judgement) judgeNode() {
	n := j.nodes[0]
	subject := "Node " + n.name
	j.judgeHoldfast()
	j.skipped("the Node's conditions", j.nodesErr)
	for _, c := range n.conditions {
		if c.Type == corev1.NodeReady || c.Type == holdfast.ConditionType {
			j.report.NodeConditions = append(j.report.NodeConditions, NodeCondition{Type: string(c.Type), Status: string(c.Status), Reason: c.Reason, Since: c.LastTransitionTime.Time})
		}
	}
	j.judgeCondition(n)
	switch {
	case !isNodeName(n.name):
		j.cannotTell(subject, "not a node's name", "Take the name from: kubectl get nodes")
	case n.isDiagnosed:
		j.report.Diagnosis = new(n.Diagnosis)
		if n.mayBeGone() && n.Exporter != nil {
			j.report.Diagnosis.Exporter = new(*n.Exporter)
			j.report.Diagnosis.Exporter.Fix = ""
		}
		j.addProblem(n)
	case j.isLeftOut(n):
		j.cannotTell(subject, "unknown to holdfast", "Check the name, and whether holdfast's --node-selector leaves the node out.")
	case isNotFound(n.err):
		j.cannotTell(subject, "not in holdfast's view of the cluster", "")
	case n.err != nil:
		j.unanswered(subject, n.err)
	}
}

func (n *node) isNotReady() bool {
	ready := n.condition(corev1.NodeReady).Status
	return ready != "" && ready != corev1.ConditionTrue
}

// mayBeGone holds for a NotReady node that is silent. That is no sign of the network, and neither is its exporter's silence.
func (n *node) mayBeGone() bool {
	return n.isNotReady() && (n.Cause == holdfast.CauseUnreachable || n.Cause == holdfast.CauseNoAnswer)
}

// addProblem enters a node under its problem, if it has one.
func (j judgement) addProblem(n *node) {
	finding := n.Finding
	switch {
	case !n.inTrouble():
		return
	case j.viewIsLost() && (isNotFound(n.err) || n.Deleted):
		meaning := holdfast.CauseViewOutOfDate.Info().Kubelet
		finding = holdfast.Finding{Cause: holdfast.CauseViewOutOfDate, Explanation: meaning.Explanation, Fix: meaning.Fix, Detail: "holdfast has not heard of this node"}
	case n.err != nil:
		finding = holdfast.Finding{Cause: causeUndiagnosed, Explanation: "The node's diagnosis could not be read.", Fix: fixForRead(n.err), Detail: n.err.Error()}
	case !n.isDiagnosed:
		finding = holdfast.Finding{Cause: causeUndiagnosed, Explanation: "The server has no metrics for the node, and does not say why.", Fix: fixForOther}
	case n.Cause == "":
		finding = holdfast.Finding{Cause: causeUndiagnosed, Explanation: "holdfast names no cause.", Fix: "Ask again after one --metric-resolution."}
	}
	problem := Problem{Cause: finding.Cause, Explanation: finding.Explanation, Fix: finding.Fix, NotReady: n.isNotReady()}
	if problem.NotReady {
		problem.Explanation = "The Node is NotReady. " + problem.Explanation
	}
	if n.mayBeGone() {
		problem.Fix = "Check that the machine and its kubelet run. If the machine is gone for good, delete its Node."
	}
	share := AffectedNode{
		Name: n.name, Detail: finding.Detail, State: n.State, Reason: n.Reason, StaleSince: n.StaleSince, Address: n.Address,
		DegradedSince: n.DegradedSince, Source: n.Source, ConditionHeldBack: n.ConditionHeldBack,
	}
	for _, pod := range n.Pods {
		if pod.State != holdfast.StateMissing {
			share.StalePods++
		}
		if pod.State == holdfast.StateWithheld {
			share.WithheldPods++
		}
		if n.misses(pod) {
			share.MissingPods++
		}
	}
	j.report.Problems = withNode(j.report.Problems, problem, share)
	j.hint(only(n.Exporter == nil && n.OS == "windows" && n.State == holdfast.StateStale && !n.mayBeGone(), windowsExporterHint))
}

// withNode adds a node to the one of the problems that has the same words.
func withNode(problems []Problem, problem Problem, node AffectedNode) []Problem {
	at := slices.IndexFunc(problems, func(known Problem) bool {
		return known.Cause == problem.Cause && known.Explanation == problem.Explanation && known.Fix == problem.Fix
	})
	if at < 0 {
		at, problems = len(problems), append(problems, problem)
	}
	problems[at].Nodes = append(problems[at].Nodes, node)
	return problems
}

func widestFirst(a, b Problem) int { return len(b.Nodes) - len(a.Nodes) }

// judgeCondition reports a Node condition that no holdfast stands behind. Kubernetes never removes one.
func (j judgement) judgeCondition(n *node) {
	recoveredLately := slices.ContainsFunc(n.Outages, func(outage holdfast.Outage) bool {
		return outage.End.IsZero() || j.now.Sub(outage.End) < removalOverdue
	})
	evidence, fix := "", "Run: "
	switch condition := n.condition(holdfast.ConditionType); {
	case condition.Status != corev1.ConditionTrue:
		return
	case j.now.Sub(condition.LastHeartbeatTime.Time) > heartbeatOverdue:
		evidence = "no holdfast has renewed it for over " + duration.HumanDuration(heartbeatOverdue)
	case j.server != serverHoldfast:
		evidence, fix = "holdfast does not answer", "If holdfast is not coming back, run: "
	case j.isLeftOut(n):
		evidence = "holdfast's --node-selector leaves the node out"
	case n.isDiagnosed && !n.isAbnormal() && !recoveredLately:
		evidence = "the node gives stats"
	default:
		return
	}
	j.fail("Node "+n.name, holdfast.ConditionType+" is True, though "+evidence+". A remediator may reboot or delete the node for it.", fix+"holdfast clear-node-condition "+n.name)
}

// judgeExporters gives a node that was not diagnosed the words of an earlier one of its kind.
func (j judgement) judgeExporters() {
	found, problems := &Exporters{}, map[exporterKind]Problem{}
	for _, n := range j.nodes {
		kind, share := n.exporter, AffectedNode{Name: n.name, State: n.State}
		switch own := n.Exporter; {
		case own != nil && own.Ready, own == nil && kind.state == exporterReady:
			found.Ready++
		case n.mayBeGone():
		case own != nil:
			share.CheckedAt, share.Detail, kind.state = own.CheckedAt, own.Detail, string(own.Cause)
			problems[kind] = Problem{Cause: own.Cause, Explanation: own.Explanation, Fix: own.Fix}
			found.Unready = withNode(found.Unready, problems[kind], share)
		case kind.state != "":
			if problems[kind].Cause == "" {
				problems[kind] = Problem{Cause: holdfast.Cause(kind.state), Explanation: "The exporter is not ready.", Fix: "Run: holdfast doctor " + n.name}
			}
			found.Unready = withNode(found.Unready, problems[kind], share)
		}
	}
	if found.Ready > 0 || len(found.Unready) > 0 {
		slices.SortStableFunc(found.Unready, widestFirst)
		j.report.Exporters = found
	}
}
