package kubelet

import (
	"net"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"
)

func TestSocketNoticesADeadPeer(t *testing.T) {
	server, _, _ := loopback(t, healthy)
	conn := must(healthFor(resolution).netDialer().DialContext(t.Context(), "tcp", server.Listener.Addr().String()))
	defer conn.Close()

	want := map[int]int{unix.TCP_KEEPIDLE: 16, unix.TCP_KEEPINTVL: 4, unix.TCP_KEEPCNT: 1, unix.TCP_USER_TIMEOUT: 4000}
	got := map[int]int{}
	err := must(conn.(*net.TCPConn).SyscallConn()).Control(func(fd uintptr) {
		for option := range want {
			got[option] = must(unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, option))
		}
	})
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("TCP options: %v (-want +got):\n%s", err, diff)
	}
}
