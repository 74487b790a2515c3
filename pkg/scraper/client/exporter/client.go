// Package exporter reads a node's usage from windows_exporter or node_exporter, which need neither the
// kubelet nor the container runtime. Like pkg/scraper/client, it turns one request into one reading or one failure.
package exporter

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"k8s.io/client-go/rest"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/scraper/decode/promtext"
	"github.com/holdfast-metrics/holdfast/pkg/scraper/transport"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// Config says how to reach the exporters.
type Config struct {
	// Ports has the port of each exporter. One that is 0 or absent is turned off.
	Ports map[source.Server]int
	// AuthorityFile turns on HTTPS. ServerName is then the name that certificates have, if not the node's or its address.
	AuthorityFile, ServerName string
	// Route gives the proxy, the dialer and the User-Agent. Its credentials are never used.
	Route *rest.Config

	MaxResponseBytes int64
	// Resolution and RequestTimeout are those of the kubelets.
	Resolution, RequestTimeout time.Duration
}

// Client asks the exporters of all nodes. It keeps no connection open, since a healthy node's is rarely asked.
type Client struct {
	config   Config
	network  *transport.Network
	scanners sync.Pool // of *promtext.Scanner
	// queries has, by node, the position of the query that last gave everything.
	queries *lru.Cache[string, int]
}

// rememberedQueries is past the size of any cluster.
const rememberedQueries = 20_000

// chosen is the type of the one address that Read tries.
const chosen = "Chosen"

// NewClient checks the configuration and loads the file that it names.
func NewClient(config Config) (*Client, error) {
	anonymous := &rest.Config{Proxy: config.Route.Proxy, Dial: config.Route.Dial, UserAgent: config.Route.UserAgent}
	anonymous.CAFile = config.AuthorityFile
	network, err := transport.New(transport.Config{
		REST: anonymous, PlainHTTP: config.AuthorityFile == "", ServerName: config.ServerName,
		AddressTypes: []string{chosen}, Resolution: config.Resolution,
	})
	if err != nil {
		return nil, err
	}
	queries, _ := lru.New[string, int](rememberedQueries) // fails only for a size under 1
	return &Client{config: config, network: network, queries: queries, scanners: sync.Pool{New: func() any { return &promtext.Scanner{} }}}, nil
}

// Has reports whether the endpoint's exporter is turned on.
func (c *Client) Has(endpoint source.ID) bool {
	return c.config.Ports[source.Of(endpoint).Server] != 0
}

// Read asks the exporter on a host of the node. Of containers, the reading has only those of the given pods.
func (c *Client) Read(ctx context.Context, endpoint source.ID, node, host string, pods []*cluster.Pod) (*source.Reading, *source.Failure) {
	// A request may have to wait behind Prometheus's. But it must end before it lets the node's value go stale.
	ctx, cancel := context.WithTimeout(ctx, c.config.RequestTimeout+min(c.config.Resolution, c.config.RequestTimeout)/2)
	defer cancel()
	s := source.Of(endpoint)
	peer := c.network.Connect(&cluster.Node{Meta: cluster.Meta{Name: node}, Addresses: []cluster.Address{{Type: chosen, Host: host}}}, c.config.Ports[s.Server])
	defer peer.Close()

	if len(s.OtherQueries) == 0 {
		return c.ask(ctx, peer, s, s.Query, pods)
	}
	return c.askInTurn(ctx, peer, s, node)
}

// askInTurn tries the source's queries until one gives a host name, beginning with the one that last gave everything.
// If none does, the first reading stands. Versions differ in their collectors, and so do installations.
func (c *Client) askInTurn(ctx context.Context, peer *transport.Node, s *source.Source, node string) (best *source.Reading, failure *source.Failure) {
	queries := append([]string{s.Query}, s.OtherQueries...)
	first, _ := c.queries.Get(node)
	for i := range queries {
		position := (first + i) % len(queries)
		reading, refusal := c.ask(ctx, peer, s, queries[position], nil)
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
			c.queries.Add(node, position)
			return reading, nil
		}
	}
	if best != nil {
		return best, nil
	}
	return nil, failure
}

// ask makes one request.
func (c *Client) ask(ctx context.Context, peer *transport.Node, s *source.Source, query string, pods []*cluster.Pod) (*source.Reading, *source.Failure) {
	reading := &source.Reading{Endpoint: source.ID(s.ID)}
	failure := peer.Get(ctx, c.request(s, query), func(body io.Reader) error {
		scanner := c.scanners.Get().(*promtext.Scanner)
		defer c.scanners.Put(scanner)
		switch s.Format {
		case source.MachineText:
			return decodeMachine(scanner, body, s.Server, reading)
		case source.ContainerText:
			return decodeContainers(scanner, body, pods, reading)
		default:
			return fmt.Errorf("no exporter serves the format of source %s", s.Name)
		}
	})
	if failure != nil {
		failure.Cause = causeOf(failure)
		return nil, failure
	}
	return reading, nil
}

func (c *Client) request(s *source.Source, query string) transport.Request {
	// windows_exporter gives up on a collector half a second before this.
	collectorTimeout := max(c.config.RequestTimeout/2, time.Second)
	return transport.Request{
		Path: s.Path, Query: query, Accept: "text/plain;version=0.0.4",
		Header:   http.Header{"X-Prometheus-Scrape-Timeout-Seconds": {strconv.FormatFloat(collectorTimeout.Seconds(), 'f', -1, 64)}},
		MaxBytes: c.config.MaxResponseBytes * s.SizeFactor, CloseAfter: true,
	}
}

// causeOf replaces the causes that speak of a kubelet.
func causeOf(failure *source.Failure) holdfast.Cause {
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
