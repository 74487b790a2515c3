package kubelet

import (
	"context"
	"io"
	"math"
	"strings"
	"sync/atomic"

	"github.com/holdfast-metrics/holdfast/internal/source"
	"github.com/holdfast-metrics/holdfast/internal/transport"
	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// Client asks one node's kubelet. It is safe for concurrent use.
type Client struct {
	connector *Connector
	node      *sample.Node
	transport *transport.Node
	// contacted is set once a request has ended.
	contacted atomic.Bool
}

// Read asks one endpoint, and returns either a reading or a failure. It waits
// for as long as ctx lasts: only connecting has deadlines of its own.
func (c *Client) Read(ctx context.Context, endpoint sample.Endpoint) (*sample.Reading, *sample.Failure) {
	defer c.contacted.Store(true)
	var reading *sample.Reading
	failure := c.transport.Get(ctx, c.request(endpoint), func(body io.Reader) error {
		d := c.connector.decoders.Get().(*decoder)
		defer c.connector.decoders.Put(d)
		reading = c.connector.readings.Get().(*sample.Reading)
		return d.decode(endpoint, body, reading)
	})
	if failure != nil {
		return nil, failure
	}
	return reading, nil
}

// Recycle takes back a reading that the caller is done with. Its strings stay valid.
func (c *Client) Recycle(reading *sample.Reading) { c.connector.readings.Put(reading) }

// Address is the host and port in use. When the last attempt to connect failed
// at every address, it is the one whose failure was reported.
func (c *Client) Address() string { return c.transport.Address() }

// Close ends the client's connections, and with them any requests in flight.
func (c *Client) Close() { c.transport.Close() }

func (c *Client) request(endpoint sample.Endpoint) transport.Request {
	s := source.Of(endpoint)
	request := transport.Request{
		Path: s.Path, Query: s.Query, Accept: mediaTypeOf(s.Format),
		MaxBytes: min(c.connector.config.MaxResponseBytes, math.MaxInt64/s.SizeFactor) * s.SizeFactor,
		// A Linux node is asked for its summary at first contact, and not again while it is healthy.
		// Keeping that second connection to every node would make the start holdfast's memory peak.
		CloseAfter: endpoint == sample.Summary && !c.node.Windows && !c.contacted.Load(),
	}
	if endpoint == sample.Resource && c.node.ResourcePath != "" {
		request.Path = "/" + strings.TrimLeft(c.node.ResourcePath, "/")
	}
	return request
}
