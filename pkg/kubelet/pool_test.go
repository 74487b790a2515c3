package kubelet

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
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
	n.route("black-hole", blackHole)
	n.route("unresolved", unresolved)
	n.accept("stalls", silent)
	n.accept("hangs-up", func(conn net.Conn) { _ = conn.Close() })
	n.serve("plain", nil, "", healthy)
	n.serve("untrusted", issue(issue(nil), "untrusted"), "h2", healthy)
}

func (n *network) expectDials(hosts ...string) {
	n.t.Helper()
	var want []string
	for _, host := range hosts {
		want = append(want, net.JoinHostPort(host, "10250"))
	}
	if diff := cmp.Diff(want, n.takeDials()); diff != "" {
		n.t.Errorf("dials (-want +got):\n%s", diff)
	}
}

func TestMostTellingFailureIsReported(t *testing.T) {
	tests := []struct {
		hosts   string
		cause   sample.Cause
		address string
		took    time.Duration
	}{
		{"", sample.CauseNoAddress, "", 0},
		{"refuses", sample.CauseConnectionRefused, "refuses:10250", 0},
		{"black-hole", sample.CauseUnreachable, "black-hole:10250", dialTimeout},
		{"stalls", sample.CauseUnreachable, "stalls:10250", handshakeTimeout},
		{"hangs-up", sample.CauseUnreachable, "hangs-up:10250", 0},
		{"plain", sample.CauseHandshake, "plain:10250", 0},
		{"unresolved black-hole", sample.CauseUnreachable, "black-hole:10250", dialTimeout},
		{"black-hole refuses unresolved", sample.CauseConnectionRefused, "refuses:10250", dialTimeout},
		{"refuses plain", sample.CauseHandshake, "plain:10250", 0},
		{"plain untrusted unresolved", sample.CauseUntrustedCertificate, "untrusted:10250", 0},
	}
	for _, test := range tests {
		bubble(t, test.hosts, func(t *testing.T, n *network) {
			n.addBrokenHosts()
			client, start := n.connect(nodeAt(strings.Fields(test.hosts)...)), time.Now()
			expect(t, client, sample.Resource, test.cause)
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
		n.serve(ipv6, issue(n.ca, ipv6), "h2", withHeader("Connection", "close", healthy))
		client := n.connect(nodeAt("refuses", "black-hole", "stalls", "untrusted", ipv6))
		expect(t, client, sample.Resource, "")
		n.expectDials("refuses", "black-hole", "stalls", "untrusted", ipv6)
		if got, want := client.Address(), "[2001:db8::1]:10250"; got != want {
			t.Errorf("Address() = %q, want %q", got, want)
		}

		<-time.After(resolution)
		expect(t, client, sample.Resource, "")
		n.expectDials(ipv6)

		<-time.After(resolution)
		n.route(ipv6, nil)
		n.serve("stalls", issue(n.ca, "stalls"), "h2", healthy)
		expect(t, client, sample.Resource, "")
		n.expectDials(ipv6, "refuses", "black-hole", "stalls")
	})
}

func TestHealthyConnectionIsReusedAndNeverProbed(t *testing.T) {
	overBothProtocols(t, "ten rounds", func(t *testing.T, n *network, protocol string) {
		client := n.kubelet(protocol, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == sample.Summary.Path() {
				http.Error(w, "Forbidden", http.StatusForbidden)
				return
			}
			zipped(answer(200, pack(nodeBody)))(w, r)
		})
		sent := func() (bytes int64) {
			synctest.Wait()
			n.eachWire(func(w *wire) { bytes += w.sent.Load() })
			return bytes
		}
		for range 10 {
			expect(t, client, sample.Resource, "")
			expect(t, client, sample.Summary, sample.CauseForbidden)
			before := sent()
			<-time.After(resolution + 500*time.Millisecond)
			if idle := sent() - before; idle != 0 {
				t.Errorf("%d bytes were sent between rounds", idle)
			}
		}
		n.expectDials(nodeIP)
	})
}

func TestSilentlyDeadConnectionIsReplacedWithinTheRound(t *testing.T) {
	for _, every := range []time.Duration{2 * time.Second, resolution, time.Minute} {
		bubble(t, every.String(), func(t *testing.T, n *network) {
			n.config.Resolution = every
			client := n.kubelet("h2", healthy)
			expect(t, client, sample.Resource, "")
			n.eachWire(func(w *wire) { w.cut.Store(true) })
			<-time.After(every)

			start := time.Now()
			expect(t, client, sample.Resource, "")
			if took, most := time.Since(start), min(5*time.Second, every+time.Second); took > most {
				t.Errorf("took %v, want at most %v", took, most)
			}
			n.expectDials(nodeIP, nodeIP)
		})
	}
}

func TestDeadKubeletIsNotTakenForAHungOne(t *testing.T) {
	bubble(t, "h2", func(t *testing.T, n *network) {
		client := n.kubelet("h2", hung)
		time.AfterFunc(time.Minute, func() { n.eachWire(func(w *wire) { w.cut.Store(true) }) })
		expect(t, client, sample.Resource, sample.CauseUnreachable)
	})
}

