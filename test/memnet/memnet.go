// Package memnet is a network in memory, for tests on virtual time. Nothing is ever really dialled.
//
// gRPC's bufconn will not do: TLS takes its timeouts for fatal, and its timers
// of zero crash the race detector when they start at once in a synctest bubble.
package memnet

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/holdfast-metrics/holdfast/test/pki"
)

// Network connects dialers to whatever was put at an address. Any other address refuses connections.
type Network struct {
	t testing.TB

	mu      sync.Mutex
	routes  map[string]func(context.Context) (net.Conn, error)
	dialled []string
	open    map[*link]bool
}

// New returns an empty network, whose servers stop when the test ends.
func New(t testing.TB) *Network {
	return &Network{t: t, routes: map[string]func(context.Context) (net.Conn, error){}, open: map[*link]bool{}}
}

// Dial has the signature of net.Dialer's DialContext.
func (n *Network) Dial(ctx context.Context, _, address string) (net.Conn, error) {
	n.mu.Lock()
	n.dialled = append(n.dialled, address)
	connect := n.routes[address]
	n.mu.Unlock()
	if connect == nil {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	}
	conn, err := connect(ctx)
	if err != nil {
		return nil, err
	}

	l := &link{Conn: conn, network: n}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.open[l] = true
	return l, nil
}

// Route has connect decide what comes of each dial to address. With nil, the address refuses connections.
func (n *Network) Route(address string, connect func(context.Context) (net.Conn, error)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.routes[address] = connect
}

// Accept hands the far end of each connection to address to handle, on a goroutine of its own.
func (n *Network) Accept(address string, handle func(net.Conn)) {
	n.Route(address, func(context.Context) (net.Conn, error) {
		// Two pipes with a relay between them let one write go through with no reader, as on a socket.
		near, nearSide := net.Pipe()
		far, farSide := net.Pipe()
		go Relay(farSide, nearSide)
		go Relay(nearSide, farSide)
		n.t.Cleanup(func() { _ = far.Close() })
		go handle(far)
		return near, nil
	})
}

// Relay copies from one connection to another, and closes the latter when the former ends.
func Relay(to, from net.Conn) {
	_, _ = io.Copy(to, from)
	_ = to.Close()
}

// Serve answers HTTP at address until the test ends or stop is called. Like a kubelet, it offers
// HTTP/2 and asks for a client certificate. With no pair it speaks plain HTTP.
func (n *Network) Serve(address string, pair *pki.Pair, handler http.Handler) (stop func()) {
	open, shut := context.WithCancel(context.Background())
	accepted := &listener{arrivals: make(chan net.Conn), open: open, shut: shut}
	server := &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = server.Serve(accepted) }()

	n.Accept(address, func(conn net.Conn) {
		if pair != nil {
			conn = tls.Server(conn, &tls.Config{
				Certificates: []tls.Certificate{*pair.TLS()}, NextProtos: []string{"h2", "http/1.1"}, ClientAuth: tls.RequestClientCert,
			})
		}
		select {
		case accepted.arrivals <- conn:
		case <-open.Done():
		}
	})
	stop = sync.OnceFunc(func() {
		n.Route(address, nil)
		shut()
		_ = server.Close()
	})
	n.t.Cleanup(stop)
	return stop
}

// TakeDials returns the addresses dialled since the last call.
func (n *Network) TakeDials() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	dialled := n.dialled
	n.dialled = nil
	return dialled
}

// Connections counts those that their dialer has not closed.
func (n *Network) Connections() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.open)
}

// CutSilently makes every open connection lose what its dialer sends, as when a NAT forgets it.
// The connection ends noticedAfter the first write that is lost.
func (n *Network) CutSilently(noticedAfter time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for l := range n.open {
		l.noticedAfter.Store(int64(noticedAfter))
	}
}

// link is the dialer's end of a connection.
type link struct {
	net.Conn
	network      *Network
	noticedAfter atomic.Int64 // a time.Duration, or 0 until the link is cut
}

func (l *link) Write(data []byte) (int, error) {
	if after := time.Duration(l.noticedAfter.Load()); after != 0 {
		time.AfterFunc(after, func() { _ = l.Conn.Close() })
		return len(data), nil
	}
	return l.Conn.Write(data)
}

func (l *link) Close() error {
	l.network.mu.Lock()
	delete(l.network.open, l)
	l.network.mu.Unlock()
	return l.Conn.Close()
}

type listener struct {
	arrivals chan net.Conn
	open     context.Context
	shut     context.CancelFunc
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.arrivals:
		return conn, nil
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error   { l.shut(); return nil }
func (l *listener) Addr() net.Addr { return &net.TCPAddr{} }
