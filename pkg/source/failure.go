package source

import "github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"

// Stage is how far a request has got. It is 0 if the request was never sent, or nothing is known.
type Stage uint8

// The stages, in order.
const (
	StageResolve Stage = iota + 1
	StageConnect
	StageHandshake
	StageHeaders // the request has a connection, and waits for an answer
	StageBody    // the answer has begun
)

// Failure says why one request gave no reading.
type Failure struct {
	Cause holdfast.Cause
	// Detail is the underlying error or the kubelet's own words, made safe by Printable. It is only for people.
	Detail string
	Stage  Stage
	// Status is the answer's HTTP status, or 0 if none came.
	Status int
	// TimedOut is set if connecting ran out of time.
	TimedOut bool
}

// Error lets a Failure travel through code that knows only errors.
func (f *Failure) Error() string { return f.Detail }

// NewFailure returns a Failure whose detail is safe to show.
func NewFailure(cause holdfast.Cause, detail string) *Failure {
	return &Failure{Cause: cause, Detail: holdfast.Printable(detail)}
}

// MayBeRuntime reports whether a source failed as it does when the runtime is down: by silence, or in the kubelet's own words.
func MayBeRuntime(id ID, f *Failure) bool {
	return f != nil && (f.Cause == holdfast.CauseHung || f.Cause == holdfast.CauseKubeletError) &&
		(f.Status == 0 || f.Status == Of(id).RuntimeErrorStatus)
}
