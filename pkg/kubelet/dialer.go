package kubelet

import (
	"context"
	"crypto/tls"
	"net"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// A kubelet accepts connections even while its runtime hangs, so these can be
// short. Together they keep one attempt under the default request timeout.
const (
	dialTimeout      = 3 * time.Second
	handshakeTimeout = 5 * time.Second
)

// health says when a connection is taken for dead.
type health struct {
	// silence is the wait before a probe. It is just over a round, so that a
	// connection that answers every round is never probed.
	silence time.Duration
	// patience is the wait for the answer to a probe.
	patience time.Duration
}

func healthFor(resolution time.Duration) health {
	return health{silence: resolution + time.Second, patience: min(4*time.Second, resolution*9/10)}
}

// spareLife is how long a second connection is kept unused. One that is needed every round stays.
func (h health) spareLife() time.Duration { return 2 * h.silence }

// netDialer has TCP notice a dead peer. A kubelet whose runtime hangs is not one: its kernel still answers.
func (h health) netDialer() *net.Dialer {
	return &net.Dialer{
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: h.silence, Interval: h.patience, Count: 1},
		Control:         limitUnacknowledged(max(h.patience, dialTimeout)),
	}
}

// dialer opens single connections to kubelets.
type dialer struct {
	dial   func(ctx context.Context, network, address string) (net.Conn, error)
	trust  *trust // nil for plain HTTP
	health health
}

func (d *dialer) scheme() string {
	if d.trust == nil {
		return "http"
	}
	return "https"
}

// open connects to the node at one address.
func (d *dialer) open(ctx context.Context, node *sample.Node, address string) (*conn, *causedError) {
	dialCtx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	socket, err := d.dial(dialCtx, "tcp", address)
	if err != nil {
		return nil, dialError(err)
	}
	opened := &conn{stream: socket, socket: socket, address: address}
	if d.trust == nil {
		return opened, nil
	}

	ctx, cancel = context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	secured := tls.Client(socket, d.trust.configFor(node.Name, address))
	if err := secured.HandshakeContext(ctx); err != nil {
		opened.close()
		return nil, handshakeError(address, err)
	}
	opened.stream = secured
	return opened, nil
}
