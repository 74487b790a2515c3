package kubelet

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// pool is one node's connections: one over HTTP/2, and one per concurrent
// request over HTTP/1.1. It stands in for http.Transport, whose dials outlive
// their request and which cannot fall back from one address to the next.
type pool struct {
	dialer    *dialer
	node      *sample.Node
	addresses []string // host:port, in preferred order

	// turn is held while dialling, so that concurrent requests share a connection.
	turn chan struct{}

	mu      sync.Mutex
	conns   []conn
	closed  bool
	working string // the address that last gave a connection
	shown   string // what address returns
	// failed is the outcome of the last pass over the addresses, if none worked.
	// Each pass makes a new value.
	failed *causedError
}

type conn struct {
	*http.ClientConn
	address string
}

func newPool(dialer *dialer, node *sample.Node, addresses []string) *pool {
	return &pool{dialer: dialer, node: node, addresses: addresses, turn: make(chan struct{}, 1)}
}

// poolKey is the context key of the pool that is to carry a request.
type poolKey struct{}

// contextTransport lets the requests of all nodes pass through one chain of
// credential wrappers.
type contextTransport struct{}

func (contextTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := request.Context().Value(poolKey{}).(*pool).roundTrip(request)
	if err != nil {
		return nil, err
	}
	return response, nil
}

func (p *pool) roundTrip(request *http.Request) (*http.Response, *causedError) {
	// A connection may have died since its last use, which says nothing about
	// the kubelet as it is now. So losing one earns a second try.
	if idle, ok := p.reserve(); ok {
		response, err := idle.send(request)
		if err == nil || err.cause != sample.CauseUnreachable {
			return response, err
		}
		p.dropIdle()
	}
	fresh, err := p.connect(request.Context())
	if err != nil {
		return nil, err
	}
	return fresh.send(request)
}

// send uses up the caller's reservation.
func (c conn) send(request *http.Request) (*http.Response, *causedError) {
	var answered atomic.Bool
	ctx := httptrace.WithClientTrace(request.Context(), &httptrace.ClientTrace{
		GotFirstResponseByte: func() { answered.Store(true) },
	})
	target := *request.URL
	target.Host = c.address
	request = request.WithContext(ctx)
	request.URL = &target

	response, err := c.RoundTrip(request)
	if err != nil {
		return nil, exchangeError(ctx, err, answered.Load())
	}
	return response, nil
}

// reserve returns an open connection with room for one more request.
func (p *pool) reserve() (conn, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns = slices.DeleteFunc(p.conns, func(c conn) bool { return c.Err() != nil })
	for _, c := range p.conns {
		if c.Reserve() == nil {
			return c, true
		}
	}
	return conn{}, false
}

// dropIdle closes the connections that carry no request. Whatever killed one
// connection has most likely killed its siblings.
func (p *pool) dropIdle() {
	var idle []conn
	p.mu.Lock()
	p.conns = slices.DeleteFunc(p.conns, func(c conn) bool {
		if c.InFlight() > 0 {
			return false
		}
		idle = append(idle, c)
		return true
	})
	p.mu.Unlock()
	closeAll(idle)
}

// connect returns a new, reserved connection. A caller that had to wait for
// another's dial shares its outcome, good or bad.
func (p *pool) connect(ctx context.Context) (conn, *causedError) {
	before := p.lastFailure()
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return conn{}, because(sample.CauseUnreachable, fmt.Errorf("gave up waiting for a connection: %w", ctx.Err()))
	}
	if shared, ok := p.reserve(); ok {
		return shared, nil
	}
	if failed := p.lastFailure(); failed != nil && failed != before {
		return conn{}, failed
	}
	return p.dialInOrder(ctx)
}

func (p *pool) dialInOrder(ctx context.Context) (conn, *causedError) {
	addresses, err := p.candidates()
	if err != nil {
		return conn{}, err
	}
	var telling *causedError
	var tellingAddress string
	for _, address := range addresses {
		opened, err := p.dialer.open(ctx, p.node, address)
		if err == nil {
			return p.adopt(conn{opened, address})
		}
		if telling == nil || err.progress() > telling.progress() {
			telling, tellingAddress = err, address
		}
		if ctx.Err() != nil {
			break
		}
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	p.shown = tellingAddress
	if ctx.Err() == nil { // A pass that was cut short is no verdict for other callers.
		p.failed = telling
	}
	return conn{}, telling
}

// candidates returns the addresses to try: the one that last worked, then the
// rest in preferred order.
func (p *pool) candidates() ([]string, *causedError) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, closedError()
	}
	if len(p.addresses) == 0 {
		return nil, because(sample.CauseNoAddress, errors.New("the node has no address of a preferred type"))
	}
	addresses := p.addresses
	if i := slices.Index(addresses, p.working); i > 0 {
		addresses = slices.Concat(addresses[i:i+1], addresses[:i], addresses[i+1:])
	}
	if p.shown == "" {
		p.shown = addresses[0]
	}
	return addresses, nil
}

// adopt adds a connection that the caller has reserved.
func (p *pool) adopt(c conn) (conn, *causedError) {
	p.mu.Lock()
	closed := p.closed
	if !closed {
		p.conns = append(p.conns, c)
		p.working, p.shown, p.failed = c.address, c.address, nil
	}
	p.mu.Unlock()
	if closed {
		closeAll([]conn{c})
		return conn{}, closedError()
	}
	return c, nil
}

func (p *pool) lastFailure() *causedError {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.failed
}

func (p *pool) address() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.shown
}

func (p *pool) close() {
	p.mu.Lock()
	conns := p.conns
	p.conns, p.closed = nil, true
	p.mu.Unlock()
	closeAll(conns)
}

// closeAll can block on TLS's farewell message, so no lock is held around it.
func closeAll(conns []conn) {
	for _, c := range conns {
		_ = c.Close()
	}
}

func closedError() *causedError {
	return because(sample.CauseUnreachable, errors.New("the client is closed"))
}
