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

	"github.com/holdfast-metrics/holdfast/internal/failure"
	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// connectError names the cause of a request that got no connection.
func (r *route) connectError(err error, inHandshake bool) *failure.Error {
	switch {
	case isOperation(err, "proxyconnect"), r.proxy != nil && !inHandshake:
		// The proxy's host is named without its URL, which may hold a password.
		return failure.Because(sample.CauseUnreachable, fmt.Errorf("connecting to %s through the proxy %s: %w", r.address, r.proxy.Host, err))
	case inHandshake:
		return failure.Because(causeOfHandshake(err), fmt.Errorf("TLS handshake with %s: %w", r.address, err))
	case errors.Is(err, syscall.ECONNREFUSED):
		return failure.Because(sample.CauseConnectionRefused, err)
	default:
		return failure.Because(sample.CauseUnreachable, err)
	}
}

// causeOfHandshake tells a peer that objects, or speaks no TLS, from one that
// stalls or goes away. No TLS setting would fix the latter.
func causeOfHandshake(err error) sample.Cause {
	if known, ok := errors.AsType[*failure.Error](err); ok {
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
func progressOf(err *failure.Error) int {
	if _, unresolved := errors.AsType[*net.DNSError](err); unresolved {
		return -1
	}
	return slices.Index([]sample.Cause{
		sample.CauseUnreachable,
		sample.CauseConnectionRefused,
		sample.CauseHandshake,
		sample.CauseUntrustedCertificate,
		sample.CauseWrongNode,
		sample.CauseOwnPort,
	}, err.Cause)
}

// requestError names the cause of a request that had a connection, and got no whole response header.
func requestError(ctx context.Context, err error, answerBegan bool) *failure.Error {
	switch {
	case ctx.Err() != nil:
		return failure.Because(sample.CauseHung, fmt.Errorf("gave up waiting for an answer: %w", ctx.Err()))
	case answerBegan:
		return failure.Because(sample.CauseBadResponse, err)
	case isOperation(err, "remote error"):
		// In TLS 1.3, the alert for a rejected client certificate comes after the handshake.
		return failure.Because(sample.CauseHandshake, err)
	default:
		return failure.Because(sample.CauseUnreachable, fmt.Errorf("connection lost: %w", err))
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
	case code >= http.StatusBadRequest:
		return sample.CauseKubeletError
	default:
		return sample.CauseBadResponse
	}
}
