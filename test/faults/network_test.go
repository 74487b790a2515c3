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
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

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
	listeners map[string]*port
	open      map[*link]bool
}

func newNetwork(t *testing.T) *network {
	n := &network{t: t, listeners: map[string]*port{}, open: map[*link]bool{}}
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
	listener := newPort()
	n.mu.Lock()
	defer n.mu.Unlock()
	n.listeners[address] = listener
	go func() { _ = server.ServeTLS(listener, "", "") }()
	return func() {
		n.mu.Lock()
		delete(n.listeners, address)
		n.mu.Unlock()
		server.Close()
		listener.Close()
	}
}

func (n *network) dial(_ context.Context, _, address string) (net.Conn, error) {
	n.dials.Add(1)
	n.mu.Lock()
	listener := n.listeners[address]
	n.mu.Unlock()
	if listener == nil {
		return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
	}
	conn, err := listener.dial()
	if err != nil {
		return nil, err
	}
	l := &link{Conn: conn, network: n}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.open[l] = true
	return l, nil
}

// port is a net.Listener in memory. gRPC's bufconn will not do: TLS takes its timeouts
// for fatal, and its timers of zero, started at once in a bubble, crash the race detector.
type port struct {
	arrivals chan net.Conn
	open     context.Context
	shut     context.CancelFunc
}

func newPort() *port {
	open, shut := context.WithCancel(context.Background())
	return &port{make(chan net.Conn), open, shut}
}

// dial joins two pipes, so that one write needs no reader, as on a socket.
func (p *port) dial() (net.Conn, error) {
	client, clientSide := net.Pipe()
	server, serverSide := net.Pipe()
	select {
	case p.arrivals <- server:
	case <-p.open.Done():
		return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
	}
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go relay(serverSide, clientSide)
	go relay(clientSide, serverSide)
	return client, nil
}

func (p *port) Accept() (net.Conn, error) {
	select {
	case conn := <-p.arrivals:
		return conn, nil
	case <-p.open.Done():
		return nil, net.ErrClosed
	}
}

func (p *port) Close() error   { p.shut(); return nil }
func (p *port) Addr() net.Addr { return &net.TCPAddr{} }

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
