package transport

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"

	clientgo "k8s.io/client-go/transport"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// trust decides which serving certificates to accept.
type trust struct {
	insecure bool
	isOwn    func(*x509.Certificate) bool
	// roots is nil when the system's authorities are trusted. If it came from a file, that is rootsFile.
	roots     atomic.Pointer[x509.CertPool]
	rootsFile string
}

func newTrust(config clientgo.TLSConfig, isOwn func(*x509.Certificate) bool) (*trust, error) {
	t := &trust{insecure: config.Insecure, isOwn: isOwn}
	switch {
	case config.Insecure:
	case len(config.CAData) > 0: // as in a kubeconfig, inline data wins
		if err := t.setRoots(config.CAData); err != nil {
			return nil, fmt.Errorf("certificate authority (inline): %w", err)
		}
	case config.CAFile != "":
		t.rootsFile = config.CAFile
		if err := t.readRoots(); err != nil {
			return nil, fmt.Errorf("certificate authority %s: %w", config.CAFile, err)
		}
	}
	return t, nil
}

func (t *trust) readRoots() error {
	pem, err := os.ReadFile(t.rootsFile)
	if err != nil {
		return err
	}
	return t.setRoots(pem)
}

func (t *trust) setRoots(pem []byte) error {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return errors.New("no PEM certificate found")
	}
	t.roots.Store(roots)
	return nil
}

// configFor returns the TLS settings for a peer that is dialled as host, and is also known by name.
func (t *trust) configFor(host, name string, clientCertificate *tls.Certificate) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS12,
		NextProtos: []string{"http/1.1"},
		ServerName: host,
		// The built-in check knows one name only, so verify takes its place.
		InsecureSkipVerify:   true,
		VerifyConnection:     func(state tls.ConnectionState) error { return t.verify(state.PeerCertificates, host, name) },
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return clientCertificate, nil },
	}
}

// verify accepts a chain from a trusted authority for either the host that was
// dialled or the node's name. Many kubelet certificates list no IP address, and
// the name identifies the node at least as well.
func (t *trust) verify(chain []*x509.Certificate, host, name string) error {
	leaf := chain[0] // crypto/tls refuses a server that shows none
	if t.isOwn != nil && t.isOwn(leaf) {
		return source.NewFailure(holdfast.CauseOwnPort, "the peer shows holdfast's own serving certificate")
	}
	// An address can pass to a new node while the old one's Node lingers. A certificate that
	// the cluster has issued to a kubelet says whose it is, whatever addresses it lists.
	if owner, ok := strings.CutPrefix(leaf.Subject.CommonName, "system:node:"); ok && !strings.EqualFold(owner, name) {
		return source.NewFailure(holdfast.CauseWrongNode, fmt.Sprintf("the peer shows the certificate of node %s", owner))
	}
	if t.insecure {
		return nil
	}
	if t.rootsFile != "" {
		_ = t.readRoots() // the file may have been renewed, and if it is half written the last good roots stay
	}

	options := x509.VerifyOptions{Roots: t.roots.Load(), Intermediates: x509.NewCertPool()}
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	if _, err := leaf.Verify(options); err != nil {
		return source.NewFailure(holdfast.CauseUntrustedCertificate, err.Error())
	}
	if err := leaf.VerifyHostname(host); err != nil && leaf.VerifyHostname(name) != nil {
		return source.NewFailure(holdfast.CauseUntrustedCertificate, fmt.Sprintf("%v, and it is not for the node's name", err))
	}
	return nil
}
