//go:build !linux

package kubelet

import (
	"net"
	"syscall"
	"time"
)

// limitUnacknowledged sets nothing, since only Linux has TCP_USER_TIMEOUT.
func limitUnacknowledged(time.Duration) func(network, address string, socket syscall.RawConn) error {
	return nil
}

// readable does not ask the kernel. holdfast is deployed only on Linux.
func readable(net.Conn) bool { return false }
