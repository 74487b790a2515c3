package kubelet

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

const (
	// cadvisorSizeFactor widens the size limit for cAdvisor, which prints about
	// 50 kB a container.
	cadvisorSizeFactor = 4
	// maxErrorBodyBytes is how much of an error's body is read. Reading a short
	// one to its end keeps an HTTP/1.1 connection usable.
	maxErrorBodyBytes = 4 << 10
)

// Client asks one node's kubelet. It is safe for concurrent use.
type Client struct {
	connector    *Connector
	resourcePath string
	pool         *pool
	// summarized is set once the summary has been asked for.
	summarized atomic.Bool
}

// Read asks one endpoint, and returns either a reading or a failure. It waits
// for as long as ctx lasts: only connecting has deadlines of its own.
func (c *Client) Read(ctx context.Context, endpoint sample.Endpoint) (*sample.Reading, *sample.Failure) {
	reading, err := c.read(ctx, endpoint)
	if err != nil {
		return nil, failureOf(ctx, err)
	}
	return reading, nil
}

// Recycle takes back a reading that the caller is done with. Its strings stay valid.
func (c *Client) Recycle(reading *sample.Reading) {
	c.connector.buffers.readings.Put(reading)
}

// Address is the host and port in use. When the last attempt to connect failed
// at every address, it is the one whose failure was reported.
func (c *Client) Address() string {
	return c.pool.address()
}

// Close ends the client's connections, and with them any requests in flight.
func (c *Client) Close() {
	c.pool.close()
}

func (c *Client) read(ctx context.Context, endpoint sample.Endpoint) (*sample.Reading, error) {
	// Calling the transport, not an http.Client, is what keeps redirects from being followed.
	response, err := c.connector.authenticated.RoundTrip(c.request(ctx, endpoint))
	if err != nil {
		if _, sent := errors.AsType[*causedError](err); !sent {
			// Only a credential plugin can stop a request short of the pool.
			err = because(sample.CauseUnauthenticated, err)
		}
		return nil, err
	}
	defer response.Body.Close()

	reading, err := c.readBody(response, endpoint)
	// A kubelet that sees us hang up may end its body early, and in good order.
	return reading, cmp.Or(err, ctx.Err())
}

func (c *Client) readBody(response *http.Response, endpoint sample.Endpoint) (*sample.Reading, error) {
	buffers, limit := &c.connector.buffers, c.sizeLimit(endpoint)
	// The packed bytes are bounded too, since empty gzip blocks unpack to nothing, for ever.
	received := buffers.receiver(&boundedReader{source: response.Body, limit: limit})
	defer buffers.putReceiver(received)
	var packed io.Reader = received
	if response.StatusCode == http.StatusOK {
		// When CPU is short, hundreds of bodies are half here. They wait without a decoder.
		if whole, err := received.Peek(received.Size()); errors.Is(err, io.EOF) {
			packed = bytes.NewReader(whole) // for which gzip has a faster loop
		}
	}
	decoder := buffers.decoder()
	defer buffers.putDecoder(decoder)

	body, err := decoder.open(packed, response.Header.Get("Content-Encoding"), limit)
	if response.StatusCode != http.StatusOK {
		var start []byte
		if err == nil {
			// The status is the news, so a body that breaks off is quoted as far as it goes.
			start, _ = io.ReadAll(io.LimitReader(body, maxErrorBodyBytes))
		}
		return nil, because(causeOfStatus(response.StatusCode), fmt.Errorf("status %d: %s", response.StatusCode, start))
	}
	if err != nil {
		return nil, err
	}
	reading := buffers.reading()
	return reading, decoder.decode(endpoint, body, reading)
}

// request leaves the host for the pool to fill in, so no path can change it.
func (c *Client) request(ctx context.Context, endpoint sample.Endpoint) *http.Request {
	target := &url.URL{Scheme: c.connector.dialer.scheme(), Path: endpoint.Path()}
	accept := "text/plain;version=0.0.4"
	switch {
	case endpoint == sample.Summary:
		target.RawQuery = "only_cpu_and_memory=true"
		accept = "application/json"
	case endpoint == sample.Resource && c.resourcePath != "":
		target.Path = "/" + strings.TrimLeft(c.resourcePath, "/")
	}
	request := http.Request{
		Method: http.MethodGet,
		URL:    target,
		Header: http.Header{"Accept": {accept}, "Accept-Encoding": {"gzip"}, "User-Agent": {c.connector.userAgent}},
	}
	// A Linux node is asked for its summary at first contact, and then no more while it is healthy.
	oneOff := endpoint == sample.Summary && !c.pool.node.Windows && !c.summarized.Swap(true)
	return request.WithContext(context.WithValue(ctx, routeKey{}, route{c.pool, oneOff}))
}

func (c *Client) sizeLimit(endpoint sample.Endpoint) int64 {
	limit := c.connector.config.MaxResponseBytes
	if endpoint == sample.Cadvisor {
		return min(limit, math.MaxInt64/cadvisorSizeFactor) * cadvisorSizeFactor
	}
	return limit
}
