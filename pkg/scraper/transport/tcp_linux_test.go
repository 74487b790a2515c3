package transport

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"
	"k8s.io/client-go/rest"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// These tests run on the wall clock, since it is the kernel that keeps TCP's timers.

func control(t *testing.T, conn *net.TCPConn, do func(fd int) error) {
	t.Helper()
	raw, err := conn.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) {
			if err := do(int(fd)); err != nil {
				t.Error(err)
			}
		})
	}
	if err != nil {
		t.Error(err)
	}
}

func TestSocketOptions(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	for resolution, idle := range map[time.Duration]int{2 * time.Second: 8, 15 * time.Second: 16, time.Minute: 61} {
		conn, err := timersFor(resolution).dial(t.Context(), "tcp", server.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.WriteString(conn, "GET")
		want := map[int]int{unix.TCP_KEEPIDLE: idle, unix.TCP_KEEPINTVL: 1, unix.TCP_KEEPCNT: 15, unix.TCP_USER_TIMEOUT: 7000, unix.TCP_THIN_LINEAR_TIMEOUTS: 1}
		got := map[int]int{}
		for option := range want {
			control(t, conn.(*socket).TCPConn, func(fd int) (err error) {
				got[option], err = unix.GetsockoptInt(fd, unix.IPPROTO_TCP, option)
				return err
			})
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("TCP options at %s (-want +got):\n%s", resolution, diff)
		}
		_ = conn.Close()
	}
}

// lossyKubelet is a server on a real socket, whose connections can be made to drop
// every packet, as when a node loses power or a NAT forgets it.
type lossyKubelet struct {
	t               *testing.T
	node            *Node
	dials, requests atomic.Int64
	latest          atomic.Pointer[net.TCPConn]
}

// Probes go out 2, 3, 4, 5 and 6 s into a silence, and the connection ends at 7 s.
func quickTimers() timers {
	return timers{unacknowledged: time.Second, keepAlive: net.KeepAliveConfig{Enable: true, Idle: 2 * time.Second, Interval: time.Second, Count: 5}}
}

// newLossyKubelet starts a server that answers once answer returns.
func newLossyKubelet(t *testing.T, answer func(*lossyKubelet)) *lossyKubelet {
	t.Parallel()
	k := &lossyKubelet{t: t}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		k.requests.Add(1)
		answer(k)
	}))
	server.Config.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew {
			k.dials.Add(1)
			k.latest.Store(conn.(*net.TCPConn))
		}
	}
	server.Start()
	t.Cleanup(server.Close)
	t.Cleanup(server.CloseClientConnections)

	network, err := New(Config{REST: &rest.Config{Dial: quickTimers().dial}, PlainHTTP: true, Resolution: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	k.node = network.Connect("node", []string{server.Listener.Addr().String()})
	t.Cleanup(k.node.Close)
	return k
}

// cut has the kernel discard all that arrives on the latest connection, and acknowledge nothing.
func (k *lossyKubelet) cut() {
	dropAll := &unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: 0}}
	control(k.t, k.latest.Load(), func(fd int) error {
		return unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, dropAll)
	})
}

func (k *lossyKubelet) mend() {
	control(k.t, k.latest.Load(), func(fd int) error { return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DETACH_FILTER, 0) })
}

// expect makes a request and checks its cause, which is "" for an answer, and the counts so far.
func (k *lossyKubelet) expect(want holdfast.Cause, dials, requests int64) {
	k.t.Helper()
	ctx, cancel := context.WithTimeout(k.t.Context(), time.Minute)
	defer cancel()
	got := k.node.Get(ctx, Request{Path: "/", MaxBytes: 1}, func(io.Reader) error { return nil })
	if got == nil {
		got = &source.Failure{}
	}
	if got.Cause != want || k.dials.Load() != dials || k.requests.Load() != requests {
		k.t.Errorf("got %+v after %d dials and %d requests, want cause %q after %d and %d", got, k.dials.Load(), k.requests.Load(), want, dials, requests)
	}
}

// A long wait has relaxed the socket's timeout, so this also shows that the next request shortens it again.
func TestSilentlyDeadConnectionIsReplaced(t *testing.T) {
	var first sync.Once
	k := newLossyKubelet(t, func(*lossyKubelet) { first.Do(func() { <-time.After(3 * time.Second) }) })
	k.expect("", 1, 1)
	k.cut()
	mended := time.AfterFunc(5*time.Second, k.mend) // too late for the short timeout, and in time for the long one
	defer mended.Stop()
	k.expect("", 2, 2)
}

func TestDeadKubeletIsNotTakenForAHungOne(t *testing.T) {
	k := newLossyKubelet(t, func(k *lossyKubelet) {
		<-time.After(500 * time.Millisecond) // by when the request has been acknowledged, so that only a probe can tell
		k.cut()
		<-k.t.Context().Done()
	})
	k.expect(holdfast.CauseUnreachable, 1, 1)
}

func TestHungKubeletIsNotTakenForADeadOne(t *testing.T) {
	k := newLossyKubelet(t, func(*lossyKubelet) { <-time.After(8 * time.Second) }) // past all of the socket's timeouts
	k.expect("", 1, 1)
}

func TestLostProbesDoNotEndAConnection(t *testing.T) {
	k := newLossyKubelet(t, func(k *lossyKubelet) {
		<-time.After(500 * time.Millisecond)
		k.cut()
		<-time.After(3 * time.Second) // two probes
		k.mend()
		<-time.After(2 * time.Second)
	})
	k.expect("", 1, 1)
}
