package client

import (
	"context"
	"io"
	"math"
	"strings"
	"sync/atomic"

	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/scraper/transport"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// Client asks one node's kubelet. It is safe for concurrent use.
type Client struct {
	connector *Connector
	node      *cluster.Node
	transport *transport.Node
	// summaryAsked is set from the first request for the summary.
	summaryAsked atomic.Bool
}

// Read asks one endpoint, and returns either a reading or a failure. It waits
// for as long as ctx lasts: only connecting has deadlines of its own.
func (c *Client) Read(ctx context.Context, endpoint source.ID) (*source.Reading, *source.Failure) {
	if source.Of(endpoint).Format == source.Unread {
		return c.ping(ctx, endpoint)
	}
	var reading *source.Reading
	failure := c.transport.Get(ctx, c.request(endpoint), func(body io.Reader) error {
		d := c.connector.decoders.Get().(*decoder)
		budgeted := &budgetedBody{body: body, decoder: d, shared: &c.connector.sharedBudget}
		defer budgeted.release()
		reading = c.connector.readings.Get().(*source.Reading)
		err := d.decode(endpoint, budgeted, reading)
		if budgeted.taken == 0 { // a decoder that has grown large is let go, or the pool would keep its memory
			c.connector.decoders.Put(d)
		}
		return err
	})
	if failure != nil {
		return nil, failure
	}
	return reading, nil
}

// ping returns an empty reading once a whole answer has arrived.
func (c *Client) ping(ctx context.Context, endpoint source.ID) (*source.Reading, *source.Failure) {
	failure := c.transport.Get(ctx, c.request(endpoint), func(body io.Reader) error {
		_, err := io.Copy(io.Discard, body)
		return err
	})
	if failure != nil {
		return nil, failure
	}
	return &source.Reading{Endpoint: endpoint}, nil
}

// Recycle takes back a reading that the caller is done with. Its strings stay valid.
func (c *Client) Recycle(reading *source.Reading) { c.connector.readings.Put(reading) }

// Address is the host and port in use. When the last attempt to connect failed
// at every address, it is the one whose failure was reported.
func (c *Client) Address() string { return c.transport.Address() }

// Close ends the client's connections, and with them any requests in flight.
func (c *Client) Close() { c.transport.Close() }

func (c *Client) request(endpoint source.ID) transport.Request {
	s := source.Of(endpoint)
	request := transport.Request{
		Path: s.Path, Query: s.Query, Accept: mediaTypeOf(s.Format),
		MaxBytes: min(c.connector.config.MaxResponseBytes, math.MaxInt64/s.SizeFactor) * s.SizeFactor,
		// A Linux node is asked for its summary at first contact, and rarely after. That large, unpacked answer
		// makes a connection's TLS buffer grow for good. Keeping those would add a quarter to holdfast's heap.
		CloseAfter: endpoint == source.Summary && !c.node.Windows && !c.summaryAsked.Swap(true),
	}
	if endpoint == source.Resource && c.node.ResourcePath != "" {
		request.Path = "/" + strings.TrimLeft(c.node.ResourcePath, "/")
	}
	return request
}
