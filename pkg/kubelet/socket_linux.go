package kubelet

import (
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
