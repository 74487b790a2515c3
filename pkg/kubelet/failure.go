package kubelet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"syscall"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// causedError is an error whose cause was known where it happened.
type causedError struct {
	cause sample.Cause
	err   error
}

func because(cause sample.Cause, err error) *causedError {
	return &causedError{cause: cause, err: err}
}

func (e *causedError) Error() string { return e.err.Error() }
func (e *causedError) Unwrap() error { return e.err }

// failureOf describes the error that ended a request. One with no cause of its
// own comes from reading the body.
func failureOf(ctx context.Context, err error) *sample.Failure {
	if caused, ok := errors.AsType[*causedError](err); ok {
		return sample.NewFailure(caused.cause, caused.Error())
	}
	if ctx.Err() != nil {
		return sample.NewFailure(sample.CauseHung, "gave up waiting for the rest of the body: "+ctx.Err().Error())
	}
	return sample.NewFailure(sample.CauseBadResponse, "reading the body: "+err.Error())
}

func causeOfStatus(code int) sample.Cause {
	switch {
	case code == http.StatusUnauthorized:
		return sample.CauseUnauthenticated
	case code == http.StatusForbidden:
		return sample.CauseForbidden
	case code == http.StatusNotFound:
		return sample.CauseNotFound
	case code >= http.StatusBadRequest:
		return sample.CauseKubeletError
	default:
		return sample.CauseBadResponse
	}
}

func dialError(err error) *causedError {
	if errors.Is(err, syscall.ECONNREFUSED) {
		return because(sample.CauseConnectionRefused, err)
	}
	return because(sample.CauseUnreachable, err)
}

// handshakeError tells a peer that objects, or speaks no TLS, from one that
// stalls or goes away: no TLS setting would fix the latter.
func handshakeError(address string, err error) *causedError {
	cause := sample.CauseHandshake
	if caused, ok := errors.AsType[*causedError](err); ok {
		cause = caused.cause
	} else if isInterruption(err) {
		cause = sample.CauseUnreachable
	}
	return because(cause, fmt.Errorf("TLS handshake with %s: %w", address, err))
}

func isInterruption(err error) bool {
	interruptions := []error{
		context.DeadlineExceeded, context.Canceled,
		io.EOF, io.ErrUnexpectedEOF, io.ErrClosedPipe, net.ErrClosed,
		syscall.ECONNRESET, syscall.EPIPE, syscall.ETIMEDOUT,
	}
	return slices.ContainsFunc(interruptions, func(target error) bool { return errors.Is(err, target) })
}

// exchangeError describes a request that got no response header. answered says
// whether any of one arrived.
func exchangeError(ctx context.Context, err error, answered bool) *causedError {
	if ctx.Err() != nil {
		return because(sample.CauseHung, fmt.Errorf("gave up waiting for an answer: %w", ctx.Err()))
	}
	if answered {
		return because(sample.CauseBadResponse, err)
	}
	// In TLS 1.3 the alert for a rejected client certificate comes after the
	// handshake, and crypto/tls exports no type for it.
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return because(sample.CauseHandshake, err)
	}
	return because(sample.CauseUnreachable, fmt.Errorf("connection lost: %w", err))
}

// progress ranks failures to connect by how far they got. The furthest says
// most: nobody needs to hear that a node's host name does not resolve when its
// IP address shows the wrong certificate.
func (e *causedError) progress() int {
	if _, unresolved := errors.AsType[*net.DNSError](e.err); unresolved {
		return -1
	}
	return slices.Index([]sample.Cause{
		sample.CauseUnreachable,
		sample.CauseConnectionRefused,
		sample.CauseHandshake,
		sample.CauseUntrustedCertificate,
		sample.CauseOwnPort,
	}, e.cause)
}
