//go:build !linux

package transport

import (
	"net"
	"time"
)

// setUserTimeout does nothing, since only Linux has TCP_USER_TIMEOUT.
func setUserTimeout(*net.TCPConn, time.Duration) {}
