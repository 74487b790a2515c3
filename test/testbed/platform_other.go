//go:build !linux

package testbed

import (
	"net/netip"
	"syscall"
)

// childAttributes leave a child in its parent's process group, so that at least Ctrl-C reaches both.
func childAttributes() *syscall.SysProcAttr { return nil }

// nodeAddress is the one loopback address that macOS configures. Nodes differ by port.
func nodeAddress(int) netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, 1}) }