func TestAbortedRequest(t *testing.T) {
	tests := []struct {
		protocol string
		cause    sample.Cause
		requests int64
	}{
		{"h2", sample.CauseBadResponse, 2},       // The connection lives, so the reset is the kubelet's answer.
		{"http/1.1", sample.CauseUnreachable, 3}, // It looks like a dead connection, which earns one more try.
	}
	for _, test := range tests {
		bubble(t, test.protocol, func(t *testing.T, n *network) {
			var requests atomic.Int64
			client := n.kubelet(test.protocol, func(w http.ResponseWriter, r *http.Request) {
				if requests.Add(1) > 1 {
					abort(w, r)
				}
			})
			expect(t, client, sample.Resource, "")
			expect(t, client, sample.Resource, test.cause)
			if got := requests.Load(); got != test.requests {
				t.Errorf("the kubelet got %d requests, want %d", got, test.requests)
			}
		})
	}
}

func TestSecondTryIsOnANewConnection(t *testing.T) {
	bubble(t, "two idle ones", func(t *testing.T, n *network) {
		var rebooted atomic.Bool
		client := n.kubelet("http/1.1", func(w http.ResponseWriter, r *http.Request) {
			<-time.After(time.Second)
			if rebooted.Load() {
				abort(w, r)
			}
		})
		var reads sync.WaitGroup
		reads.Go(func() { expect(t, client, sample.Resource, "") })
		reads.Go(func() { expect(t, client, sample.Cadvisor, "") })
		reads.Wait()

		rebooted.Store(true)
		n.serve(nodeIP, issue(n.ca, nodeIP), "http/1.1", healthy)
		expect(t, client, sample.Resource, "")
		n.expectDials(nodeIP, nodeIP, nodeIP)
	})
}

func TestPeerThatSpeaksNoHTTP(t *testing.T) {
	bubble(t, "plain", func(t *testing.T, n *network) {
		n.config.PlainHTTP = true
		n.accept(nodeIP, func(conn net.Conn) {
			_, _ = conn.Read(make([]byte, 1024))
			_, _ = io.WriteString(conn, "SSH-2.0-banner\r\n")
		})
		expect(t, n.connect(nodeAt(nodeIP)), sample.Resource, sample.CauseBadResponse)
	})
}

func TestHungEndpointDelaysNoOther(t *testing.T) {
	dials := map[string][]string{"h2": {nodeIP}, "http/1.1": {nodeIP, nodeIP, nodeIP}}
	overBothProtocols(t, "three at once", func(t *testing.T, n *network, protocol string) {
		client := n.kubelet(protocol, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != sample.Cadvisor.Path() {
				hung(w, r)
			}
		})
		var reads sync.WaitGroup
		reads.Go(func() { expect(t, client, sample.Resource, sample.CauseHung) })
		reads.Go(func() { expect(t, client, sample.Summary, sample.CauseHung) })
		synctest.Wait()
		start := time.Now()
		expect(t, client, sample.Cadvisor, "")
		if waited := time.Since(start); waited != 0 {
			t.Errorf("cAdvisor waited %v", waited)
		}
		reads.Wait()
		n.expectDials(dials[protocol]...)
	})
}

func TestConcurrentReadsShareAFailedDial(t *testing.T) {
	bubble(t, "black hole", func(t *testing.T, n *network) {
		n.route(nodeIP, blackHole)
		client := n.connect(nodeAt(nodeIP))
		for range 2 {
			var reads sync.WaitGroup
			for endpoint := range sample.EndpointCount {
				reads.Go(func() { expect(t, client, endpoint, sample.CauseUnreachable) })
			}
			reads.Wait()
			n.expectDials(nodeIP)
		}
	})
}

func TestCancelledDialIsNoVerdictForOthers(t *testing.T) {
	bubble(t, "h2", func(t *testing.T, n *network) {
		n.route(nodeIP, blackHole)
		client := n.connect(nodeAt(nodeIP))
		ctx, cancel := context.WithCancel(t.Context())
		var reads sync.WaitGroup
		reads.Go(func() { client.Read(ctx, sample.Resource) })
		synctest.Wait()
		reads.Go(func() { expect(t, client, sample.Summary, "") })
		synctest.Wait()
		n.serve(nodeIP, issue(n.ca, nodeIP), "h2", healthy)
		cancel()
		reads.Wait()
	})
}

func TestNothingOutlivesTheClient(t *testing.T) {
	for _, host := range []string{nodeIP, "black-hole", "stalls"} {
		overBothProtocols(t, host, func(t *testing.T, n *network, protocol string) {
			n.addBrokenHosts()
			n.serve(nodeIP, issue(n.ca, nodeIP), protocol, hung)
			client := n.connect(nodeAt(host))
			ctx, cancel := context.WithCancel(t.Context())
			var reading atomic.Int64
			for endpoint := range sample.EndpointCount {
				reading.Add(1)
				go func() {
					client.Read(ctx, endpoint)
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
			n.expectAllClosed()
			n.takeDials()
			expect(t, client, sample.Resource, sample.CauseUnreachable)
			n.expectDials()
		})
	}
}

func TestConnectionMadeDuringCloseIsClosed(t *testing.T) {
	bubble(t, "h2", func(t *testing.T, n *network) {
		var client *Client
		n.config.REST.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			client.Close()
			return n.dial(ctx, network, address)
		}
		client = n.kubelet("h2", healthy)
		expect(t, client, sample.Resource, sample.CauseUnreachable)
		n.expectAllClosed()
	})
}

func (n *network) expectAllClosed() {
	synctest.Wait()
	n.eachWire(func(w *wire) {
		if !w.closed.Load() {
			n.t.Error("a connection is still open")
		}
	})
}
