//go:build !linux

package kubelet

import (
	"syscall"
	"time"
)

// limitUnacknowledged sets nothing, since only Linux has TCP_USER_TIMEOUT.
func limitUnacknowledged(time.Duration) func(network, address string, socket syscall.RawConn) error {
	return nil
}
