package client

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

func blackHole(ctx context.Context) (net.Conn, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func unresolved(context.Context) (net.Conn, error) {
	return nil, &net.OpError{Op: "dial", Err: &net.DNSError{Err: "no such host", IsNotFound: true}}
}

func silent(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }

// addBrokenHosts adds hosts that are named after what is wrong with them.
func (n *network) addBrokenHosts() {
	n.Route(kubeletPort("black-hole"), blackHole)
	n.Route(kubeletPort("unresolved"), unresolved)
	n.Accept(kubeletPort("stalls"), silent)
	n.Accept(kubeletPort("hangs-up"), func(conn net.Conn) { _ = conn.Close() })
	n.serve("plain", nil, healthy)
	n.serve("untrusted", stranger().Server("untrusted"), healthy)
}

// The limits on one attempt to connect.
const dialTimeout, handshakeTimeout = 3 * time.Second, 5 * time.Second

func TestMostTellingFailureIsReported(t *testing.T) {
	tests := []struct {
		hosts   string
		cause   holdfast.Cause
		address string
		took    time.Duration
	}{
		{"", holdfast.CauseNoAddress, "", 0},
		{"refuses", holdfast.CauseConnectionRefused, "refuses:10250", 0},
		{"black-hole", holdfast.CauseUnreachable, "black-hole:10250", dialTimeout},
		{"stalls", holdfast.CauseUnreachable, "stalls:10250", handshakeTimeout},
		{"hangs-up", holdfast.CauseUnreachable, "hangs-up:10250", 0},
		{"plain", holdfast.CauseHandshake, "plain:10250", 0},
		{"unresolved black-hole", holdfast.CauseUnreachable, "black-hole:10250", dialTimeout},
		{"black-hole refuses unresolved", holdfast.CauseConnectionRefused, "refuses:10250", dialTimeout},
		{"refuses plain", holdfast.CauseHandshake, "plain:10250", 0},
		{"plain untrusted unresolved", holdfast.CauseUntrustedCertificate, "untrusted:10250", 0},
	}
	for _, test := range tests {
		bubble(t, test.hosts, func(t *testing.T, n *network) {
			n.addBrokenHosts()
			client, start := n.connect(nodeAt(strings.Fields(test.hosts)...)), time.Now()
			expect(t, client, source.Resource, test.cause)
			if took := time.Since(start); took != test.took || client.Address() != test.address {
				t.Errorf("took %v with address %q, want %v with %q", took, client.Address(), test.took, test.address)
			}
		})
	}
}

func TestWorkingAddressIsRemembered(t *testing.T) {
	bubble(t, "IPv6 behind four broken ones", func(t *testing.T, n *network) {
		const ipv6 = "2001:db8::1"
		n.addBrokenHosts()
		n.serve(ipv6, n.ca.Server(ipv6), withHeader("Connection", "close", healthy))
		client := n.connect(nodeAt("refuses", "black-hole", "stalls", "untrusted", ipv6))
		expect(t, client, source.Resource, "")
		n.expectDials("refuses", "black-hole", "stalls", "untrusted", ipv6)
		if got, want := client.Address(), "[2001:db8::1]:10250"; got != want {
			t.Errorf("Address() = %q, want %q", got, want)
		}

		<-time.After(resolution)
		expect(t, client, source.Resource, "")
		n.expectDials(ipv6)

		<-time.After(resolution)
		n.Route(kubeletPort(ipv6), nil)
		n.serve("stalls", n.ca.Server("stalls"), healthy)
		expect(t, client, source.Resource, "")
		n.expectDials(ipv6, "refuses", "black-hole", "stalls")
	})
}

func TestHealthyConnectionIsReused(t *testing.T) {
	bubble(t, "ten rounds", func(t *testing.T, n *network) {
		client := n.kubelet(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == source.Of(source.Summary).Path {
				http.Error(w, "Forbidden", http.StatusForbidden)
				return
			}
			zipped(answer(200, pack(nodeBody)))(w, r)
		})
		for range 10 {
			expect(t, client, source.Resource, "")
			expect(t, client, source.Summary, holdfast.CauseForbidden)
			<-time.After(resolution + 500*time.Millisecond)
		}
		n.expectDials(nodeIP, nodeIP) // the connection that the first summary came over is not kept
	})
}

