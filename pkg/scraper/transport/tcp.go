package transport

import (
	"context"
	"net"
	"time"
)

// A kubelet accepts connections even while its runtime hangs, so these can be
// short. Together they keep one attempt under the default request timeout.
const (
	dialTimeout      = 3 * time.Second
	handshakeTimeout = 5 * time.Second
)

// timers tell TCP when to take a peer for dead. A kubelet whose runtime hangs
// is not dead: its kernel still acknowledges requests and answers probes.
type timers struct {
	// unacknowledged is how long a request may go unacknowledged. It is then sent again on a new connection.
	unacknowledged time.Duration
	// keepAlive covers the long wait for a hung kubelet's answer.
	keepAlive net.KeepAliveConfig
}

func timersFor(resolution time.Duration) timers {
	// This outlasts a run of lost packets, and still leaves time to reconnect within the default request timeout.
	const unacknowledged = 7 * time.Second
	return timers{
		unacknowledged: unacknowledged,
		keepAlive: net.KeepAliveConfig{
			Enable: true,
			// A connection that answers in every round is never probed.
			Idle: max(resolution, unacknowledged) + time.Second,
			// Giving up on a live kubelet leaves a call waiting in its runtime, and the retry
			// adds another. So it must take more lost probes than a bad network loses in a row.
			Interval: time.Second,
			Count:    15,
		},
	}
}

// dial opens a TCP connection that keeps to the timers.
func (t timers) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{KeepAliveConfig: t.keepAlive}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	s := &socket{TCPConn: conn.(*net.TCPConn), timers: t}
	retransmitPromptly(s.TCPConn)
	allProbesLost := t.keepAlive.Idle + time.Duration(t.keepAlive.Count)*t.keepAlive.Interval
	s.relax = time.AfterFunc(t.keepAlive.Idle, func() { setUserTimeout(s.TCPConn, allProbesLost) })
	return s, nil
}

// socket switches Linux's TCP_USER_TIMEOUT between two values.
//
// Without that option, a request to a dead peer is retransmitted for 15 minutes. But it also overrides
// the count of keep-alive probes, so with a short value one lost probe would end the connection.
// It is therefore short after each write, and long from the time when probes can begin.
type socket struct {
	*net.TCPConn
	timers timers
	relax  *time.Timer
}

func (s *socket) Write(data []byte) (int, error) {
	s.relax.Reset(s.timers.keepAlive.Idle)
	setUserTimeout(s.TCPConn, s.timers.unacknowledged)
	return s.TCPConn.Write(data)
}
