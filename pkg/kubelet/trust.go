package kubelet

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"

	"k8s.io/client-go/transport"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// trust decides which kubelets to believe, and which certificate to show them.
type trust struct {
	insecure bool
	roots    *rotating[*x509.CertPool] // nil means the system's
	// identity gives the client certificate. It is nil, or returns nil, when there is none.
	identity func() (*tls.Certificate, error)
	isOwn    func(*x509.Certificate) bool
}

func newTrust(config transport.TLSConfig, isOwn func(*x509.Certificate) bool) (*trust, error) {
	t := &trust{insecure: config.Insecure, isOwn: isOwn}

	if ca := (pemSource{config.CAData, config.CAFile}); ca.given() && !config.Insecure {
		roots, err := newRotating(parseRoots, ca)
		if err != nil {
			return nil, fmt.Errorf("kubelet certificate authority %s: %w", ca, err)
		}
		t.roots = roots
	}

	certificate, key := pemSource{config.CertData, config.CertFile}, pemSource{config.KeyData, config.KeyFile}
	switch {
	case certificate.given() != key.given():
		return nil, errors.New("a kubelet client certificate and its key must be given together")
	case certificate.given():
		pair, err := newRotating(parseKeyPair, certificate, key)
		if err != nil {
			return nil, fmt.Errorf("kubelet client certificate %s with key %s: %w", certificate, key, err)
		}
		t.identity = func() (*tls.Certificate, error) { return pair.current(), nil }
	case config.GetCertHolder != nil:
		t.identity = config.GetCertHolder.GetCert
	}
	return t, nil
}

func (t *trust) configFor(node, address string) *tls.Config {
	host, _, _ := net.SplitHostPort(address) // It has just been dialled, so it splits.
	return &tls.Config{
		MinVersion: tls.VersionTLS12,
		NextProtos: []string{"http/1.1"},
		ServerName: host,
		// The built-in check knows one name only, so verify takes its place.
		InsecureSkipVerify:   true,
		VerifyConnection:     func(state tls.ConnectionState) error { return t.verify(state.PeerCertificates, node, host) },
		GetClientCertificate: t.clientCertificate,
	}
}

// verify accepts a chain from a trusted authority for either the host that was
// dialled or the node's name. Many kubelet certificates list no IP address, and
// the name identifies the node at least as well.
func (t *trust) verify(chain []*x509.Certificate, node, host string) error {
	leaf := chain[0] // crypto/tls refuses a server that shows none.
	if t.isOwn != nil && t.isOwn(leaf) {
		return because(sample.CauseOwnPort, errors.New("the peer shows holdfast's own serving certificate"))
	}
	if t.insecure {
		return nil
	}

	options := x509.VerifyOptions{Intermediates: x509.NewCertPool()}
	if t.roots != nil {
		options.Roots = t.roots.current()
	}
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	if _, err := leaf.Verify(options); err != nil {
		return because(sample.CauseUntrustedCertificate, err)
	}
	if err := leaf.VerifyHostname(host); err != nil && leaf.VerifyHostname(node) != nil {
		return because(sample.CauseUntrustedCertificate, fmt.Errorf("%w, and it is not for the node's name", err))
	}
	return nil
}

func (t *trust) clientCertificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	none := &tls.Certificate{}
	if t.identity == nil {
		return none, nil
	}
	certificate, err := t.identity()
	if err != nil {
		return nil, because(sample.CauseUnauthenticated, fmt.Errorf("getting the client certificate: %w", err))
	}
	return cmp.Or(certificate, none), nil
}

func parseRoots(pems [][]byte) (*x509.CertPool, error) {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pems[0]) {
		return nil, errors.New("no PEM certificate found")
	}
	return roots, nil
}

func parseKeyPair(pems [][]byte) (*tls.Certificate, error) {
	pair, err := tls.X509KeyPair(pems[0], pems[1])
	return &pair, err
}

// pemSource is PEM given inline or in a file. As in a kubeconfig, inline data wins.
type pemSource struct {
	data []byte
	file string
}

func (s pemSource) given() bool { return len(s.data) > 0 || s.file != "" }

func (s pemSource) String() string {
	if len(s.data) > 0 {
		return "(inline)"
	}
	return s.file
}

func (s pemSource) read() ([]byte, error) {
	if len(s.data) > 0 {
		return s.data, nil
	}
	return os.ReadFile(s.file)
}

// rotating is a value parsed from files that may be replaced. They are read
// again at each use, which is once per new connection, so nothing has to watch them.
type rotating[T any] struct {
	sources []pemSource
	parse   func(pems [][]byte) (T, error)

	mu    sync.Mutex
	pems  [][]byte // what value was parsed from
	value T
}

func newRotating[T any](parse func([][]byte) (T, error), sources ...pemSource) (*rotating[T], error) {
	r := &rotating[T]{sources: sources, parse: parse}
	return r, r.reload()
}

// current returns the newest value that could be parsed. Files caught half-way
// through a rotation thus cost no connection.
func (r *rotating[T]) current() T {
	r.mu.Lock()
	defer r.mu.Unlock()
	_ = r.reload()
	return r.value
}

func (r *rotating[T]) reload() error {
	pems := make([][]byte, len(r.sources))
	for i, source := range r.sources {
		var err error
		if pems[i], err = source.read(); err != nil {
			return err
		}
	}
	if slices.EqualFunc(pems, r.pems, bytes.Equal) {
		return nil
	}
	value, err := r.parse(pems)
	if err != nil {
		return err
	}
	r.pems, r.value = pems, value
	return nil
}
