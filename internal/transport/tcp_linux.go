package transport

import (
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// setUserTimeout ignores errors. Some sandboxes lack the option, and a connection without it is better than none.
func setUserTimeout(conn *net.TCPConn, timeout time.Duration) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(timeout.Milliseconds()))
		})
	}
}
