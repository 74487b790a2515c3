package transport

import (
	"crypto/tls"
	"net"
	"sync"
	"time"
)

// claimable is a connection that times out unless a request claims it first. That bounds all
// that happens before a request has it: a proxy's handshake and TLS's.
//
// A plain deadline will not do, since it can be lifted after a read has timed out. The request would then be
// written to a failed connection and sent again on another, which leaves one more call waiting in the runtime.
type claimable struct {
	net.Conn
	// settled is spent by the timeout or by a claim, whichever comes first.
	settled sync.Once
}

func timeOutUnlessClaimed(conn net.Conn) net.Conn {
	c := &claimable{Conn: conn}
	time.AfterFunc(handshakeTimeout, func() {
		c.settled.Do(func() { _ = conn.SetDeadline(time.Now()) }) // this fails only on a closed connection
	})
	return c
}

// claim keeps the connection from timing out. If it is too late, nothing can be written, and net/http takes another.
func claim(conn net.Conn) {
	switch c := conn.(type) {
	case *tls.Conn:
		claim(c.NetConn())
	case *claimable:
		c.settled.Do(func() {})
	}
}
