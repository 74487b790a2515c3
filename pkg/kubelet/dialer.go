package kubelet

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// A kubelet accepts connections even while its runtime hangs, so these can be
// short. Together they stay under the default request timeout.
const (
	dialTimeout      = 3 * time.Second
	handshakeTimeout = 5 * time.Second
)

// What a connection may hold, in bytes. There is a connection for every node,
// and it keeps its buffers while idle.
const (
	http1BufferBytes = 2 << 10
	maxHeaderBytes   = 64 << 10
	maxFrameBytes    = 16 << 10 // the least that HTTP/2 allows
	// headerTableBytes fits a kubelet's fixed headers. A larger table only fills with old dates.
	headerTableBytes = 512
	// A window is how far a kubelet can run ahead of the decoder. It also bounds
	// frames, and so the TLS and HTTP/2 buffers, which never shrink. A Linux node
	// sends one large body at first contact and then small gzipped ones, so round
	// trips are the lesser cost. A Windows node sends a large one every round.
	linuxWindowBytes   = 6 << 10
	windowsWindowBytes = 256 << 10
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

// netDialer has TCP do for HTTP/1.1 what pings do for HTTP/2.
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

// open connects to the node at one address, and reserves the connection for one request.
func (d *dialer) open(ctx context.Context, node *sample.Node, address string) (*http.ClientConn, *causedError) {
	dialCtx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	socket, err := d.dial(dialCtx, "tcp", address)
	if err != nil {
		return nil, dialError(err)
	}

	// The protocol's first write is part of connecting, so one deadline covers it and TLS.
	ctx, cancel = context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	stream := socket
	if d.trust != nil {
		secured := tls.Client(socket, d.trust.configFor(node.Name, address))
		if err := secured.HandshakeContext(ctx); err != nil {
			_ = socket.Close()
			return nil, handshakeError(address, err)
		}
		stream = secured
	}

	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	opened, err := d.transportOver(stream, node).NewClientConn(ctx, d.scheme(), address)
	if err == nil {
		err = opened.Reserve()
	}
	if err != nil {
		_ = socket.Close()
		return nil, because(sample.CauseUnreachable, fmt.Errorf("%s closed the new connection: %w", address, err))
	}
	return opened, nil
}

// transportOver returns a transport that exists only to start HTTP on stream. It has no proxy.
func (d *dialer) transportOver(stream net.Conn, node *sample.Node) *http.Transport {
	window := linuxWindowBytes
	if node.Windows {
		window = windowsWindowBytes
	}
	handOver := func(context.Context, string, string) (net.Conn, error) { return stream, nil }
	return &http.Transport{
		DialContext:            handOver,
		DialTLSContext:         handOver,
		ForceAttemptHTTP2:      true,
		DisableCompression:     true, // The decoder unpacks, with pooled state.
		ReadBufferSize:         http1BufferBytes,
		WriteBufferSize:        http1BufferBytes,
		MaxResponseHeaderBytes: maxHeaderBytes,
		HTTP2: &http.HTTP2Config{
			SendPingTimeout:           d.health.silence,
			PingTimeout:               d.health.patience,
			MaxReadFrameSize:          maxFrameBytes,
			MaxDecoderHeaderTableSize: headerTableBytes,
			MaxReceiveBufferPerStream: window,
		},
	}
}
