// Package client turns one request to one kubelet into one reading, or into
// the reason why there is none. It does not judge the figures that it reads,
// and does not decide when to ask.
package client

import (
	"crypto/x509"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/scraper/transport"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// Config says how to reach kubelets.
type Config struct {
	// REST gives the credentials, the trusted CA and the proxy. Without a proxy, HTTPS_PROXY and
	// NO_PROXY apply. Its Dial, when set, replaces the network dialer. Its host and server name
	// are kube-apiserver's, and are not used.
	REST *rest.Config
	// PlainHTTP turns TLS off. No credentials are sent then.
	PlainHTTP bool

	// AddressTypes are the node address types to try, the preferred one first,
	// as Kubernetes spells them.
	AddressTypes []string
	// Port is the kubelets' port, unless UseNodeStatusPort is set and a node states its own.
	Port              int
	UseNodeStatusPort bool

	// MaxResponseBytes bounds a body after decompression. cAdvisor gets four times as much.
	MaxResponseBytes int64
	// Resolution is the time between two scrapes of a node. Connections are kept open over that time.
	Resolution time.Duration

	// IsOwnCertificate, when set, recognises this process's serving certificate.
	// It is asked whether or not certificates are verified.
	IsOwnCertificate func(*x509.Certificate) bool
}

// Connector holds what the clients of all nodes share: credentials, trust and buffers.
type Connector struct {
	config   Config
	network  *transport.Network
	decoders sync.Pool // of *decoder
	readings sync.Pool // of *source.Reading
	// sharedBudget is how much of sharedBytes the answers in flight have taken.
	sharedBudget atomic.Int64
}

// NewConnector checks the configuration and loads the files that it names.
func NewConnector(config Config) (*Connector, error) {
	if config.MaxResponseBytes <= 0 || config.Resolution <= 0 {
		return nil, errors.New("the kubelet response size limit and the resolution must be positive")
	}
	network, err := transport.New(transport.Config{
		REST: config.REST, PlainHTTP: config.PlainHTTP, AddressTypes: config.AddressTypes,
		Resolution: config.Resolution, IsOwnCertificate: config.IsOwnCertificate,
	})
	if err != nil {
		return nil, fmt.Errorf("kubelet %w", err)
	}
	return &Connector{
		config: config, network: network,
		decoders: sync.Pool{New: func() any { return &decoder{} }},
		readings: sync.Pool{New: func() any { return &source.Reading{} }},
	}, nil
}

// Connect returns a client for the node as it is now. It does no I/O.
func (c *Connector) Connect(node *cluster.Node) *Client {
	port := c.config.Port
	if c.config.UseNodeStatusPort && node.KubeletPort > 0 {
		port = node.KubeletPort
	}
	return &Client{connector: c, node: node, transport: c.network.Connect(node, port)}
}
