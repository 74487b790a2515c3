// Package pki issues certificates for tests. It panics if it cannot, which no input causes.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"time"
)

// Validity outlasts any demo that is left running. An authority lasts ten times as long.
const Validity = 30 * 24 * time.Hour

// Pair is a certificate and its private key.
type Pair struct {
	Certificate *x509.Certificate
	key         *ecdsa.PrivateKey
	issuer      *Pair // nil for a root
}

// NewAuthority returns a self-signed pair that can sign others.
func NewAuthority(name string) *Pair { return sign(authority(name), nil) }

// Intermediate returns an authority that p has signed.
func (p *Pair) Intermediate(name string) *Pair { return sign(authority(name), p) }

func authority(name string) *x509.Certificate {
	return &x509.Certificate{Subject: pkix.Name{CommonName: name}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
}

// Client returns a client certificate, as Kubernetes reads one.
func (p *Pair) Client(user string, groups ...string) *Pair {
	return sign(&x509.Certificate{
		Subject:     pkix.Name{CommonName: user, Organization: groups},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, p)
}

// Server returns a serving certificate. It takes DNS names and IP addresses alike.
func (p *Pair) Server(hosts ...string) *Pair { return p.server(hosts[0], hosts) }

// Kubelet returns a serving certificate as the cluster issues one to a node.
func (p *Pair) Kubelet(node string, hosts ...string) *Pair {
	return p.server("system:node:"+node, hosts)
}

func (p *Pair) server(name string, hosts []string) *Pair {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return sign(template, p)
}

// sign makes a key and its certificate, which is self-signed if issuer is nil.
func sign(template *x509.Certificate, issuer *Pair) *Pair {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	signer := issuer
	if issuer == nil {
		signer = &Pair{Certificate: template, key: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(Validity)
	if template.IsCA {
		template.NotAfter = time.Now().Add(10 * Validity)
	}
	template.KeyUsage |= x509.KeyUsageDigitalSignature
	der := must(x509.CreateCertificate(rand.Reader, template, signer.Certificate, key.Public(), signer.key))
	return &Pair{Certificate: must(x509.ParseCertificate(der)), key: key, issuer: issuer}
}

// TLS returns the pair with any intermediate authorities.
func (p *Pair) TLS() *tls.Certificate {
	certificate := &tls.Certificate{Certificate: [][]byte{p.Certificate.Raw}, PrivateKey: p.key}
	for above := p.issuer; above != nil && above.issuer != nil; above = above.issuer {
		certificate.Certificate = append(certificate.Certificate, above.Certificate.Raw)
	}
	return certificate
}

// CertificatePEM returns the certificate alone.
func (p *Pair) CertificatePEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.Certificate.Raw})
}

// KeyPEM returns the private key.
func (p *Pair) KeyPEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: must(x509.MarshalECPrivateKey(p.key))})
}

// Write saves the pair as stem.crt and stem.key.
func (p *Pair) Write(stem string) error {
	return errors.Join(os.WriteFile(stem+".crt", p.CertificatePEM(), 0o600), os.WriteFile(stem+".key", p.KeyPEM(), 0o600))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
