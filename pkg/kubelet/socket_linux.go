package kubelet

import (
	"errors"
	"net"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// limitUnacknowledged has the kernel drop a connection whose data has gone
// unacknowledged for limit. Keep-alive probes stop while data is in flight, so
// a request sent to a dead peer would otherwise be repeated for 15 minutes.
func limitUnacknowledged(limit time.Duration) func(network, address string, socket syscall.RawConn) error {
	return func(_, _ string, socket syscall.RawConn) error {
		return socket.Control(func(fd uintptr) {
			// Some sandboxes lack the option, and a connection without it is better than none.
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(limit.Milliseconds()))
		})
	}
}

// readable reports whether the kernel holds bytes for the socket, or its end. It never waits.
func readable(socket net.Conn) bool {
	tcp, ok := socket.(*net.TCPConn)
	if !ok {
		return false
	}
	raw, err := tcp.SyscallConn()
	if err == nil {
		_ = raw.Control(func(fd uintptr) {
			_, _, err = unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_PEEK|unix.MSG_DONTWAIT)
		})
	}
	return !errors.Is(err, unix.EAGAIN)
}
