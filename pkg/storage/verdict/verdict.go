// Package verdict names everything that holdfast can conclude about a sample.
//
// A sample passes five steps: identify, validate, classify, apply and assemble.
// pkg/storage runs them, and pkg/storage/rate has classify and apply.
package verdict

// Verdict is what a step concluded. Its text is shown in the diagnosis, after the container's name.
type Verdict string

// The identify step asks whose sample this is.
const (
	ThisPod     Verdict = "the sample is of this pod"
	NotReported Verdict = "the answer does not list it"
	OtherPod    Verdict = "the answer lists it only under another pod's UID"
	EarlierPod  Verdict = "the answer lists only an instance that started before this pod"
	Ambiguous   Verdict = "the answer lists several instances that cannot be told apart"
	FinishedRun Verdict = "the answer lists only an instance that has finished"
)

// The validate step asks whether the sample is a measurement at all.
const (
	Valid         Verdict = "the sample is valid"
	NoTime        Verdict = "the sample has no time"
	Placeholder   Verdict = "the sample has placeholder zeros"
	ZeroCounter   Verdict = "the CPU counter is 0 beside a CPU rate that is not"
	FigureMissing Verdict = "the sample lacks CPU or memory"
	NotANumber    Verdict = "a figure is not a number"
	OutOfRange    Verdict = "a figure is negative, or more than the node can use"
	// NoNodeGauge is for a Windows node, whose counter cannot be trusted.
	NoNodeGauge Verdict = "the source has no CPU rate for the node"
	// These two are for an exporter.
	CoresMissing       Verdict = "the answer has fewer cores than the node"
	DiffersFromKubelet Verdict = "the CPU counter did not grow as the kubelet's did, when both were last read"
)

// The classify step asks how a valid sample follows from the baseline.
// After these verdicts, the baseline's rate still stands or is renewed.
const (
	Advanced Verdict = "the CPU counter has advanced"
	Repeated Verdict = "the sample repeats the last one, and a CPU rate needs two"
	TooSoon  Verdict = "the sample is too close to the last one to give a CPU rate"
	// Idle is for a Windows node.
	Idle Verdict = "the CPU rate is 0, and the counter agrees"
)

// After these, the sample becomes a new baseline. It has a rate at once only if the
// source gives one, or if the container is known to have just started.
const (
	First           Verdict = "this is its first sample, and a CPU rate needs two"
	Restarted       Verdict = "it has restarted, and a CPU rate needs a second sample"
	StartMoved      Verdict = "its start time has changed, so the CPU rate starts over"
	CounterReset    Verdict = "the CPU counter has dropped, so the rate starts over"
	CounterReturned Verdict = "the CPU counter is back after a glitch, so the rate starts over"
	CounterJumped   Verdict = "the CPU counter has jumped and stayed up, so the rate starts over"
	JumpUndone      Verdict = "the CPU counter has dropped back after a jump, so the rate starts over"
	ClockStepped    Verdict = "the node's clock was set, so the CPU rate starts over"
	BaselineExpired Verdict = "the last sample is too old, so the CPU rate starts over"
	GaugeOnly       Verdict = "no CPU rate can be taken from the counter"
	ZeroGauge       Verdict = "the CPU rate is 0, which a second sample must confirm"
	// ZeroGaugeDisproved is for a Windows node.
	ZeroGaugeDisproved Verdict = "the CPU rate is still 0, and the counter shows work"
	// These two are for an exporter.
	MovesAgain     Verdict = "the CPU counter moves again after standing still, so the rate starts over"
	StillOutOfStep Verdict = "the cores' times still do not add up to the time that has passed, so the rate starts over"
)

// After these, the sample is discarded and the baseline stays.
const (
	Overtaken         Verdict = "a slow answer brought an older sample than a quick one had"
	EarlierInstance   Verdict = "the sample is of the instance from before the last restart"
	OutOfOrder        Verdict = "the sample is older than the last one"
	Implausible       Verdict = "the CPU counter grew faster than the node can run"
	PastCapacity      Verdict = "a figure is far past the node's capacity, which a second sample must confirm"
	FallbackDisagrees Verdict = "the fallback source shows a CPU counter that does not continue the last one"
	Sandboxed         Verdict = "the pod has a runtime class, and the fallback source may not see into its sandbox"
	CounterStuck      Verdict = "the CPU counter has not moved since it jumped"
	// These three are for an exporter.
	AnswerRepeated Verdict = "the cores' times have not moved, so the answer repeats an earlier one"
	StoodStill     Verdict = "the CPU counter was busy and now stands still, with no timestamp to show that it is current"
	OutOfStep      Verdict = "the cores' times do not add up to the time that has passed"
)

// The assemble step asks whether a pod has a value for each of its containers.
const (
	Whole       Verdict = "every container has a value"
	NothingRuns Verdict = "no container is running"
	Held        Verdict = "a container has no value, so the last whole value is kept"
	Partial     Verdict = "a container has no value, and there is no whole value to keep"
	NoValue     Verdict = "no container has a value"
)

// FollowsFigures reports whether a container with this verdict was listed with figures of
// its own, be they valid or garbled. A placeholder is a kubelet's way of having none.
func (v Verdict) FollowsFigures() bool {
	switch v {
	case NotReported, OtherPod, EarlierPod, FinishedRun, NoTime, Placeholder:
		return false
	default:
		return true
	}
}

// ShowsContainerRuns reports whether this verdict follows a valid sample of a live instance.
func (v Verdict) ShowsContainerRuns() bool {
	switch v {
	case ZeroCounter, FigureMissing, NotANumber, OutOfRange, NoNodeGauge, EarlierInstance:
		return false
	default:
		return v.FollowsFigures()
	}
}
