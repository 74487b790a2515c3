package faults

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"math/big"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/test/bufconn"
	"k8s.io/client-go/rest"

	"github.com/holdfast-metrics/holdfast/pkg/kubelet"
)

// network connects clients to kubelets in memory, so that virtual time can pass. Nothing is ever dialled.
type network struct {
	t         *testing.T
	authority *x509.Certificate
	key       ed25519.PrivateKey
	dials     atomic.Int64

	mu        sync.Mutex
	listeners map[string]*bufconn.Listener
	open      map[*link]bool
}

func newNetwork(t *testing.T) *network {
	n := &network{t: t, listeners: map[string]*bufconn.Listener{}, open: map[*link]bool{}}
	n.key = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	n.authority = n.sign(&x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign})
	return n
}

func (n *network) sign(template *x509.Certificate) *x509.Certificate {
	template.SerialNumber, template.NotAfter = big.NewInt(1), time.Now().AddDate(1, 0, 0)
	parent := n.authority
	if template.IsCA {
		template.Subject.CommonName, parent = "authority", template
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, n.key.Public(), n.key)
	if err != nil {
		n.t.Fatal(err)
	}
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		n.t.Fatal(err)
	}
	return certificate
}

func (n *network) connector(maxResponseBytes int64) *kubelet.Connector {
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: n.authority.Raw})
	connector, err := kubelet.NewConnector(kubelet.Config{
		REST:         &rest.Config{Dial: n.dial, TLSClientConfig: rest.TLSClientConfig{CAData: authority}},
		AddressTypes: []string{"InternalIP"}, Port: 10250, MaxResponseBytes: maxResponseBytes, Resolution: round,
	})
	if err != nil {
		n.t.Fatal(err)
	}
	return connector
}

// serve answers at address with a certificate for the node's name alone, as kubeadm's kubelets have.
func (n *network) serve(address, node string, handler http.Handler) (stop func()) {
	leaf := n.sign(&x509.Certificate{DNSNames: []string{node}})
	server := &http.Server{
		Handler:   handler,
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{leaf.Raw}, PrivateKey: n.key}}},
		ErrorLog:  log.New(io.Discard, "", 0),
	}
	listener := bufconn.Listen(1 << 16)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.listeners[address] = listener
	go func() { _ = server.ServeTLS(socketListener{listener}, "", "") }()
	return func() {
		n.mu.Lock()
		delete(n.listeners, address)
		n.mu.Unlock()
		server.Close()
		listener.Close()
	}
}

func (n *network) dial(ctx context.Context, _, address string) (net.Conn, error) {
	n.dials.Add(1)
	n.mu.Lock()
	listener := n.listeners[address]
	n.mu.Unlock()
	if listener == nil {
		return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
	}
	conn, err := listener.DialContext(ctx)
	if err != nil {
		return nil, err
	}
	l := &link{Conn: socket{conn}, network: n}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.open[l] = true
	return l, nil
}

// socket times out as a real one does. TLS takes bufconn's own timeout for
// fatal, and no connection would last past one answer.
type socket struct{ net.Conn }

type socketListener struct{ net.Listener }

func (l socketListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return socket{conn}, err
}

func (s socket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if os.IsTimeout(err) {
		err = os.ErrDeadlineExceeded
	}
	return n, err
}

// How long a write to a dead connection takes to end it.
const (
	// tcpTimeout is the kernel's, which pkg/kubelet sets, and tests on real sockets.
	tcpTimeout = 4 * time.Second
	// proxyTimeout is for a proxy that acknowledges for a dead peer, until Linux's default retries run out.
	proxyTimeout = 15 * time.Minute
)

// cutSilently makes every open connection lose what is sent on it, as when a NAT forgets it.
func (n *network) cutSilently(timeout time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for l := range n.open {
		l.timeout.Store(int64(timeout))
	}
}

func (n *network) connections() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.open)
}

// link is the client's end of a connection.
type link struct {
	net.Conn
	network *network
	timeout atomic.Int64 // a time.Duration, or 0 until the link is cut
}

func (l *link) Write(p []byte) (int, error) {
	if timeout := time.Duration(l.timeout.Load()); timeout != 0 {
		time.AfterFunc(timeout, func() { _ = l.Conn.Close() })
		return len(p), nil
	}
	return l.Conn.Write(p)
}

func (l *link) Close() error {
	l.network.mu.Lock()
	delete(l.network.open, l)
	l.network.mu.Unlock()
	return l.Conn.Close()
}
