package client

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/scraper/transport"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// readExporter asks on the host at which the kubelet is. It keeps no connection, since a healthy node's exporter is rarely asked.
func (c *Client) readExporter(ctx context.Context, id source.ID, request transport.Request) (*source.Reading, *source.Failure) {
	config := &c.connector.config
	// A request may have to wait behind Prometheus's. But it must end before it lets the node's value go stale.
	ctx, cancel := context.WithTimeout(ctx, config.RequestTimeout+min(config.Resolution, config.RequestTimeout)/2)
	defer cancel()
	// windows_exporter gives up on a collector half a second before this.
	collectorTimeout := max(config.RequestTimeout/2, time.Second)
	request.Header = http.Header{"X-Prometheus-Scrape-Timeout-Seconds": {strconv.FormatFloat(collectorTimeout.Seconds(), 'f', -1, 64)}}
	request.CloseAfter = true

	var addresses []string
	if host, _, err := net.SplitHostPort(c.Address()); err == nil {
		addresses = []string{net.JoinHostPort(host, strconv.Itoa(config.ExporterPorts[source.Of(id).Server]))}
	}
	exporter := c.connector.exporters.Connect(c.node.Name, addresses)
	defer exporter.Close()
	return c.askInTurn(source.Of(id), func(query string) (*source.Reading, *source.Failure) {
		request.Query = query
		reading, failure := c.connector.get(ctx, exporter, id, request)
		if failure != nil {
			failure.Cause = causeForExporter(failure)
		}
		return reading, failure
	})
}

// askInTurn tries the source's queries until one gives a host name, beginning with the one that last gave everything.
// If none does, the first reading stands. Versions differ in their collectors, and so do installations.
func (c *Client) askInTurn(s *source.Source, ask func(query string) (*source.Reading, *source.Failure)) (best *source.Reading, failure *source.Failure) {
	queries, first := append([]string{s.Query}, s.OtherQueries...), int(c.workingQuery.Load())
	for i := range queries {
		position := (first + i) % len(queries)
		reading, refusal := ask(queries[position])
		switch {
		case refusal != nil && refusal.Cause == holdfast.CauseCollectorDisabled:
			failure = cmp.Or(failure, refusal)
		case refusal != nil && best == nil:
			return nil, refusal
		case refusal != nil:
			return best, nil
		case reading.NodeName == "":
			best = cmp.Or(best, reading)
		case reading.Trouble != nil:
			reading.Trouble = cmp.Or(failure, reading.Trouble) // the collector that is off is the likely reason
			return reading, nil
		default:
			c.workingQuery.Store(int64(position))
			return reading, nil
		}
	}
	if best != nil {
		return best, nil
	}
	return nil, failure
}

// causeForExporter replaces the causes that speak of a kubelet.
func causeForExporter(failure *source.Failure) holdfast.Cause {
	switch {
	case failure.Cause == holdfast.CauseHung, failure.Cause == holdfast.CauseStalled:
		return holdfast.CauseExporterTimeout
	case failure.Status == http.StatusBadRequest:
		return holdfast.CauseCollectorDisabled // both exporters answer so if collect[] names one that is off
	case failure.Cause == holdfast.CauseKubeletError, failure.Cause == holdfast.CauseUnexpectedStatus:
		return holdfast.CauseExporterError
	default:
		return failure.Cause
	}
}
