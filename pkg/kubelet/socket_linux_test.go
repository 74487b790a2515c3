package kubelet

import (
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// At a resolution of 15 s, a dead peer is noticed 4 s into a request, or after 20 s of silence.
func TestSocketTimeouts(t *testing.T) {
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

// The tests below run on the wall clock, since it is the kernel that keeps TCP's.

// lossyKubelet is a kubelet on a real socket, whose connections can be made to
// drop every packet, as when a node loses power or a NAT forgets it.
type lossyKubelet struct {
	*Client
	dials  atomic.Int64
	latest atomic.Pointer[net.TCPConn]
}

func newLossyKubelet(t *testing.T, handler http.HandlerFunc) *lossyKubelet {
	k := &lossyKubelet{}
	server, config, node := loopback(t, handler, func(server *httptest.Server) {
		server.Config.ConnState = func(conn net.Conn, state http.ConnState) {
			if state == http.StateNew {
				k.dials.Add(1)
				k.latest.Store(conn.(*tls.Conn).NetConn().(*net.TCPConn))
			}
		}
	})
	t.Cleanup(server.CloseClientConnections)
	config.Resolution = time.Second
	k.Client = must(NewConnector(config)).Connect(node)
	t.Cleanup(k.Close)
	return k
}

// cut has the kernel discard all that arrives on the latest connection, and acknowledge nothing.
func (k *lossyKubelet) cut(t *testing.T) {
	dropAll := &unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: 0}}
	err := must(k.latest.Load().SyscallConn()).Control(func(fd uintptr) {
		if err := unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, dropAll); err != nil {
			t.Errorf("attaching the filter: %v", err)
		}
	})
	if err != nil {
		t.Error(err)
	}
}

func TestSilentlyDeadConnectionIsReplaced(t *testing.T) {
	t.Parallel()
	k := newLossyKubelet(t, healthy)
	expect(t, k.Client, sample.Resource, "")
	k.cut(t)
	expect(t, k.Client, sample.Resource, "")
	if dials := k.dials.Load(); dials != 2 {
		t.Errorf("%d connections were made, want 2", dials)
	}
}

func TestDeadKubeletIsNotTakenForAHungOne(t *testing.T) {
	t.Parallel()
	arrived := make(chan struct{})
	k := newLossyKubelet(t, func(w http.ResponseWriter, r *http.Request) {
		close(arrived)
		hung(w, r)
	})
	var read sync.WaitGroup
	read.Go(func() { expect(t, k.Client, sample.Resource, sample.CauseUnreachable) })
	<-arrived
	<-time.After(500 * time.Millisecond) // by when the request has been acknowledged, so that only a probe can tell
	k.cut(t)
	read.Wait()
}

func TestHungKubeletIsNotTakenForADeadOne(t *testing.T) {
	t.Parallel()
	k := newLossyKubelet(t, func(w http.ResponseWriter, r *http.Request) {
		<-time.After(6 * time.Second) // past any of the socket's timeouts
		healthy(w, r)
	})
	expect(t, k.Client, sample.Resource, "")
}
