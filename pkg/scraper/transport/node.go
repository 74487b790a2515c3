package transport

import (
	"context"
	"net"
	"net/http"
	"slices"
	"sync"

	"k8s.io/client-go/util/connrotation"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// Node is the way to one port of one node. It is safe for concurrent use.
type Node struct {
	network   *Network
	name      string
	addresses []string // host:port, in preferred order

	// open ends when the node is closed, and connections lets Close find those in use.
	open        context.Context
	markClosed  context.CancelFunc
	connections *connrotation.ConnectionTracker

	mu     sync.Mutex
	routes map[string]*route // by address
	// working is the address that last gave a connection, and shown is what Address returns.
	working, shown string
}

// Connect returns the way to a node, given its hosts and port in preferred order. It does no I/O.
func (n *Network) Connect(name string, addresses []string) *Node {
	open, markClosed := context.WithCancel(context.Background())
	return &Node{
		network: n, name: name, addresses: addresses,
		open: open, markClosed: markClosed, connections: connrotation.NewConnectionTracker(), routes: map[string]*route{},
	}
}

// Address is the host and port in use. When the last attempt to connect failed
// at every address, it is the one whose failure was reported.
func (n *Node) Address() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.shown == "" && len(n.addresses) > 0 {
		return n.addresses[0] // the first attempt is still under way
	}
	return n.shown
}

// Close ends the node's connections, and with them any requests in flight.
func (n *Node) Close() {
	n.markClosed()
	n.connections.CloseAll()
}

// tryAddresses sends the request to the first address that gives a connection.
// If none does, it reports the attempt that got furthest.
func (n *Node) tryAddresses(request *http.Request) (*http.Response, error) {
	if len(n.addresses) == 0 {
		return nil, source.NewFailure(holdfast.CauseNoAddress, "the node has no address of a preferred type")
	}
	var furthest *source.Failure
	var furthestAddress string
	for _, address := range n.addressesToTry() {
		response, hadConnection, err := n.routeTo(address).send(request, func() { n.recordWorking(address) })
		if err == nil {
			return response, nil
		}
		if hadConnection {
			return nil, err
		}
		if furthest == nil || progressOf(err) > progressOf(furthest) {
			furthest, furthestAddress = err, address
		}
	}

	n.mu.Lock()
	defer n.mu.Unlock()
	n.shown = furthestAddress
	return nil, furthest
}

// addressesToTry returns the address that last worked, and then the rest in preferred order.
func (n *Node) addressesToTry() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	if i := slices.Index(n.addresses, n.working); i > 0 {
		return slices.Concat(n.addresses[i:i+1], n.addresses[:i], n.addresses[i+1:])
	}
	return n.addresses
}

func (n *Node) recordWorking(address string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.working, n.shown = address, address
}

// routeTo returns the route to one address, with the current client certificate.
//
// A kubelet checks the certificate on every request, so a connection stops working when the one that
// it was opened with expires. A renewed certificate therefore gets a new route. Requests in flight on
// the old one are left to finish, because asking again would add to the calls waiting in a hung runtime.
func (n *Node) routeTo(address string) *route {
	certificate := n.network.identity.current()
	n.mu.Lock()
	defer n.mu.Unlock()
	r := n.routes[address]
	if r != nil && r.certificate == certificate {
		return r
	}
	if r != nil {
		r.transport.CloseIdleConnections() // which also closes the others as they become idle
	}
	r = newRoute(n, address, certificate)
	n.routes[address] = r
	return r
}

// dial opens a TCP connection that ends when the node is closed, or when no request claims it in time.
func (n *Node) dial(_ context.Context, network, address string) (net.Conn, error) {
	// net/http lets a dial outlive its request, so the request's context would not end it.
	if err := n.open.Err(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(n.open, dialTimeout)
	defer cancel()
	conn, err := n.network.dial(ctx, network, address)
	if err != nil {
		return nil, err
	}
	conn = n.connections.Track(conn)
	if err := n.open.Err(); err != nil {
		_ = conn.Close() // Close ran during the dial, and could not yet see this connection
		return nil, err
	}
	return timeOutUnlessClaimed(conn), nil
}
