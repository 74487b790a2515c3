package transport

import (
	"net"
	"time"

	"golang.org/x/sys/unix"
)

func setUserTimeout(conn *net.TCPConn, timeout time.Duration) {
	setOption(conn, unix.TCP_USER_TIMEOUT, int(timeout.Milliseconds()))
}

// retransmitPromptly keeps the kernel from doubling its wait for the first six retransmissions.
// On a lossy network, a request then gets about twice as many tries before its timeout.
func retransmitPromptly(conn *net.TCPConn) { setOption(conn, unix.TCP_THIN_LINEAR_TIMEOUTS, 1) }

// setOption ignores errors. Some sandboxes lack these options, and a connection without them is better than none.
func setOption(conn *net.TCPConn, option, value int) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, option, value) })
	}
}
