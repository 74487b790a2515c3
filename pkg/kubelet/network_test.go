package kubelet

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
	"k8s.io/client-go/rest"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

const (
	resolution = 15 * time.Second
	giveUp     = 3 * time.Minute
	nodeIP     = "192.0.2.1"
	nodeBody   = "node_cpu_usage_seconds_total 5 1000\n"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// issue returns a certificate for names, valid for a day. With no parent it is an authority.
func issue(parent *tls.Certificate, names ...string) *tls.Certificate {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: rand.Text()},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().Add(24 * time.Hour),
		IsCA:                  len(names) == 0,
		BasicConstraintsValid: true,
	}
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	if parent == nil {
		parent = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der := must(x509.CreateCertificate(rand.Reader, template, parent.Leaf, key.Public(), parent.PrivateKey))
	return &tls.Certificate{
		Certificate: slices.Concat([][]byte{der}, parent.Certificate),
		Leaf:        must(x509.ParseCertificate(der)),
		PrivateKey:  key,
	}
}

func certificatePEM(c *tls.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Certificate[0]})
}

func keyPEM(c *tls.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(c.PrivateKey))})
}

// network is an in-memory network for use in a synctest bubble. An address with
// no host refuses connections.
type network struct {
	t      *testing.T
	ca     *tls.Certificate
	config Config

	mu      sync.Mutex
	hosts   map[string]func(context.Context) (net.Conn, error)
	dialled []string
	wires   []*wire
}

func newNetwork(t *testing.T) *network {
	n := &network{t: t, ca: issue(nil), hosts: map[string]func(context.Context) (net.Conn, error){}}
	n.config = Config{
		REST:             &rest.Config{Dial: n.dial, TLSClientConfig: rest.TLSClientConfig{CAData: certificatePEM(n.ca)}},
		AddressTypes:     []string{"InternalIP"},
		Port:             10250,
		MaxResponseBytes: 1 << 20,
		Resolution:       resolution,
	}
	return n
}

func (n *network) dial(ctx context.Context, _, address string) (net.Conn, error) {
	n.mu.Lock()
	n.dialled = append(n.dialled, address)
	connect := n.hosts[address]
	n.mu.Unlock()
	if connect == nil {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	}
	return connect(ctx)
}

// takeDials returns the addresses dialled since the last call.
func (n *network) takeDials() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	dialled := n.dialled
	n.dialled = nil
	return dialled
}

func (n *network) route(host string, connect func(context.Context) (net.Conn, error)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.hosts[net.JoinHostPort(host, "10250")] = connect
}

// accept hands the far end of each connection to host to handle.
func (n *network) accept(host string, handle func(net.Conn)) {
	n.route(host, func(context.Context) (net.Conn, error) {
		w := &wire{}
		near, far := w.start()
		n.t.Cleanup(func() { _ = far.Close() })
		n.mu.Lock()
		n.wires = append(n.wires, w)
		n.mu.Unlock()
		go handle(far)
		return near, nil
	})
}

// serve starts a kubelet at host. With no certificate it speaks plain HTTP.
func (n *network) serve(host string, certificate *tls.Certificate, handler http.HandlerFunc) {
	accepted := &listener{conns: make(chan net.Conn), closed: make(chan struct{})}
	server := &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0), ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(accepted) }()
	n.t.Cleanup(func() { _ = server.Close() })
	n.accept(host, func(conn net.Conn) {
		if certificate != nil {
			conn = tls.Server(conn, &tls.Config{
				Certificates: []tls.Certificate{*certificate},
				NextProtos:   []string{"h2", "http/1.1"},
				ClientAuth:   tls.RequestClientCert,
			})
		}
		select {
		case accepted.conns <- conn:
		case <-accepted.closed:
		}
	})
}

// eachWire calls f for every connection made so far.
func (n *network) eachWire(f func(*wire)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, w := range n.wires {
		f(w)
	}
}

func (n *network) connect(node *sample.Node) *Client {
	client := must(NewConnector(n.config)).Connect(node)
	n.t.Cleanup(client.Close)
	return client
}

// kubelet starts a trusted kubelet at nodeIP, and returns its client.
func (n *network) kubelet(handler http.HandlerFunc) *Client {
	n.serve(nodeIP, issue(n.ca, nodeIP), handler)
	return n.connect(nodeAt(nodeIP))
}

func nodeAt(hosts ...string) *sample.Node {
	node := &sample.Node{Meta: sample.Meta{Name: "node-1"}}
	for _, host := range hosts {
		node.Addresses = append(node.Addresses, sample.Address{Type: "InternalIP", Host: host})
	}
	return node
}

// wire is one connection.
type wire struct {
	closed atomic.Bool
}

func (w *wire) start() (near, far net.Conn) {
	near, nearSide := net.Pipe()
	far, farSide := net.Pipe()
	go w.relay(farSide, nearSide)
	go w.relay(nearSide, farSide)
	return near, far
}

func (w *wire) relay(to, from net.Conn) {
	defer to.Close()
	defer w.closed.Store(true)
	buffer := make([]byte, 64<<10)
	for {
		size, err := from.Read(buffer)
		if err != nil {
			return
		}
		_, _ = to.Write(buffer[:size])
	}
}

type listener struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error   { close(l.closed); return nil }
func (l *listener) Addr() net.Addr { return &net.TCPAddr{} }

func healthy(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == sample.Summary.Path() {
		_, _ = io.WriteString(w, `{"node":{"cpu":{"usageCoreNanoSeconds":5000000000}}}`)
		return
	}
	_, _ = io.WriteString(w, nodeBody)
}

func hung(_ http.ResponseWriter, r *http.Request) {
	<-r.Context().Done()
}

// expect reads an endpoint and checks the cause, which is "" for a reading. It returns the detail.
func expect(t *testing.T, client *Client, endpoint sample.Endpoint, want sample.Cause) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), giveUp)
	defer cancel()
	reading, failure := client.Read(ctx, endpoint)
	if (reading == nil) == (failure == nil) {
		t.Errorf("Read(%s) = %v, %v; want exactly one", endpoint, reading, failure)
	}
	if failure == nil {
		failure = &sample.Failure{}
	}
	if failure.Cause != want {
		t.Errorf("Read(%s) has cause %q (%s), want %q", endpoint, failure.Cause, failure.Detail, want)
	}
	return failure.Detail
}
