// Package client turns one request to a node's kubelet or exporter into one reading, or into
// the reason why there is none. It does not judge the figures that it reads, and does not decide when to ask.
package client

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/scraper/decode"
	"github.com/holdfast-metrics/holdfast/pkg/scraper/transport"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// Config says how to reach kubelets and exporters.
type Config struct {
	// REST gives the way to the nodes, and the credentials and trusted authority for their kubelets. See transport.Config.
	REST *rest.Config
	// PlainHTTP turns TLS off for kubelets. No credentials are sent then.
	PlainHTTP bool
	// IsOwnCertificate, when set, recognises this process's serving certificate.
	// It is asked whether or not certificates are verified.
	IsOwnCertificate func(*x509.Certificate) bool

	// AddressTypes are the node address types to try, the preferred one first, as Kubernetes spells them.
	AddressTypes []string
	// Port is the kubelets' port, unless UseNodeStatusPort is set and a node states its own.
	Port              int
	UseNodeStatusPort bool

	// ExporterPorts has the port of each exporter. One that is 0 or absent is turned off.
	ExporterPorts map[source.Server]int
	// ExporterAuthorityFile turns on HTTPS. ExporterServerName is then the name in certificates, if not the node's or its address.
	ExporterAuthorityFile, ExporterServerName string

	// MaxResponseBytes bounds a body after decompression. A source's SizeFactor multiplies it.
	MaxResponseBytes int64
	// Resolution is the time between two rounds, and RequestTimeout the time after which a kubelet is overdue.
	Resolution, RequestTimeout time.Duration
}

// Connector holds what the clients of all nodes share: credentials, trust and buffers.
type Connector struct {
	config              Config
	kubelets, exporters *transport.Network
	decoders            sync.Pool // of *decode.Decoder
	readings            sync.Pool // of *source.Reading
	// sharedBudget is how much of sharedBytes the answers in flight have taken.
	sharedBudget atomic.Int64
}

// NewConnector checks the configuration and loads the files that it names.
func NewConnector(config Config) (_ *Connector, err error) {
	if config.MaxResponseBytes <= 0 || config.Resolution <= 0 {
		return nil, errors.New("the kubelet response size limit and the resolution must be positive")
	}
	c := &Connector{
		config:   config,
		decoders: sync.Pool{New: func() any { return &decode.Decoder{} }},
		readings: sync.Pool{New: func() any { return &source.Reading{} }},
	}
	if c.kubelets, err = transport.New(transport.Config{
		REST: config.REST, PlainHTTP: config.PlainHTTP, IsOwnCertificate: config.IsOwnCertificate, Resolution: config.Resolution,
	}); err != nil {
		return nil, fmt.Errorf("check --kubelet-certificate-authority, --kubelet-client-certificate and --kubelet-client-key: kubelet %w", err)
	}

	anonymous := &rest.Config{Proxy: config.REST.Proxy, Dial: config.REST.Dial, UserAgent: config.REST.UserAgent}
	anonymous.CAFile = config.ExporterAuthorityFile
	if c.exporters, err = transport.New(transport.Config{
		REST: anonymous, PlainHTTP: anonymous.CAFile == "", ServerName: config.ExporterServerName, Resolution: config.Resolution,
	}); err != nil {
		return nil, fmt.Errorf("--exporter-certificate-authority must name a PEM file: %w", err)
	}
	return c, nil
}

// Has reports whether a source's exporter is turned on.
func (c *Connector) Has(id source.ID) bool { return c.config.ExporterPorts[source.Of(id).Server] != 0 }

// Connect returns a client for the node as it is now. It does no I/O.
func (c *Connector) Connect(node *cluster.Node) *Client {
	port := c.config.Port
	if c.config.UseNodeStatusPort {
		port = cmp.Or(max(node.KubeletPort, 0), port)
	}
	var addresses []string
	for _, preferred := range c.config.AddressTypes {
		for _, candidate := range node.Addresses {
			address := net.JoinHostPort(candidate.Host, strconv.Itoa(port))
			// An empty host would be dialled as this machine.
			if candidate.Type == preferred && candidate.Host != "" && !slices.Contains(addresses, address) {
				addresses = append(addresses, address)
			}
		}
	}
	return &Client{connector: c, node: node, kubelet: c.kubelets.Connect(node.Name, addresses)}
}
