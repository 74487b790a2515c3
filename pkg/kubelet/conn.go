package kubelet

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"time"
)

const maxHeaderBytes = 64 << 10

// conn is an HTTP/1.1 connection, driven by the goroutine that asks. net/http
// writes the requests and reads the responses, but its Transport is left out:
// that gives every connection goroutines and buffers, and there are thousands, nearly all idle.
type conn struct {
	// stream is socket, with TLS unless that is turned off. Closing socket never blocks, where TLS's farewell can.
	stream, socket net.Conn
	address        string

	// idleSince is zero while a request has the connection. Its pool's lock guards it.
	idleSince time.Time
}

func (c *conn) idle() bool { return !c.idleSince.IsZero() }

func (c *conn) close() { _ = c.socket.Close() }

// quiet reports whether nothing has come since the last answer. Anything would be
// a farewell, or else put every later answer one request behind.
func (c *conn) quiet() bool {
	// With its deadline past, a read gives what TLS holds, and never reaches the kernel.
	_ = c.socket.SetReadDeadline(time.Unix(1, 0))
	_, err := c.stream.Read(make([]byte, 1))
	_ = c.socket.SetReadDeadline(time.Time{})
	return errors.Is(err, os.ErrDeadlineExceeded) && !readable(c.socket)
}

// exchange is one request's use of a connection, and is the body of its response.
type exchange struct {
	conn *conn
	// done is called once, at the end, and told whether the connection can carry another request.
	done func(reusable bool)

	buffers  *buffers
	buffered *bufio.ReadWriter // nil once the exchange is over
	limited  io.LimitedReader  // of the stream, to bound the header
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

	if err := e.ask(request); err != nil {
		_ = e.Close()
		return nil, exchangeError(ctx, err, false)
	}
	response, err := e.readHeader(request)
	if err != nil {
		_ = e.Close()
		return nil, exchangeError(ctx, err, true)
	}
	e.limited.N = math.MaxInt64
	e.body, e.keepAlive, response.Body = response.Body, !response.Close && response.StatusCode >= http.StatusOK, e
	return response, nil
}

// ask writes the request, and waits for the first byte of an answer.
func (e *exchange) ask(request *http.Request) error {
	addressed, target := *request, *request.URL
	addressed.URL, target.Host = &target, e.conn.address
	if err := addressed.Write(e.buffered.Writer); err != nil {
		return err
	}
	// A peer that has hung up may have said why, in a TLS alert, so reading is tried even when writing failed.
	writeErr := e.buffered.Flush()
	_, readErr := e.buffered.Peek(1)
	return cmp.Or(readErr, writeErr)
}

func (e *exchange) readHeader(request *http.Request) (*http.Response, error) {
	for {
		response, err := http.ReadResponse(e.buffered.Reader, request)
		switch {
		case err != nil && e.limited.N == 0: // which also ends an endless run of interim responses
			return nil, fmt.Errorf("the response header is over %d bytes", maxHeaderBytes)
		case err != nil || response.StatusCode >= http.StatusOK || response.StatusCode == http.StatusSwitchingProtocols:
			return response, err
		}
	}
}

func (e *exchange) Read(buffer []byte) (int, error) {
	if e.buffered == nil {
		return 0, http.ErrBodyReadAfterClose
	}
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
	e.buffered = nil
	e.done(reusable)
	return nil
}
