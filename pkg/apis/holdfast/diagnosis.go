package holdfast

import "time"

// State sums up what is served for a node or a pod.
type State string

// The states of a node or a pod.
const (
	StateFresh State = "Fresh"
	StateStale State = "Stale"
	// StateWithheld is a stale pod that interactive clients still get, and controllers do not.
	StateWithheld State = "Withheld"
	// StateMissing means that nothing is served to anyone.
	StateMissing State = "Missing"
)

// Diagnosis is the body of the diagnosis subresource. Times are on holdfast's
// clock, except Timestamp.
type Diagnosis struct {
	Node string `json:"node"`
	OS   string `json:"os"`
	// Address is the host and port in use, or else the last one tried.
	Address string `json:"address,omitempty"`

	State State `json:"state"`
	// Deleted marks the last diagnosis of a node that no longer exists.
	Deleted       bool      `json:"deleted,omitempty"`
	Timestamp     time.Time `json:"timestamp,omitzero"`
	StaleSince    time.Time `json:"staleSince,omitzero"`
	Reason        Reason    `json:"reason,omitempty"`
	CPUUnreliable bool      `json:"cpuUnreliable,omitempty"`
	// DegradedSince is set while the node is fresh only thanks to a fallback source.
	DegradedSince time.Time `json:"degradedSince,omitzero"`
	// Virtual marks a virtual node that answers and reports no usage of its own. It is Missing, with no fault.
	Virtual bool `json:"virtual,omitempty"`

	// Source names the exporter that the node's value is from, if any.
	Source string `json:"source,omitempty"`

	Finding
	// ClusterViewLostSince is set while holdfast's watch of nodes or pods is down. Every node's diagnosis then has it.
	ClusterViewLostSince time.Time `json:"clusterViewLostSince,omitzero"`
	// ConditionHeldBack says why the node does not get the Node condition, though its runtime has been down for long enough.
	ConditionHeldBack *HeldBack `json:"conditionHeldBack,omitempty"`
	// ConditionLeaderless says why no replica writes the Node condition, though that is turned on. Every node's diagnosis then has it.
	ConditionLeaderless string `json:"conditionLeaderless,omitempty"`
	// Exporter is nil unless one is turned on for the node.
	Exporter *ExporterDiagnosis `json:"exporter,omitempty"`

	Endpoints   []EndpointDiagnosis `json:"endpoints"`
	NextAttempt time.Time           `json:"nextAttempt,omitzero"`

	FreshPods int `json:"freshPods"`
	// Pods lists the node's pods that are not fresh.
	Pods []PodDiagnosis `json:"pods,omitempty"`

	Capacity Amount `json:"capacity,omitzero"`
	// History has the last 15 minutes of good samples, however long ago they were. It and Outages are oldest first.
	History []HistoryPoint `json:"history,omitempty"`
	// LargestPods are by their last values, whether those are fresh or not.
	LargestPods []PodAmount `json:"largestPods,omitempty"`
	Outages     []Outage    `json:"outages,omitempty"`
}

// Finding is what is wrong with a node. It is zero when nothing is.
type Finding struct {
	Cause Cause `json:"cause,omitempty"`
	// Explanation and Fix are sentences that name no node, so that nodes with
	// the same trouble can be grouped under them.
	Explanation string `json:"explanation,omitempty"`
	Fix         string `json:"fix,omitempty"`
	// Detail is this node's own error text, made safe by Printable.
	Detail string `json:"detail,omitempty"`
}

// HeldBack names the rule that keeps the Node condition from a node.
type HeldBack struct {
	Rule        string `json:"rule"`
	Explanation string `json:"explanation"`
}

// ExporterDiagnosis says whether a node's exporter can stand in for its kubelet.
type ExporterDiagnosis struct {
	Name string `json:"name"`
	// Ready is set if the exporter last gave all that it was asked for. Otherwise the finding says why not.
	Ready bool `json:"ready"`
	// CheckedAt is when the request that this rests on ended. It is zero if there has been none.
	CheckedAt time.Time `json:"checkedAt,omitzero"`
	Finding
}

// EndpointDiagnosis is the last that is known of one endpoint.
type EndpointDiagnosis struct {
	Name string `json:"name"`
	Path string `json:"path"`
	// LastAttempt is the start of the last request that ended.
	LastAttempt    time.Time `json:"lastAttempt,omitzero"`
	LatencySeconds float64   `json:"latencySeconds,omitempty"`
	Cause          Cause     `json:"cause,omitempty"`
	Error          string    `json:"error,omitempty"`
	WaitingSince   time.Time `json:"waitingSince,omitzero"`
	RestingUntil   time.Time `json:"restingUntil,omitzero"`
}

// PodDiagnosis says why one pod is not fresh.
type PodDiagnosis struct {
	Namespace  string    `json:"namespace"`
	Name       string    `json:"name"`
	State      State     `json:"state"`
	StaleSince time.Time `json:"staleSince,omitzero"`
	Reason     Reason    `json:"reason,omitempty"`
	// LongMissing marks a Missing pod that runs, and has had no fresh value for a minute.
	LongMissing bool `json:"longMissing,omitempty"`
	// MissingContainers are the containers for which the last answer gave no value.
	MissingContainers []string `json:"missingContainers,omitempty"`
	// Detail says in words why each of those has none. It is made safe by Printable.
	Detail string `json:"detail,omitempty"`
}