func TestSpareConnections(t *testing.T) {
	// Each round asks its endpoints at once, and then so many connections are open.
	type round struct {
		endpoints []source.ID
		open      int
	}
	both, one := []source.ID{source.Resource, source.Summary}, []source.ID{source.Resource}
	for name, test := range map[string]struct {
		windows bool
		rounds  []round
		dials   int
	}{
		"first contact's is closed at once": {rounds: []round{{both, 1}, {one, 1}}, dials: 2},
		"one in use every round stays":      {rounds: []round{{both, 1}, {both, 2}, {both, 2}, {both, 2}, {both, 2}}, dials: 3},
		"one no longer in use goes":         {rounds: []round{{both, 1}, {both, 2}, {one, 2}, {one, 1}}, dials: 3},
		"a Windows summary's is no spare":   {windows: true, rounds: []round{{both[1:], 1}, {both[1:], 1}}, dials: 1},
	} {
		bubble(t, name, func(t *testing.T, n *network) {
			n.serve(nodeIP, n.ca.Server(nodeIP), func(w http.ResponseWriter, r *http.Request) {
				<-time.After(time.Second)
				healthy(w, r)
			})
			node := nodeAt(nodeIP)
			node.Windows = test.windows
			client := n.connect(node)
			for i, round := range test.rounds {
				for _, endpoint := range round.endpoints {
					go expect(t, client, endpoint, "")
				}
				<-time.After(resolution)
				if open := n.Connections(); open != round.open {
					t.Errorf("after round %d, %d connections are open, want %d", i, open, round.open)
				}
			}
			if dials := len(n.TakeDials()); dials != test.dials {
				t.Errorf("%d dials, want %d", dials, test.dials)
			}
		})
	}
}

// lateReader hears of a timeout a second late, as a goroutine does that has to wait for a CPU.
type lateReader struct{ net.Conn }

func (c lateReader) Read(buffer []byte) (int, error) {
	n, err := c.Conn.Read(buffer)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		<-time.After(time.Second)
	}
	return n, err
}

// A request takes whichever connection is free first, so the one that was dialled for it may be left unused.
func TestRequestThatTakesAnUnusedConnectionIsSentOnce(t *testing.T) {
	const dialTakes, answerTakes = 2 * time.Second, 10 * time.Second
	for name, unusedFor := range map[string]time.Duration{
		"before it expires": handshakeTimeout - time.Second/2,
		"as it expires":     handshakeTimeout + time.Second/2,
	} {
		bubble(t, name, func(t *testing.T, n *network) {
			n.config.REST.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
				<-time.After(dialTakes)
				conn, err := n.Dial(ctx, network, address)
				return lateReader{conn}, err
			}
			var requests atomic.Int64
			client := n.kubelet(func(w http.ResponseWriter, r *http.Request) {
				requests.Add(1)
				<-time.After(answerTakes)
				healthy(w, r)
			})
			var reads sync.WaitGroup
			read := func() { expect(t, client, source.Resource, "") }
			reads.Go(read)
			<-time.After(answerTakes + dialTakes/2)
			reads.Go(read) // halfway through its dial, the first request's connection becomes free
			<-time.After(dialTakes + unusedFor)
			read()
			reads.Wait()
			if got := requests.Load(); got != 3 {
				t.Errorf("the kubelet got %d requests, want 3", got)
			}
		})
	}
}

// An abort looks like a dead connection, which earns one more try.
func TestAbortedRequest(t *testing.T) {
	bubble(t, "on a used connection", func(t *testing.T, n *network) {
		var requests atomic.Int64
		client := n.kubelet(func(w http.ResponseWriter, r *http.Request) {
			if requests.Add(1) > 1 {
				abort(w, r)
			}
		})
		expect(t, client, source.Resource, "")
		expect(t, client, source.Resource, holdfast.CauseUnreachable)
		if got := requests.Load(); got != 3 {
			t.Errorf("the kubelet got %d requests, want 3", got)
		}
	})
}

func TestSecondTryIsOnANewConnection(t *testing.T) {
	bubble(t, "two idle ones", func(t *testing.T, n *network) {
		var rebooted atomic.Bool
		client := n.kubelet(func(w http.ResponseWriter, r *http.Request) {
			<-time.After(time.Second)
			if rebooted.Load() {
				abort(w, r)
			}
		})
		var reads sync.WaitGroup
		reads.Go(func() { expect(t, client, source.Resource, "") })
		reads.Go(func() { expect(t, client, source.Cadvisor, "") })
		reads.Wait()

		rebooted.Store(true)
		n.serve(nodeIP, n.ca.Server(nodeIP), healthy)
		expect(t, client, source.Resource, "")
		n.expectDials(nodeIP, nodeIP, nodeIP)
		n.expectConnections(1)
	})
}

