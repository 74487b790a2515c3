// Package kubelet turns one request to one kubelet into one reading, or into
// the reason why there is none. It does not judge the figures that it reads,
// and does not decide when to ask.
package kubelet

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// Config says how to reach kubelets.
type Config struct {
	// REST gives the credentials and the trusted CA. Its Dial, when set, replaces
	// the network dialer. Its host, server name and proxy are kube-apiserver's,
	// and are not used.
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
	// Resolution is the time between two scrapes of a node. TCP is set to notice
	// a dead peer within about that long, unless REST brings its own Dial.
	Resolution time.Duration

	// IsOwnCertificate, when set, recognises this process's serving certificate.
	// It is asked before trust is checked, and also when it is not.
	IsOwnCertificate func(*x509.Certificate) bool
}

// Connector holds what the clients of all nodes share: credentials, trust and buffers.
type Connector struct {
	config Config
	dialer *dialer
	// authenticated adds credentials to a request, and sends it through the pool
	// named by the request's context. There is one for all nodes, so that a token
	// file is read once a minute, not once a minute per node.
	authenticated http.RoundTripper
	// userAgent is set on each request, which spares authenticated a copy of it.
	userAgent string
	buffers   buffers
}

// NewConnector checks the configuration and loads the files that it names.
func NewConnector(config Config) (*Connector, error) {
	if config.MaxResponseBytes <= 0 || config.Resolution <= 0 {
		return nil, errors.New("the kubelet response size limit and the resolution must be positive")
	}
	credentials, err := credentialsFor(config)
	if err != nil {
		return nil, fmt.Errorf("kubelet credentials: %w", err)
	}
	authenticated, err := transport.HTTPWrappersForConfig(credentials, contextTransport{})
	if err != nil {
		return nil, fmt.Errorf("kubelet credentials: %w", err)
	}

	dialer := &dialer{dial: credentials.DialHolder.Dial, health: healthFor(config.Resolution)}
	if !config.PlainHTTP {
		if dialer.trust, err = newTrust(credentials.TLS, config.IsOwnCertificate); err != nil {
			return nil, err
		}
	}
	return &Connector{config: config, dialer: dialer, authenticated: authenticated, userAgent: credentials.UserAgent}, nil
}

// credentialsFor resolves the REST configuration, plugins included. It stops
// short of client-go's transports, which are cached for the life of the process.
func credentialsFor(config Config) (*transport.Config, error) {
	given := cmp.Or(config.REST, &rest.Config{})
	resolved := &rest.Config{}
	if !config.PlainHTTP {
		*resolved = *given
	}
	resolved.UserAgent = cmp.Or(given.UserAgent, "holdfast")
	resolved.Dial = given.Dial
	if resolved.Dial == nil {
		resolved.Dial = healthFor(config.Resolution).netDialer().DialContext
	}
	return resolved.TransportConfig()
}

// Connect returns a client for the node as it is now. It does no I/O.
func (c *Connector) Connect(node *sample.Node) *Client {
	return &Client{
		connector:    c,
		resourcePath: node.ResourcePath,
		pool:         newPool(c.dialer, &c.buffers, node, c.addressesOf(node)),
	}
}

// addressesOf returns the node's distinct host:port pairs, in preferred order.
func (c *Connector) addressesOf(node *sample.Node) []string {
	port := c.config.Port
	if c.config.UseNodeStatusPort && node.KubeletPort > 0 {
		port = node.KubeletPort
	}
	var addresses []string
	for _, preferred := range c.config.AddressTypes {
		for _, candidate := range node.Addresses {
			// An empty host would be dialled as this machine.
			if candidate.Type != preferred || candidate.Host == "" {
				continue
			}
			if address := net.JoinHostPort(candidate.Host, strconv.Itoa(port)); !slices.Contains(addresses, address) {
				addresses = append(addresses, address)
			}
		}
	}
	return addresses
}
