package kubelet

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

const hangUp = "<hang up>"

func sized(status, body string) string {
	return fmt.Sprintf("HTTP/1.1 %s\r\nContent-Length: %d\r\n\r\n%s", status, len(body), body)
}

// script has a peer answer its first request with these very bytes, and any later one properly.
func (n *network) script(host, first string) {
	var requests atomic.Int64
	n.accept(host, func(conn net.Conn) {
		defer conn.Close()
		for received := bufio.NewReader(conn); ; {
			if _, err := http.ReadRequest(received); err != nil {
				return
			}
			reply := first
			if requests.Add(1) > 1 {
				reply = sized("200 OK", nodeBody)
			}
			reply, last := strings.CutSuffix(reply, hangUp)
			if _, err := io.WriteString(conn, reply); err != nil || last {
				return
			}
		}
	})
}

// TestExchangeMatchesTransport gives the same bytes to a pool and to http.Transport. They
// must agree on the response, on the one after it, and on whether that took a new connection.
func TestExchangeMatchesTransport(t *testing.T) {
	const chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
	ok := sized("200 OK", "first")
	for name, first := range map[string]string{
		"sized":                  ok,
		"empty":                  sized("200 OK", ""),
		"no content":             "HTTP/1.1 204 No Content\r\n\r\n",
		"refused":                sized("403 Forbidden", "no"),
		"chunked":                chunked + "2\r\nfi\r\n3\r\nrst\r\n0\r\n\r\n",
		"with a trailer":         chunked + "5\r\nfirst\r\n0\r\nSum: 1\r\n\r\n",
		"ended by a hang-up":     "HTTP/1.1 200 OK\r\n\r\nfirst" + hangUp,
		"HTTP/1.0":               "HTTP/1.0 200 OK\r\nContent-Length: 5\r\n\r\nfirst",
		"to be closed":           "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 5\r\n\r\nfirst",
		"closed unannounced":     ok + hangUp,
		"after interim ones":     "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: x\r\n\r\n" + ok,
		"switching protocols":    "HTTP/1.1 101 Switching Protocols\r\n\r\n",
		"endless interim ones":   strings.Repeat("HTTP/1.1 100 Continue\r\n\r\n", maxHeaderBytes),
		"with one more, unasked": ok + sized("200 OK", "stray"),
		"a large header":         "HTTP/1.1 200 OK\r\nX: " + strings.Repeat("x", maxHeaderBytes/2) + "\r\nContent-Length: 0\r\n\r\n",
		"too large a header":     "HTTP/1.1 200 OK\r\nX: " + strings.Repeat("x", maxHeaderBytes) + "\r\nContent-Length: 0\r\n\r\n",
		"larger than any header": sized("200 OK", strings.Repeat("x", 2*maxHeaderBytes)),
		"two lengths":            "HTTP/1.1 200 OK\r\nContent-Length: 5\r\nContent-Length: 6\r\n\r\nfirst",
		"nothing":                hangUp,
		"cut off in the header":  "HTTP/1.1 200 OK\r\nContent-Le" + hangUp,
		"short of its length":    ok[:len(ok)-1] + hangUp,
		"cut off between chunks": chunked + "5\r\nfirst\r\n" + hangUp,
		"a bad chunk":            chunked + "five\r\nfirst\r\n0\r\n\r\n",
		"stalled":                chunked + "5\r\nfirst\r\n",
	} {
		bubble(t, name, func(t *testing.T, n *network) {
			outcome := func(transport http.RoundTripper, with route) (got []string) {
				n.script(nodeIP, first)
				for range 2 {
					got = append(got, fetch(context.WithValue(t.Context(), routeKey{}, with), transport))
					synctest.Wait()
				}
				return append(got, n.takeDials()...)
			}
			reference := &http.Transport{DialContext: n.dial, MaxResponseHeaderBytes: maxHeaderBytes}
			defer reference.CloseIdleConnections()
			n.config.PlainHTTP = true

			want, got := outcome(reference, route{}), outcome(contextTransport{}, route{pool: n.connect(nodeAt(nodeIP)).pool})
			if fmt.Sprint(got) != fmt.Sprint(want) {
				t.Errorf("got %.80q, where http.Transport gets %.80q", got, want)
			}
		})
	}
}

func fetch(ctx context.Context, transport http.RoundTripper) string {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	response, err := transport.RoundTrip(must(http.NewRequestWithContext(ctx, http.MethodGet, "http://"+nodeIP+":10250/", nil)))
	if err != nil {
		return "no response"
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return fmt.Sprintf("%d, whole: %t, %s", response.StatusCode, err == nil, body)
}

func TestHalfReadAnswerIsNotTakenForTheNext(t *testing.T) {
	bubble(t, "a long error", func(t *testing.T, n *network) {
		n.config.PlainHTTP = true
		// Reading stops at the limit, with the rest still to come.
		whole := sized("500 Oops", strings.Repeat("x", 2*maxErrorBodyBytes))
		n.script(nodeIP, whole[:len(whole)-maxErrorBodyBytes])
		client := n.connect(nodeAt(nodeIP))
		expect(t, client, sample.Resource, sample.CauseKubeletError)
		expect(t, client, sample.Resource, "")
		n.expectDials(nodeIP, nodeIP)
	})
}

func TestOversizedHeaderIsNamed(t *testing.T) {
	bubble(t, "64 KiB", func(t *testing.T, n *network) {
		client := n.kubelet(withHeader("X", strings.Repeat("x", maxHeaderBytes), healthy))
		if detail := expect(t, client, sample.Resource, sample.CauseBadResponse); !strings.Contains(detail, "header is over 65536 bytes") {
			t.Errorf("detail is %q", detail)
		}
	})
}
