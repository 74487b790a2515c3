package testbed

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
)

// freePort picks a port below the kernel's ephemeral range, so that no outgoing
// connection takes it before the child binds it, or while the child restarts.
func (b *Bed) freePort() (int, error) {
	const first, count, attempts = 20000, 12000, 100
	b.mu.Lock()
	defer b.mu.Unlock()
	for range attempts {
		port := first + rand.IntN(count)
		if slices.Contains(b.ports, port) {
			continue
		}
		if listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port}); err == nil {
			b.ports = append(b.ports, port)
			return port, listener.Close()
		}
	}
	return 0, errors.New("found no free port on 127.0.0.1")
}

func loopback(port int) string { return fmt.Sprint("127.0.0.1:", port) }
