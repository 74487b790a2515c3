package testbed

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

// pickedPorts is shared by all beds, since a port still looks free for the seconds that its child takes to start.
var pickedPorts sync.Map

// freePort picks a port below the kernel's ephemeral range, so that no outgoing
// connection takes it before the child binds it, or while the child restarts.
func freePort() (int, error) {
	const first, count, attempts = 20000, 12000, 100
	for range attempts {
		port := first + rand.IntN(count)
		if _, picked := pickedPorts.LoadOrStore(port, true); picked {
			continue
		}
		if listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port}); err == nil {
			return port, listener.Close()
		}
	}
	return 0, errors.New("found no free port on 127.0.0.1")
}

func loopback(port int) string { return fmt.Sprint("127.0.0.1:", port) }
