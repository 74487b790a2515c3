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

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

func failedAt(stage source.Stage, cause holdfast.Cause, detail string) *source.Failure {
	return &source.Failure{Cause: cause, Stage: stage, Detail: holdfast.Printable(detail)}
}

// connectFailure describes a request that got no connection.
func (r *route) connectFailure(err error, stage source.Stage) *source.Failure {
	if _, unresolved := errors.AsType[*net.DNSError](err); unresolved {
		stage = source.StageResolve
	}
	switch {
	case isOperation(err, "proxyconnect"), r.proxy != nil && stage != source.StageHandshake:
		// The proxy's host is named without its URL, which may hold a password.
		return failedAt(stage, holdfast.CauseUnreachable, fmt.Sprintf("connecting to %s through the proxy %s: %v", r.address, r.proxy.Host, err))
	case stage == source.StageHandshake:
		return failedAt(stage, causeOfHandshake(err), fmt.Sprintf("TLS handshake with %s: %v", r.address, err))
	case errors.Is(err, syscall.ECONNREFUSED):
		return failedAt(stage, holdfast.CauseConnectionRefused, err.Error())
	default:
		return failedAt(stage, holdfast.CauseUnreachable, err.Error())
	}
}

// causeOfHandshake tells a peer that objects, or speaks no TLS, from one that
// stalls or goes away. No TLS setting would fix the latter.
func causeOfHandshake(err error) holdfast.Cause {
	if known, ok := errors.AsType[*source.Failure](err); ok {
		return known.Cause
	}
	interruptions := []error{
		os.ErrDeadlineExceeded, context.DeadlineExceeded, context.Canceled,
		io.EOF, io.ErrUnexpectedEOF, io.ErrClosedPipe, net.ErrClosed,
		syscall.ECONNRESET, syscall.EPIPE, syscall.ETIMEDOUT,
	}
	if slices.ContainsFunc(interruptions, func(target error) bool { return errors.Is(err, target) }) {
		return holdfast.CauseUnreachable
	}
	return holdfast.CauseHandshake
}

// progressOf ranks failures to connect by how far they got. The furthest says most: nobody needs
// to hear that a node's host name does not resolve when its IP address shows the wrong certificate.
func progressOf(failure *source.Failure) int {
	if failure.Stage == source.StageResolve {
		return -1
	}
	return slices.Index([]holdfast.Cause{
		holdfast.CauseUnreachable,
		holdfast.CauseConnectionRefused,
		holdfast.CauseHandshake,
		holdfast.CauseUntrustedCertificate,
		holdfast.CauseWrongNode,
		holdfast.CauseOwnPort,
	}, failure.Cause)
}

// requestFailure describes a request that had a connection, and got no whole response header.
func requestFailure(ctx context.Context, err error, stage source.Stage) *source.Failure {
	switch {
	case ctx.Err() != nil && stage == source.StageBody:
		return failedAt(stage, holdfast.CauseStalled, "gave up waiting for the rest of the headers: "+ctx.Err().Error())
	case ctx.Err() != nil:
		return failedAt(stage, holdfast.CauseHung, "gave up waiting for an answer: "+ctx.Err().Error())
	case stage == source.StageBody:
		return failedAt(stage, holdfast.CauseBadResponse, err.Error())
	case isOperation(err, "remote error"):
		// In TLS 1.3, the alert for a rejected client certificate comes after the handshake.
		return failedAt(source.StageHandshake, holdfast.CauseHandshake, err.Error())
	default:
		return failedAt(stage, holdfast.CauseUnreachable, "connection lost: "+err.Error())
	}
}

// isOperation recognises the errors for which net/http and crypto/tls export no type of their own.
func isOperation(err error, name string) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == name
}

func causeOfStatus(code int, body []byte) holdfast.Cause {
	switch {
	case code == http.StatusInternalServerError && bytes.HasPrefix(body, []byte("Authorization error")):
		return holdfast.CauseUnauthenticated // the kubelet could not ask kube-apiserver, which says nothing of its runtime
	case code == http.StatusUnauthorized:
		return holdfast.CauseUnauthenticated
	case code == http.StatusForbidden:
		return holdfast.CauseForbidden
	case code == http.StatusNotFound:
		return holdfast.CauseNotFound
	case code == http.StatusInternalServerError && len(bytes.TrimSpace(body)) > 0:
		return holdfast.CauseKubeletError // a kubelet always says what went wrong
	case code >= http.StatusBadRequest:
		return holdfast.CauseUnexpectedStatus
	default:
		return holdfast.CauseBadResponse
	}
}
