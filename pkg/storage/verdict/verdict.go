// Package verdict has, in one table, everything that holdfast can conclude about a sample, and what follows from it.
package verdict

import "github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"

// Verdict is a row of the table, and is compared by its address. A step that has no objection returns nil.
type Verdict struct {
	Effect Effect
	Shows  Evidence
	// Lasts is set if one more sample from the same source is unlikely to give the rate that is lacking.
	Lasts bool
	// OfExporter is the cause to report if the sample was an exporter's, or "".
	OfExporter holdfast.Cause
	// Text is shown in the diagnosis, after the container's name.
	Text string
}

func (v *Verdict) String() string { return v.Text }

// Accepts reports whether the sample becomes the baseline or agrees with it. Any other is discarded.
func (v *Verdict) Accepts() bool { return v.Effect >= Confirm }

// Effect is what a sample does to the baseline.
type Effect uint8

// From Advance on, the sample becomes the baseline. After that, it has a rate at once only if the source gives one.
const (
	Discard    Effect = iota // nothing
	Remember                 // the baseline stays, but a later sample may bear this one out
	Recheck                  // the same, and that sample is worth asking for at once
	Disagree                 // the same, for a fallback that may be showing another counter
	Retract                  // the same, and the last rate may be wrong too
	Confirm                  // the baseline stays, and its rate is current
	Refine                   // the same, and it takes what another source adds to its sample
	Advance                  // a new rate is taken from the counter
	Begin                    // a new counter, which may give its average since the start
	Resume                   // the rate starts over, and an earlier drop of the counter is forgotten
	Drop                     // the rate starts over, and the drop is kept in mind
	StartOver                // the rate starts over
	DoubtGauge               // the rate starts over, without the source's own
)

// Evidence is what a sample shows of a container whose status does not say that it runs.
type Evidence uint8

// From the most to the least.
const (
	Life    Evidence = iota // a valid sample of a live instance
	Figures                 // figures of its own, but garbled or of a dead instance
	Nothing                 // a placeholder is a kubelet's way of having no figures
)

const frozen, unreliable = holdfast.CauseExporterFrozen, holdfast.CauseExporterUnreliable

// The identify step asks whose sample this is.
var (
	NotReported = &Verdict{Shows: Nothing, Text: "the answer does not list it"}
	OtherPod    = &Verdict{Shows: Nothing, Text: "the answer lists it only under another pod's UID"}
	EarlierPod  = &Verdict{Shows: Nothing, Text: "the answer lists only an instance that started before this pod"}
	FinishedRun = &Verdict{Shows: Nothing, Text: "the answer lists only an instance that has finished"}
	Ambiguous   = &Verdict{Effect: Remember, Text: "the answer lists several instances that cannot be told apart"}
)

// The validate step asks whether the sample is a measurement at all.
var (
	NoTime             = &Verdict{Shows: Nothing, Text: "the sample has no time"}
	Placeholder        = &Verdict{Shows: Nothing, Text: "the sample has placeholder zeros"}
	ZeroCounter        = &Verdict{Shows: Figures, Text: "the CPU counter is 0 beside a CPU rate that is not"}
	FigureMissing      = &Verdict{Shows: Figures, Text: "the sample lacks CPU or memory"}
	NotANumber         = &Verdict{Shows: Figures, OfExporter: unreliable, Text: "a figure is not a number"}
	OutOfRange         = &Verdict{Shows: Figures, OfExporter: unreliable, Text: "a figure is negative, or more than the node can use"}
	NoNodeGauge        = &Verdict{Shows: Figures, Text: "the source has no CPU rate for the node"}
	CoresMissing       = &Verdict{OfExporter: unreliable, Text: "the answer has fewer cores than the node"}
	DiffersFromKubelet = &Verdict{OfExporter: unreliable, Text: "the CPU counter did not grow as the kubelet's did, when both were last read"}
)

