package holdfast

// The annotations on served objects.
const (
	AnnotationStale         = "holdfast/stale"
	AnnotationStaleSince    = "holdfast/stale-since"
	AnnotationStaleReason   = "holdfast/stale-reason"
	AnnotationCPUUnreliable = "holdfast/cpu-unreliable"
	// AnnotationMemoryUnreliable marks a pod whose usage has no memory, because the source's figure is a placeholder.
	AnnotationMemoryUnreliable = "holdfast/memory-unreliable"
	// AnnotationSource names the exporter that a value is from. A value from the kubelet does not have it.
	AnnotationSource = "holdfast/source"
	// AnnotationMemoryEstimated marks a node whose memory is the kubelet's last figure, moved by the change in its exporter's.
	AnnotationMemoryEstimated = "holdfast/memory-estimated"
)

// ConditionType is the Node condition that holdfast sets while a node's runtime is down, if it is asked to.
const ConditionType = "KubeletStatsUnavailable"

// Reason says why a value is stale. It is the value of AnnotationStaleReason.
type Reason string

// The reasons are a closed set, so that clients can switch on them.
const (
	ReasonTimeout      Reason = "Timeout"
	ReasonUnreachable  Reason = "Unreachable"
	ReasonTLS          Reason = "TLS"
	ReasonUnauthorized Reason = "Unauthorized"
	ReasonKubeletError Reason = "KubeletError"
	ReasonBadResponse  Reason = "BadResponse"
	ReasonIncomplete   Reason = "Incomplete"
	ReasonFrozen       Reason = "Frozen"
	ReasonRestored     Reason = "Restored"
)

// Cause is finer than Reason: each cause has a fix of its own. The table of causes has a row for each.
type Cause string

// The causes of a failed request.
const (
	CauseNoAddress            Cause = "NoUsableAddress"      // the node has no address of a preferred type
	CauseConnectionRefused    Cause = "ConnectionRefused"    // nothing listens on the port
	CauseUnreachable          Cause = "Unreachable"          // any other failure to connect, or a lost connection
	CauseOwnPort              Cause = "OwnPort"              // the peer is this very process
	CauseWrongNode            Cause = "WrongNode"            // the peer is another node's kubelet
	CauseUntrustedCertificate Cause = "UntrustedCertificate" // wrong authority, wrong name, or expired
	CauseHandshake            Cause = "HandshakeFailed"      // any other TLS failure
	CauseUnauthenticated      Cause = "Unauthenticated"      // status 401, or the kubelet cannot check permissions
	CauseNoToken              Cause = "TokenUnavailable"     // no token of --kubelet-service-account could be made
	CauseForbidden            Cause = "Forbidden"            // status 403
	CauseNotFound             Cause = "EndpointNotFound"     // status 404
	CauseKubeletError         Cause = "KubeletError"         // status 500 with the kubelet's account of it, or the error gauge at 1
	CauseUnexpectedStatus     Cause = "UnexpectedStatus"     // any other error status
	CauseHung                 Cause = "RuntimeHung"          // connected, but no answer in time
	CauseNoAnswer             Cause = "NoAnswer"             // what is reported in place of CauseHung while the kubelet answers nothing else either
	CauseStalled              Cause = "AnswerStalled"        // the answer began, and did not end in time
	CauseTooLarge             Cause = "ResponseTooLarge"     // past the size limit
	CauseBadResponse          Cause = "BadResponse"          // cut off, malformed, or a redirect
)

// The causes that only a request to an exporter has. It shares the others with kubelets.
const (
	CauseExporterTimeout   Cause = "ExporterTimeout"   // no answer in time, or one of its collectors timed out
	CauseExporterError     Cause = "ExporterError"     // an error status with no cause of its own
	CauseCollectorDisabled Cause = "CollectorDisabled" // a collector that holdfast needs is not enabled
	// These two lie in the figures of an answer.
	CauseExporterFrozen     Cause = "ExporterFrozen"     // they repeat, or are old
	CauseExporterUnreliable Cause = "ExporterUnreliable" // they do not add up, or differ from the kubelet's
)

// The causes that lie in the values, not in a request.
const (
	CauseIncomplete    Cause = "IncompleteAnswer"
	CauseFrozen        Cause = "FrozenSamples"
	CauseRestored      Cause = "Restored"
	CauseCPUUnreliable Cause = "WindowsCPUUnreliable"
	CauseStarting      Cause = "NotScrapedYet"
	// CausePaused means that holdfast itself was not running for a while.
	CausePaused Cause = "HoldfastPaused"
	// CauseOverloaded stands for a timeout while holdfast itself is short of CPU, or slowed down with all of its requests.
	CauseOverloaded Cause = "HoldfastOverloaded"
	// CauseViewOutOfDate means that holdfast has lost its watch of nodes or pods.
	CauseViewOutOfDate Cause = "ClusterViewOutOfDate"

	CauseMemoryUnreliable  Cause = "MemoryUnreliable"
	CauseCapacityOutOfDate Cause = "CapacityOutOfDate"
	// CauseVirtualNode is why a virtual node has no value of its own. It is not a fault.
	CauseVirtualNode Cause = "VirtualNode"
)

// Reason returns the stale reason under which the cause falls.
func (c Cause) Reason() Reason { return c.Info().Reason }
