package testbed

import (
	"net/netip"
	"syscall"
)

// childAttributes make a child die with its parent, and keep a terminal's
// Ctrl-C from it, so that the parent can stop things in order.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// nodeAddress gives the nth node an address of its own, from 127.1.0.1 up.
func nodeAddress(n int) netip.Addr {
	const hosts = 250
	return netip.AddrFrom4([4]byte{127, 1, byte(n / hosts), byte(n%hosts + 1)})
}
