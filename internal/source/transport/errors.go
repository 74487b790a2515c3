package transport

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"syscall"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

func failedAt(stage sample.Stage, cause sample.Cause, detail string) *sample.Failure {
	return &sample.Failure{Cause: cause, Stage: stage, Detail: sample.Printable(detail)}
}

// connectFailure describes a request that got no connection.
func (r *route) connectFailure(err error, stage sample.Stage) *sample.Failure {
	if _, unresolved := errors.AsType[*net.DNSError](err); unresolved {
		stage = sample.StageResolve
	}
	switch {
	case isOperation(err, "proxyconnect"), r.proxy != nil && stage != sample.StageHandshake:
		// The proxy's host is named without its URL, which may hold a password.
		return failedAt(stage, sample.CauseUnreachable, fmt.Sprintf("connecting to %s through the proxy %s: %v", r.address, r.proxy.Host, err))
	case stage == sample.StageHandshake:
		return failedAt(stage, causeOfHandshake(err), fmt.Sprintf("TLS handshake with %s: %v", r.address, err))
	case errors.Is(err, syscall.ECONNREFUSED):
		return failedAt(stage, sample.CauseConnectionRefused, err.Error())
	default:
		return failedAt(stage, sample.CauseUnreachable, err.Error())
	}
}

// causeOfHandshake tells a peer that objects, or speaks no TLS, from one that
// stalls or goes away. No TLS setting would fix the latter.
func causeOfHandshake(err error) sample.Cause {
	if known, ok := errors.AsType[*sample.Failure](err); ok {
		return known.Cause
	}
	interruptions := []error{
		os.ErrDeadlineExceeded, context.DeadlineExceeded, context.Canceled,
		io.EOF, io.ErrUnexpectedEOF, io.ErrClosedPipe, net.ErrClosed,
		syscall.ECONNRESET, syscall.EPIPE, syscall.ETIMEDOUT,
	}
	if slices.ContainsFunc(interruptions, func(target error) bool { return errors.Is(err, target) }) {
		return sample.CauseUnreachable
	}
	return sample.CauseHandshake
}

// progressOf ranks failures to connect by how far they got. The furthest says most: nobody needs
// to hear that a node's host name does not resolve when its IP address shows the wrong certificate.
func progressOf(failure *sample.Failure) int {
	if failure.Stage == sample.StageResolve {
		return -1
	}
	return slices.Index([]sample.Cause{
		sample.CauseUnreachable,
		sample.CauseConnectionRefused,
		sample.CauseHandshake,
		sample.CauseUntrustedCertificate,
		sample.CauseWrongNode,
		sample.CauseOwnPort,
	}, failure.Cause)
}

// requestFailure describes a request that had a connection, and got no whole response header.
func requestFailure(ctx context.Context, err error, stage sample.Stage) *sample.Failure {
	switch {
	case ctx.Err() != nil && stage == sample.StageBody:
		return failedAt(stage, sample.CauseStalled, "gave up waiting for the rest of the headers: "+ctx.Err().Error())
	case ctx.Err() != nil:
		return failedAt(stage, sample.CauseHung, "gave up waiting for an answer: "+ctx.Err().Error())
	case stage == sample.StageBody:
		return failedAt(stage, sample.CauseBadResponse, err.Error())
	case isOperation(err, "remote error"):
		// In TLS 1.3, the alert for a rejected client certificate comes after the handshake.
		return failedAt(sample.StageHandshake, sample.CauseHandshake, err.Error())
	default:
		return failedAt(stage, sample.CauseUnreachable, "connection lost: "+err.Error())
	}
}

// isOperation recognises the errors for which net/http and crypto/tls export no type of their own.
func isOperation(err error, name string) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == name
}

func causeOfStatus(code int, body []byte) sample.Cause {
	switch {
	case code == http.StatusInternalServerError && bytes.HasPrefix(body, []byte("Authorization error")):
		return sample.CauseUnauthenticated // the kubelet could not ask kube-apiserver, which says nothing of its runtime
	case code == http.StatusUnauthorized:
		return sample.CauseUnauthenticated
	case code == http.StatusForbidden:
		return sample.CauseForbidden
	case code == http.StatusNotFound:
		return sample.CauseNotFound
	case code == http.StatusInternalServerError && len(bytes.TrimSpace(body)) > 0:
		return sample.CauseKubeletError // a kubelet always says what went wrong
	case code >= http.StatusBadRequest:
		return sample.CauseUnexpectedStatus
	default:
		return sample.CauseBadResponse
	}
}