// The classify step asks how a valid sample follows from the baseline.
var (
	Advanced  = &Verdict{Effect: Advance, Text: "the CPU counter has advanced"}
	Repeated  = &Verdict{Effect: Refine, Lasts: true, Text: "the sample repeats the last one, and a CPU rate needs two"}
	TooSoon   = &Verdict{Effect: Confirm, Text: "the sample is too close to the last one to give a CPU rate"}
	TooCoarse = &Verdict{Effect: Confirm, Lasts: true, Text: "the sample's time is in whole seconds, which is too coarse for a CPU rate so far"}

	First              = &Verdict{Effect: Begin, Text: "this is its first sample, and a CPU rate needs two"}
	Restarted          = &Verdict{Effect: Begin, Text: "it has restarted, and a CPU rate needs a second sample"}
	StartMoved         = &Verdict{Effect: Resume, Text: "its start time has changed, so the CPU rate starts over"}
	CounterReturned    = &Verdict{Effect: Resume, Text: "the CPU counter is back after a glitch, so the rate starts over"}
	CounterReset       = &Verdict{Effect: Drop, Text: "the CPU counter has dropped, so the rate starts over"}
	CounterJumped      = &Verdict{Effect: StartOver, Text: "the CPU counter has jumped and stayed up, so the rate starts over"}
	JumpUndone         = &Verdict{Effect: StartOver, Text: "the CPU counter has dropped back after a jump, so the rate starts over"}
	ClockStepped       = &Verdict{Effect: StartOver, Text: "the node's clock was set, so the CPU rate starts over"}
	BaselineExpired    = &Verdict{Effect: StartOver, Text: "the last sample is too old, so the CPU rate starts over"}
	GaugeOnly          = &Verdict{Effect: StartOver, Text: "no CPU rate can be taken from the counter"}
	Idle               = &Verdict{Effect: StartOver, Text: "the CPU rate is 0, and the counter agrees"}
	MovesAgain         = &Verdict{Effect: StartOver, Text: "the CPU counter moves again after standing still, so the rate starts over"}
	StillOutOfStep     = &Verdict{Effect: StartOver, Lasts: true, OfExporter: unreliable, Text: "the cores' times still do not add up to the time that has passed, so the rate starts over"}
	ZeroGauge          = &Verdict{Effect: DoubtGauge, Text: "the CPU rate is 0, which a second sample must confirm"}
	ZeroGaugeDisproved = &Verdict{Effect: DoubtGauge, Lasts: true, Text: "the CPU rate is still 0, and the counter shows work"}

	Overtaken         = &Verdict{Text: "a slow answer brought an older sample than a quick one had"}
	Sandboxed         = &Verdict{Text: "the pod has a runtime class, and the fallback source may not see into its sandbox"}
	CounterStuck      = &Verdict{Text: "the CPU counter has not moved since it jumped"}
	AnswerRepeated    = &Verdict{OfExporter: frozen, Text: "the cores' times have not moved, so the answer repeats an earlier one"}
	EarlierInstance   = &Verdict{Effect: Remember, Shows: Figures, Text: "the sample is of the instance from before the last restart"}
	OutOfOrder        = &Verdict{Effect: Remember, Text: "the sample is older than the last one"}
	Implausible       = &Verdict{Effect: Remember, Text: "the CPU counter grew faster than the node can run"}
	PastCapacity      = &Verdict{Effect: Recheck, Text: "a figure is far past the node's capacity, which a second sample must confirm"}
	FallbackDisagrees = &Verdict{Effect: Disagree, OfExporter: unreliable, Text: "the fallback source shows a CPU counter that does not continue the last one"}
	StoodStill        = &Verdict{Effect: Retract, OfExporter: frozen, Text: "the CPU counter was busy and now stands still, with no timestamp to show that it is current"}
	OutOfStep         = &Verdict{Effect: Remember, OfExporter: unreliable, Text: "the cores' times do not add up to the time that has passed"}
)
