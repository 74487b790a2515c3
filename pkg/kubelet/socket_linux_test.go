package kubelet

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// A dead peer is noticed TCP_USER_TIMEOUT into a request, or after a probe has gone unanswered for its interval.
func TestSocketTimeouts(t *testing.T) {
	server, _, _ := loopback(t, healthy)
	for every, want := range map[time.Duration]map[int]int{
		2 * time.Second: {unix.TCP_KEEPIDLE: 3, unix.TCP_KEEPINTVL: 2, unix.TCP_KEEPCNT: 1, unix.TCP_USER_TIMEOUT: 3000},
		resolution:      {unix.TCP_KEEPIDLE: 16, unix.TCP_KEEPINTVL: 4, unix.TCP_KEEPCNT: 1, unix.TCP_USER_TIMEOUT: 4000},
		time.Minute:     {unix.TCP_KEEPIDLE: 61, unix.TCP_KEEPINTVL: 4, unix.TCP_KEEPCNT: 1, unix.TCP_USER_TIMEOUT: 4000},
	} {
		conn := must(healthFor(every).netDialer().DialContext(t.Context(), "tcp", server.Listener.Addr().String()))
		got := map[int]int{}
		err := must(conn.(*net.TCPConn).SyscallConn()).Control(func(fd uintptr) {
			for option := range want {
				got[option] = must(unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, option))
			}
		})
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("TCP options at %s: %v (-want +got):\n%s", every, err, diff)
		}
		_ = conn.Close()
	}
}

// lossyKubelet is a kubelet on a real socket, whose connections can be made to
// drop every packet, as when a node loses power or a NAT forgets it. Its tests
// run on the wall clock, since it is the kernel that keeps TCP's.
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

func TestStrayBytesAreNotTakenForAnAnswer(t *testing.T) {
	// This answer ends where bufio's first read does, and its TLS record goes on.
	padding := 4096 - len(sized("200 OK", nodeBody+strings.Repeat("\n", 1000))) + 1000
	filling := sized("200 OK", nodeBody+strings.Repeat("\n", padding))
	stray := sized("503 Going Away", "")

	for name, test := range map[string]struct{ answer, whileIdle string }{
		"held by TLS":        {answer: filling + stray},
		"held by the kernel": {answer: filling, whileIdle: stray},
	} {
		t.Run(name, func(t *testing.T) {
			var requests atomic.Int64
			hijacked := make(chan net.Conn, 1)
			_, config, node := loopback(t, func(w http.ResponseWriter, r *http.Request) {
				if requests.Add(1) > 1 {
					healthy(w, r)
					return
				}
				conn, _, _ := http.NewResponseController(w).Hijack()
				_, _ = io.WriteString(conn, test.answer)
				hijacked <- conn
			}, func(server *httptest.Server) { server.TLS.DynamicRecordSizingDisabled = true })
			client := must(NewConnector(config)).Connect(node)
			defer client.Close()

			expect(t, client, sample.Resource, "")
			conn := <-hijacked
			defer conn.Close()
			_, _ = io.WriteString(conn, test.whileIdle) // on loopback, it has arrived when this returns
			expect(t, client, sample.Resource, "")
		})
	}
}
