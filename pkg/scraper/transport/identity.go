package transport

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"sync"

	clientgo "k8s.io/client-go/transport"
)

// identity is the client certificate that nodes are shown.
type identity struct {
	// load is client-go's. It reads the files again when they are a second old, or asks
	// the credential plugin. It is nil if there is no client certificate.
	load func(*tls.CertificateRequestInfo) (*tls.Certificate, error)

	mu   sync.Mutex
	last *tls.Certificate // empty for none
}

func newIdentity(config clientgo.TLSConfig) (*identity, error) {
	hasCertificate, hasKey := config.CertFile != "" || len(config.CertData) > 0, config.KeyFile != "" || len(config.KeyData) > 0
	if hasCertificate != hasKey {
		return nil, errors.New("client certificate and key must be given together")
	}
	config.CAFile, config.CAData = "", nil // those are trust's business

	i := &identity{last: &tls.Certificate{}}
	loaded, err := clientgo.TLSConfigFor(&clientgo.Config{TLS: config})
	if loaded != nil {
		i.load = loaded.GetClientCertificate
	}
	if err == nil && hasCertificate {
		i.last, err = i.load(nil)
	}
	if err != nil {
		return nil, fmt.Errorf("client certificate %s with key %s: %w", cmp.Or(config.CertFile, "(inline)"), cmp.Or(config.KeyFile, "(inline)"), err)
	}
	return i, nil
}

// current returns the same pointer until the certificate changes. While
// the files are caught half-way through a renewal, the last good one stays.
func (i *identity) current() *tls.Certificate {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.load == nil {
		return i.last
	}
	if loaded, err := i.load(nil); err == nil && !slices.EqualFunc(loaded.Certificate, i.last.Certificate, bytes.Equal) {
		i.last = loaded
	}
	return i.last
}
