package client

import (
	"context"
	"io"
	"math"
	"strings"
	"sync/atomic"

	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/scraper/decode"
	"github.com/holdfast-metrics/holdfast/pkg/scraper/transport"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// Client asks one node's kubelet and exporter. It is safe for concurrent use.
type Client struct {
	connector *Connector
	node      *cluster.Node
	kubelet   *transport.Node
	// summaryAsked is set from the first request for the summary.
	summaryAsked atomic.Bool
	// workingQuery is the position of the exporter's query that last gave everything.
	workingQuery atomic.Int64
}

// Read asks one source, and returns either a reading or a failure. For a kubelet it
// waits for as long as ctx lasts: only connecting has deadlines of its own.
func (c *Client) Read(ctx context.Context, id source.ID) (*source.Reading, *source.Failure) {
	request := c.request(id)
	if source.Of(id).Server != source.Kubelet {
		return c.readExporter(ctx, id, request)
	}
	// A Linux node is asked for its summary at first contact, and rarely after. That large, unpacked answer
	// makes a connection's TLS buffer grow for good. Keeping those would add a quarter to holdfast's heap.
	request.CloseAfter = id == source.Summary && !c.node.Windows && !c.summaryAsked.Swap(true)
	return c.connector.get(ctx, c.kubelet, id, request)
}

// Recycle takes back a reading that the caller is done with. Its strings and cores stay valid.
func (c *Client) Recycle(reading *source.Reading) { c.connector.readings.Put(reading) }

// Address is the kubelet's host and port, as transport.Node gives it.
func (c *Client) Address() string { return c.kubelet.Address() }

// Close ends the connections to the kubelet, and with them any requests in flight.
func (c *Client) Close() { c.kubelet.Close() }

func (c *Client) request(id source.ID) transport.Request {
	s := source.Of(id)
	request := transport.Request{
		Path: s.Path, Query: s.Query, MaxBytes: min(c.connector.config.MaxResponseBytes, math.MaxInt64/s.SizeFactor) * s.SizeFactor,
		// Some servers, such as kwok, declare no media type and refuse any request that insists on one.
		Accept: "text/plain;version=0.0.4,*/*;q=0.1",
	}
	if id == source.Summary {
		request.Accept = "application/json,*/*;q=0.1"
	}
	if id == source.Resource && c.node.ResourcePath != "" {
		request.Path = "/" + strings.TrimLeft(c.node.ResourcePath, "/")
	}
	return request
}

// get makes one request, and decodes its answer within the memory budget.
func (c *Connector) get(ctx context.Context, peer *transport.Node, id source.ID, request transport.Request) (reading *source.Reading, failure *source.Failure) {
	failure = peer.Get(ctx, request, func(body io.Reader) error {
		budgeted := &budgetedBody{body: body, decoder: c.decoders.Get().(*decode.Decoder), shared: &c.sharedBudget}
		defer budgeted.release()
		reading = c.readings.Get().(*source.Reading)
		err := budgeted.decoder.Decode(id, budgeted, reading)
		if budgeted.taken == 0 { // a decoder that has grown large is let go, or the pool would keep its memory
			c.decoders.Put(budgeted.decoder)
		}
		return err
	})
	if failure != nil {
		return nil, failure
	}
	return reading, nil
}
