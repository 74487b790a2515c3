package doctor

import (
	"slices"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

// Verdict is the outcome of one check, or of them all.
type Verdict string

// The verdicts.
const (
	Healthy  Verdict = "Healthy"
	Degraded Verdict = "Degraded"
	Unknown  Verdict = "Unknown"
)

// causeUndiagnosed groups the nodes for which no diagnosis could be had.
const causeUndiagnosed holdfast.Cause = "Undiagnosed"

// Report is what an examination found. Its JSON is the output of `-o json`.
type Report struct {
	Verdict Verdict   `json:"verdict"`
	Time    time.Time `json:"time"`
	Checks  []Check   `json:"checks"`
	// ClusterViewLostSince is set while holdfast's watch of nodes or pods is down.
	ClusterViewLostSince time.Time `json:"clusterViewLostSince,omitzero"`
	// ServerPods are the unready pods behind the metrics API's Service.
	ServerPods []ServerPod `json:"serverPods,omitempty"`
	// Nodes is set when all nodes were examined, and Diagnosis when one was.
	Nodes     *NodeCounts         `json:"nodes,omitempty"`
	Diagnosis *holdfast.Diagnosis `json:"diagnosis,omitempty"`
	// NodeConditions are Ready and holdfast's own, as the one Node that was examined has them.
	NodeConditions []NodeCondition `json:"nodeConditions,omitempty"`
	// Problems has one entry for each distinct finding, the widest first.
	Problems []Problem `json:"problems,omitempty"`
	// Autoscalers and Workloads are those that the problems affect, the worst first.
	Autoscalers []AffectedAutoscaler `json:"autoscalers,omitempty"`
	Workloads   []AffectedWorkload   `json:"workloads,omitempty"`
	// StuckAutoscalers are the HPAs that lack a metric, miscount, cannot scale, or are held at maxReplicas.
	StuckAutoscalers []Check `json:"stuckAutoscalers,omitempty"`
	// ExposedAutoscalers are the HPAs that a wedge would stall, as NAMESPACE/NAME. They have no say in the verdict.
	ExposedAutoscalers []string `json:"exposedAutoscalers,omitempty"`
	// Patch gives the one HPA that was examined the metrics that it should have. YAML takes its place if a tool manages the HPA.
	Patch script `json:"patch,omitempty"`
	YAML  script `json:"yaml,omitempty"`
	// Exporters is set when all nodes were examined, and an exporter is turned on.
	Exporters *Exporters `json:"exporters,omitempty"`
	// Hints are advice that is not about one problem.
	Hints []string `json:"hints,omitempty"`
}

// script is text of several lines, for pasting.
type script string

// Exporters says on how many nodes an exporter could stand in for the kubelet. It has no say in the verdict.
type Exporters struct {
	Ready int `json:"ready"`
	// Unready has one entry for each reason why it could not, the widest first.
	Unready []Problem `json:"unready,omitempty"`
}

// Check is one step on the way from a client to the metrics.
type Check struct {
	Subject string  `json:"subject"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
	Fix     string  `json:"fix,omitempty"`
}

// ServerPod says why a pod that should serve the metrics API does not.
type ServerPod struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Node      string `json:"node,omitempty"`
	State     string `json:"state"`
	Detail    string `json:"detail,omitempty"`
	Fix       string `json:"fix"`
}

// NodeCounts counts nodes by what is served for the node itself.
type NodeCounts struct {
	Fresh   int `json:"fresh"`
	Stale   int `json:"stale"`
	Missing int `json:"missing"`
	// Excluded nodes are left out by holdfast's --node-selector.
	Excluded int `json:"excluded"`
	// Virtual nodes report no usage of their own, which is not a fault.
	Virtual int `json:"virtual,omitempty"`
}

// Problem is a cause, its fix, and the nodes that have it.
type Problem struct {
	Cause       holdfast.Cause `json:"cause"`
	Explanation string         `json:"explanation"`
	Fix         string         `json:"fix"`
	// NotReady is set if that is what these Nodes are.
	NotReady bool           `json:"notReady,omitempty"`
	Nodes    []AffectedNode `json:"nodes"`
}

// AffectedNode is one node's share of a problem.
type AffectedNode struct {
	Name       string          `json:"name"`
	State      holdfast.State  `json:"state"`
	Reason     holdfast.Reason `json:"reason,omitempty"`
	StaleSince time.Time       `json:"staleSince,omitzero"`
	// DegradedSince is set while the node is fresh only thanks to a fallback source.
	DegradedSince time.Time `json:"degradedSince,omitzero"`
	// Source names the exporter that the node's value is from, if any.
	Source string `json:"source,omitempty"`
	// StalePods counts the node's pods that are served from held values.
	// WithheldPods counts those of them that controllers no longer get.
	StalePods    int `json:"stalePods,omitempty"`
	WithheldPods int `json:"withheldPods,omitempty"`
	// MissingPods counts the running pods that should have a value by now, and have none.
	MissingPods int    `json:"missingPods,omitempty"`
	Address     string `json:"address,omitempty"`
	Detail      string `json:"detail,omitempty"`
	// ConditionHeldBack is the rule that keeps the Node condition from it.
	ConditionHeldBack *holdfast.HeldBack `json:"conditionHeldBack,omitempty"`
	// CheckedAt is when its exporter was found not to be ready. Only the problems of Exporters have it.
	CheckedAt time.Time `json:"checkedAt,omitzero"`
}

// NodeCondition is one condition of a Node.
type NodeCondition struct {
	Type   string    `json:"type"`
	Status string    `json:"status"`
	Reason string    `json:"reason,omitempty"`
	Since  time.Time `json:"since,omitzero"`
}

// AffectedWorkload is a Deployment or the like, or a pod with no owner, and how its running pods stand.
type AffectedWorkload struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Pods      int    `json:"pods"`
	// Controllers still get the held values of the StalePods. They get nothing measured of the LostPods.
	StalePods int `json:"stalePods"`
	LostPods  int `json:"lostPods"`
}

func (w AffectedWorkload) affected() int { return w.StalePods + w.LostPods }

// AffectedAutoscaler is a HorizontalPodAutoscaler, in its target's namespace.
type AffectedAutoscaler struct {
	Name   string           `json:"name"`
	Target AffectedWorkload `json:"target"`
	// Effect says what it is given now, and why.
	Effect string `json:"effect"`
}

// verdict lets known trouble outweigh what could not be checked.
func (r *Report) verdict() Verdict {
	has := func(verdict Verdict) bool {
		return slices.ContainsFunc(r.Checks, func(check Check) bool { return check.Verdict == verdict })
	}
	switch {
	case has(Degraded) || len(r.Problems)+len(r.Workloads)+len(r.Autoscalers)+len(r.StuckAutoscalers) > 0:
		return Degraded
	case has(Unknown):
		return Unknown
	}
	return Healthy
}