func TestPeerThatSpeaksNoHTTP(t *testing.T) {
	bubble(t, "plain", func(t *testing.T, n *network) {
		n.config.PlainHTTP = true
		n.Accept(kubeletPort(nodeIP), func(conn net.Conn) {
			_, _ = conn.Read(make([]byte, 1024))
			_, _ = io.WriteString(conn, "SSH-2.0-banner\r\n")
		})
		expect(t, n.connect(nodeAt(nodeIP)), source.Resource, holdfast.CauseBadResponse)
	})
}

func TestHungEndpointDelaysNoOther(t *testing.T) {
	bubble(t, "three at once", func(t *testing.T, n *network) {
		client := n.kubelet(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != source.Of(source.Cadvisor).Path {
				hung(w, r)
			}
		})
		var reads sync.WaitGroup
		reads.Go(func() { expect(t, client, source.Resource, holdfast.CauseHung) })
		reads.Go(func() { expect(t, client, source.Summary, holdfast.CauseHung) })
		synctest.Wait()
		start := time.Now()
		expect(t, client, source.Cadvisor, "")
		if waited := time.Since(start); waited != 0 {
			t.Errorf("cAdvisor waited %v", waited)
		}
		reads.Wait()
		n.expectDials(nodeIP, nodeIP, nodeIP)
	})
}

func TestConcurrentReadsDoNotWaitForEachOthersDials(t *testing.T) {
	bubble(t, "black hole", func(t *testing.T, n *network) {
		n.Route(kubeletPort(nodeIP), blackHole)
		client, start := n.connect(nodeAt(nodeIP)), time.Now()
		var reads sync.WaitGroup
		for endpoint := range source.Cadvisor + 1 {
			reads.Go(func() { expect(t, client, endpoint, holdfast.CauseUnreachable) })
		}
		reads.Wait()
		if took := time.Since(start); took != dialTimeout {
			t.Errorf("three reads took %s to fail, want the %s of one", took, dialTimeout)
		}
	})
}

func TestCancelledDialIsNoVerdictForOthers(t *testing.T) {
	bubble(t, "dial", func(t *testing.T, n *network) {
		n.Route(kubeletPort(nodeIP), blackHole)
		client := n.connect(nodeAt(nodeIP))
		ctx, cancel := context.WithCancel(t.Context())
		var reads sync.WaitGroup
		reads.Go(func() { _, _ = client.Read(ctx, source.Resource) })
		synctest.Wait()
		n.serve(nodeIP, n.ca.Server(nodeIP), healthy)
		reads.Go(func() { expect(t, client, source.Summary, "") })
		cancel()
		reads.Wait()
	})
}

func TestNothingOutlivesTheClient(t *testing.T) {
	for _, host := range []string{nodeIP, "black-hole", "stalls"} {
		bubble(t, host, func(t *testing.T, n *network) {
			n.addBrokenHosts()
			n.serve(nodeIP, n.ca.Server(nodeIP), hung)
			client := n.connect(nodeAt(host))
			ctx, cancel := context.WithCancel(t.Context())
			var reading atomic.Int64
			for endpoint := range source.Cadvisor + 1 {
				reading.Add(1)
				go func() {
					_, _ = client.Read(ctx, endpoint)
					reading.Add(-1)
				}()
			}
			synctest.Wait()
			client.Close()
			cancel()
			synctest.Wait()

			if left := reading.Load(); left != 0 {
				t.Errorf("%d reads have not returned", left)
			}
			n.expectConnections(0)
			n.TakeDials()
			expect(t, client, source.Resource, holdfast.CauseUnreachable)
			n.expectDials()
		})
	}
}

func TestConnectionMadeDuringCloseIsClosed(t *testing.T) {
	bubble(t, "dial", func(t *testing.T, n *network) {
		var client *Client
		n.config.REST.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			client.Close()
			return n.Dial(ctx, network, address)
		}
		client = n.kubelet(healthy)
		expect(t, client, source.Resource, holdfast.CauseUnreachable)
		n.expectConnections(0)
	})
}
