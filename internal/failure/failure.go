// Package failure lets an error carry the cause under which it is reported.
package failure

import "github.com/holdfast-metrics/holdfast/pkg/sample"

// Error is an error whose cause was known where it happened.
type Error struct {
	Cause sample.Cause
	Err   error
}

// Because gives err a cause.
func Because(cause sample.Cause, err error) *Error { return &Error{Cause: cause, Err: err} }

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// StalledBody begins the detail of a request that hung after its answer had begun.
const StalledBody = "gave up waiting for the rest of the body: "
