package transport

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

const (
	// usualBodyBytes holds a usual gzipped body whole.
	usualBodyBytes = 32 << 10
	// maxErrorBodyBytes is how much of an error's body is read. Reading a short one to its end keeps the connection usable.
	maxErrorBodyBytes = 4 << 10
)

// Request is one thing to get from a node. It has no host, so no path can lead to another machine.
type Request struct {
	Path, Query, Accept string
	// Header has any further headers.
	Header http.Header
	// MaxBytes bounds the body, both before and after decompression.
	MaxBytes int64
	// CloseAfter is for a request whose connection will not be needed again.
	CloseAfter bool
}

// buffers are shared by all nodes, so that an idle node has none.
type buffers struct {
	receivers sync.Pool // of *bufio.Reader
	unpackers sync.Pool // of *gzip.Reader
}

// Get sends a request, and passes the body of a 200 answer to decode, unpacked. It returns nil if
// decode does. It waits for as long as ctx lasts: only connecting has deadlines of its own.
func (n *Node) Get(ctx context.Context, request Request, decode func(io.Reader) error) *source.Failure {
	outgoing := &http.Request{
		Method: http.MethodGet,
		URL:    &url.URL{Scheme: n.network.scheme, Path: request.Path, RawQuery: request.Query},
		// Naming gzip keeps net/http from unpacking the body, so that its packed size can be bounded too.
		Header: http.Header{"Accept": {request.Accept}, "Accept-Encoding": {"gzip"}, "User-Agent": {n.network.userAgent}},
		Close:  request.CloseAfter,
	}
	maps.Copy(outgoing.Header, request.Header)
	// Calling a RoundTripper, and not an http.Client, is what keeps redirects from being followed.
	response, err := n.network.authenticated.RoundTrip(outgoing.WithContext(context.WithValue(ctx, nodeKey{}, n)))
	if err != nil {
		// Errors from the node have a cause. Any other is from a credential plugin.
		return describe(err, holdfast.CauseUnauthenticated, "")
	}
	defer response.Body.Close()

	failure := n.network.buffers.readAnswer(ctx, response, request.MaxBytes, decode)
	if failure != nil {
		failure.Stage, failure.Status = source.StageBody, response.StatusCode
	}
	return failure
}

func (b *buffers) readAnswer(ctx context.Context, response *http.Response, limit int64, decode func(io.Reader) error) *source.Failure {
	if response.StatusCode != http.StatusOK {
		return b.describeStatus(response, limit)
	}
	err := b.unpack(response, limit, decode)
	switch {
	case ctx.Err() != nil: // even without an error: a kubelet that sees us hang up may end its body early, in good order
		return describe(cmp.Or(err, ctx.Err()), holdfast.CauseStalled, "gave up waiting for the rest of the body: ")
	case err != nil:
		return describe(err, holdfast.CauseBadResponse, "reading the body: ")
	default:
		return nil
	}
}

// describe reports an error under its own cause. If it has none, it gets the given cause and introduction.
func describe(err error, cause holdfast.Cause, introduction string) *source.Failure {
	if known, ok := errors.AsType[*source.Failure](err); ok {
		return known
	}
	return source.NewFailure(cause, introduction+err.Error())
}

// describeStatus reports a status other than 200, and quotes the body as far as it can be read.
func (b *buffers) describeStatus(response *http.Response, limit int64) *source.Failure {
	var start []byte
	// After status 101, the body is the bare connection, which the request's context no longer ends.
	if response.StatusCode != http.StatusSwitchingProtocols {
		_ = b.unpack(response, limit, func(body io.Reader) (err error) {
			start, err = io.ReadAll(io.LimitReader(body, maxErrorBodyBytes))
			return err
		})
	}
	return source.NewFailure(causeOfStatus(response.StatusCode, start), fmt.Sprintf("status %d: %s", response.StatusCode, start))
}

// unpack passes the response's body to read, decompressed and bounded.
func (b *buffers) unpack(response *http.Response, limit int64, read func(io.Reader) error) error {
	received, ok := b.receivers.Get().(*bufio.Reader)
	if !ok {
		received = bufio.NewReaderSize(nil, usualBodyBytes)
	}
	defer b.receivers.Put(received)
	defer received.Reset(nil)
	// The packed bytes are bounded too, since empty gzip blocks unpack to nothing, for ever.
	received.Reset(&boundedReader{source: response.Body, limit: limit})

	// When CPU is short, hundreds of bodies have half arrived. They wait here, before they take a decoder's memory.
	var body io.Reader = received
	if response.StatusCode == http.StatusOK {
		if whole, err := received.Peek(usualBodyBytes); errors.Is(err, io.EOF) {
			body = bytes.NewReader(whole)
		}
	}

	switch encoding := response.Header.Get("Content-Encoding"); strings.ToLower(encoding) {
	case "", "identity":
		return read(body)
	case "gzip":
		unpacker, ok := b.unpackers.Get().(*gzip.Reader)
		if !ok {
			unpacker = &gzip.Reader{}
		}
		defer b.unpackers.Put(unpacker)
		if err := unpacker.Reset(body); err != nil {
			return err
		}
		return read(&boundedReader{source: unpacker, limit: limit})
	default:
		return fmt.Errorf("content encoding %q was not asked for", encoding)
	}
}

// boundedReader fails past its limit, where io.LimitReader would pretend that the body had ended.
// It repeats its first error, so that one which Peek has seen is not lost.
type boundedReader struct {
	source      io.Reader
	limit, read int64
	err         error
}

func (r *boundedReader) Read(buffer []byte) (n int, _ error) {
	if r.err != nil {
		return 0, r.err
	}
	n, r.err = r.source.Read(buffer)
	r.read += int64(n)
	if r.read > r.limit {
		n, r.err = 0, source.NewFailure(holdfast.CauseTooLarge, fmt.Sprintf("the body is over the limit of %d bytes", r.limit))
	}
	return n, r.err
}
