package kubelet

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// pool is one node's connections, one for each concurrent request. It stands in
// for http.Transport, whose dials outlive their request and which cannot fall
// back from one address to the next.
type pool struct {
	dialer    *dialer
	buffers   *buffers
	node      *sample.Node
	addresses []string // host:port, in preferred order

	// turn is held while dialling, so that concurrent requests share a failure.
	turn chan struct{}

	mu      sync.Mutex
	conns   []*conn // oldest first
	closed  bool
	working string // the address that last gave a connection
	shown   string // what address returns
	// failed is the outcome of the last pass over the addresses, if none worked.
	// Each pass makes a new value.
	failed *causedError
}

func newPool(dialer *dialer, buffers *buffers, node *sample.Node, addresses []string) *pool {
	return &pool{dialer: dialer, buffers: buffers, node: node, addresses: addresses, turn: make(chan struct{}, 1)}
}

// route says how a request is to be carried. It travels in the request's context.
type route struct {
	pool *pool
	// oneOff is set if a connection that is made for the request is not worth keeping.
	oneOff bool
}

type routeKey struct{}

// contextTransport lets the requests of all nodes pass through one chain of
// credential wrappers.
type contextTransport struct{}

func (contextTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	r := request.Context().Value(routeKey{}).(route)
	response, err := r.pool.roundTrip(request, r.oneOff)
	if err != nil {
		return nil, err
	}
	return response, nil
}

func (p *pool) roundTrip(request *http.Request, oneOff bool) (*http.Response, *causedError) {
	// A connection may have died since its last use, which says nothing about
	// the kubelet as it is now. So losing one earns a second try.
	if idle := p.reserve(); idle != nil {
		p.drop(func(c *conn) bool { return c.idle() && time.Since(c.idleSince) > p.dialer.health.spareLife() })
		if idle.quiet() {
			if response, err := p.send(idle, request, true); err == nil || err.cause != sample.CauseUnreachable {
				return response, err
			}
		}
		// Whatever killed one connection has most likely killed its siblings.
		p.drop(func(c *conn) bool { return c == idle || c.idle() })
	}
	fresh, err := p.connect(request.Context())
	if err != nil {
		return nil, err
	}
	return p.send(fresh, request, !oneOff)
}

// send uses a connection that the caller has reserved, which afterwards is idle or closed.
func (p *pool) send(c *conn, request *http.Request, keep bool) (*http.Response, *causedError) {
	e := &exchange{conn: c, buffers: p.buffers, done: func(reusable bool) {
		if !reusable || !keep {
			p.drop(func(other *conn) bool { return other == c })
			return
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		c.idleSince = time.Now()
	}}
	return e.send(request)
}

// reserve returns the oldest idle connection, or nil. Spare ones thus go unused.
func (p *pool) reserve() *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.conns, (*conn).idle)
	if i < 0 {
		return nil
	}
	p.conns[i].idleSince = time.Time{}
	return p.conns[i]
}

// drop closes the connections that are unwanted, which is asked under the lock.
func (p *pool) drop(unwanted func(*conn) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns = slices.DeleteFunc(p.conns, func(c *conn) bool {
		if !unwanted(c) {
			return false
		}
		c.close()
		return true
	})
}

// connect returns a new, reserved connection. A caller that had to wait for
// another's dial shares its failure.
func (p *pool) connect(ctx context.Context) (*conn, *causedError) {
	before := p.lastFailure()
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return nil, because(sample.CauseUnreachable, fmt.Errorf("gave up waiting for a connection: %w", ctx.Err()))
	}
	if failed := p.lastFailure(); failed != nil && failed != before {
		return nil, failed
	}
	return p.dialInOrder(ctx)
}

func (p *pool) dialInOrder(ctx context.Context) (*conn, *causedError) {
	addresses, err := p.candidates()
	if err != nil {
		return nil, err
	}
	var telling *causedError
	var tellingAddress string
	for _, address := range addresses {
		opened, err := p.dialer.open(ctx, p.node, address)
		if err == nil {
			return p.adopt(opened)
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
	return nil, telling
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

// adopt adds a new connection, reserved for the caller.
func (p *pool) adopt(c *conn) (*conn, *causedError) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		c.close()
		return nil, closedError()
	}
	p.conns = append(p.conns, c)
	p.working, p.shown, p.failed = c.address, c.address, nil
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
	p.closed = true
	p.mu.Unlock()
	p.drop(func(*conn) bool { return true })
}

func closedError() *causedError {
	return because(sample.CauseUnreachable, errors.New("the client is closed"))
}
