package kubelet

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"time"
)

const (
	maxHeaderBytes = 64 << 10
	// maxInterimResponses bounds the 1xx responses that may precede an answer.
	maxInterimResponses = 5
)

// conn is an HTTP/1.1 connection, driven by the goroutine that asks. net/http
// writes the requests and reads the responses, but its Transport is left out:
// that gives every connection goroutines and buffers, which for thousands of
// idle ones are a third of holdfast's memory.
type conn struct {
	// stream is socket, with TLS unless that is turned off. Closing socket never blocks, where TLS's farewell can.
	stream, socket net.Conn
	address        string

	// idleSince is zero while a request has the connection. Its pool's lock guards it.
	idleSince time.Time
}

func (c *conn) close() { _ = c.socket.Close() }

// exchange is one request's use of a connection, and is the body of its response.
type exchange struct {
	conn *conn
	// done is called once, at the end, and told whether the connection can carry another request.
	done func(reusable bool)

	buffers  *buffers
	buffered *bufio.ReadWriter
	limited  io.LimitedReader // of the stream, to bound the header
	// detach stops the request's context from closing the connection, and reports whether it was in time.
	detach func() bool

	body io.Reader
	// keepAlive is whether the kubelet keeps the connection open, and finished whether body has been read to its end.
	keepAlive, finished bool
}

// send returns a response whose body must be closed. On an error, the exchange is over.
func (e *exchange) send(request *http.Request) (*http.Response, *causedError) {
	ctx := request.Context()
	e.detach = context.AfterFunc(ctx, e.conn.close)
	e.limited = io.LimitedReader{R: e.conn.stream, N: maxHeaderBytes}
	e.buffered = e.buffers.readWriter(&e.limited, e.conn.stream)

	response, err := e.roundTrip(request)
	if err != nil {
		_ = e.Close()
		return nil, exchangeError(ctx, err, e.limited.N < maxHeaderBytes)
	}
	e.limited.N = math.MaxInt64
	e.body, e.keepAlive, response.Body = response.Body, !response.Close, e
	return response, nil
}

func (e *exchange) roundTrip(request *http.Request) (*http.Response, error) {
	addressed, target := *request, *request.URL
	addressed.URL, target.Host = &target, e.conn.address
	if err := addressed.Write(e.buffered.Writer); err != nil {
		return nil, err
	}
	// A peer that has hung up may have said why, in a TLS alert, so reading is tried even
	// when writing failed. ReadResponse would report every end as an unexpected EOF.
	writeErr := e.buffered.Flush()
	if _, err := e.buffered.Peek(1); err != nil || writeErr != nil {
		return nil, cmp.Or(err, writeErr)
	}
	for range maxInterimResponses + 1 {
		response, err := http.ReadResponse(e.buffered.Reader, request)
		switch {
		case err != nil && e.limited.N == 0:
			return nil, fmt.Errorf("the response header is over %d bytes", maxHeaderBytes)
		case err != nil || response.StatusCode >= http.StatusOK:
			return response, err
		}
	}
	return nil, fmt.Errorf("over %d interim responses", maxInterimResponses)
}

func (e *exchange) Read(buffer []byte) (int, error) {
	n, err := e.body.Read(buffer)
	e.finished = err == io.EOF
	return n, err
}

// Close ends the exchange. The response's own body is never closed, since that would read it to its end.
func (e *exchange) Close() error {
	if e.buffered == nil {
		return nil
	}
	// Bytes past the end of the body would pass for the next answer.
	reusable := e.detach() && e.keepAlive && e.finished && e.buffered.Reader.Buffered() == 0
	e.buffers.putReadWriter(e.buffered)
	e.buffered, e.body = nil, http.NoBody
	e.done(reusable)
	return nil
}
