// Package transport sets up net/http for reading from nodes.
//
// net/http keeps the connections and speaks to proxies, and client-go adds the credentials.
// This package adds what is particular to nodes: it tries their addresses in order, accepts
// a certificate for a node's name, tells a dead peer from a slow one, bounds what it reads,
// and names the cause of every failure. It never follows a redirect.
package transport

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/net/http/httpproxy"
	"k8s.io/client-go/rest"
	clientgo "k8s.io/client-go/transport"
)

// Config says how to reach one kind of server on every node.
type Config struct {
	// REST gives the credentials, the trusted authority and the proxy. Without a proxy, the environment's
	// is used. Its Dial, when set, replaces TCP. Its host and server name are not used.
	REST *rest.Config
	// PlainHTTP turns TLS off. No credentials are sent then.
	PlainHTTP bool
	// ServerName, when set, is the name that certificates must have in place of the address.
	ServerName string
	// Resolution is the time between two rounds, over which connections are kept open.
	Resolution time.Duration
	// IsOwnCertificate, when set, recognises this process's serving certificate.
	IsOwnCertificate func(*x509.Certificate) bool
}

// Network is what the connections to all nodes share.
type Network struct {
	config    Config
	scheme    string
	userAgent string
	dial      func(ctx context.Context, network, address string) (net.Conn, error)
	proxyFor  func(*http.Request) (*url.URL, error)
	trust     *trust
	identity  *identity
	// authenticated adds credentials to a request, and passes it to the Node in the request's context.
	// One serves all nodes, so that a token file is read once a minute and not once a minute for each node.
	authenticated http.RoundTripper
	buffers       buffers
}

// New checks the configuration and loads the files that it names.
func New(config Config) (*Network, error) {
	given := config.REST
	n := &Network{config: config, scheme: "https", userAgent: cmp.Or(given.UserAgent, "holdfast"), proxyFor: given.Proxy}
	if n.proxyFor == nil {
		fromEnvironment := httpproxy.FromEnvironment().ProxyFunc()
		n.proxyFor = func(request *http.Request) (*url.URL, error) { return fromEnvironment(request.URL) }
	}

	credentials := *given
	if config.PlainHTTP {
		n.scheme, credentials = "http", rest.Config{Dial: given.Dial}
	}
	if credentials.Dial == nil {
		credentials.Dial = timersFor(config.Resolution).dial
	}
	resolved, err := credentials.TransportConfig()
	if err != nil {
		return nil, fmt.Errorf("credentials: %w", err)
	}
	n.dial = resolved.DialHolder.Dial // a credential plugin wraps it, to close connections when its certificate changes
	if n.authenticated, err = clientgo.HTTPWrappersForConfig(resolved, toNodeInContext{}); err != nil {
		return nil, fmt.Errorf("credentials: %w", err)
	}
	if n.trust, err = newTrust(resolved.TLS, config.IsOwnCertificate); err != nil {
		return nil, err
	}
	if n.identity, err = newIdentity(resolved.TLS); err != nil {
		return nil, err
	}
	return n, nil
}

type nodeKey struct{}

// toNodeInContext is the end of the chain of credential wrappers.
type toNodeInContext struct{}

func (toNodeInContext) RoundTrip(request *http.Request) (*http.Response, error) {
	return request.Context().Value(nodeKey{}).(*Node).tryAddresses(request)
}
