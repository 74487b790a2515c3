package client

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

const (
	hangUp            = "<hang up>"
	maxHeaderBytes    = 64 << 10
	maxErrorBodyBytes = 4 << 10
)

func sized(status, body string) string {
	return fmt.Sprintf("HTTP/1.1 %s\r\nContent-Length: %d\r\n\r\n%s", status, len(body), body)
}

// script has a peer answer its first request with these very bytes, and any later one properly.
func (n *network) script(host, first string) {
	var requests atomic.Int64
	n.Accept(kubeletPort(host), func(conn net.Conn) {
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

// Whatever is wrong with one answer, it is reported for what it is, and is never taken for the next.
func TestMalformedExchanges(t *testing.T) {
	const chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
	const bad = holdfast.CauseBadResponse
	ok, stray := sized("200 OK", nodeBody), sized("503 Going Away", "")
	for name, test := range map[string]struct {
		first string
		want  holdfast.Cause
	}{
		"closed unannounced":     {ok + hangUp, ""},
		"after interim ones":     {"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: x\r\n\r\n" + ok, ""},
		"with one more, unasked": {ok + stray, ""},
		"a large header":         {"HTTP/1.1 200 OK\r\nX: " + strings.Repeat("x", maxHeaderBytes/2) + "\r\nContent-Length: 0\r\n\r\n", ""},
		"switching protocols":    {"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: x\r\n\r\n", bad},
		"endless interim ones":   {strings.Repeat("HTTP/1.1 100 Continue\r\n\r\n", maxHeaderBytes), bad},
		"two lengths":            {"HTTP/1.1 200 OK\r\nContent-Length: 5\r\nContent-Length: 6\r\n\r\nfirst", bad},
		"nothing":                {hangUp, holdfast.CauseUnreachable},
		"cut off in the header":  {"HTTP/1.1 200 OK\r\nContent-Le" + hangUp, bad},
		"short of its length":    {ok[:len(ok)-1] + hangUp, bad},
		"cut off between chunks": {chunked + "1\r\n\n\r\n" + hangUp, bad},
		"a bad chunk":            {chunked + "five\r\nfirst\r\n0\r\n\r\n", bad},
		"stalled":                {chunked + "5\r\nfirst\r\n", holdfast.CauseStalled},
	} {
		bubble(t, name, func(t *testing.T, n *network) {
			n.config.PlainHTTP = true
			n.script(nodeIP, test.first)
			client := n.connect(nodeAt(nodeIP))
			expect(t, client, source.Resource, test.want)
			synctest.Wait()
			expect(t, client, source.Resource, "")
		})
	}
}

func TestHalfReadAnswerIsNotTakenForTheNext(t *testing.T) {
	bubble(t, "a long error", func(t *testing.T, n *network) {
		n.config.PlainHTTP = true
		// Reading stops at the limit, with the rest still to come.
		whole := sized("500 Oops", strings.Repeat("x", 2*maxErrorBodyBytes))
		n.script(nodeIP, whole[:len(whole)-maxErrorBodyBytes])
		client := n.connect(nodeAt(nodeIP))
		expect(t, client, source.Resource, holdfast.CauseKubeletError)
		expect(t, client, source.Resource, "")
		n.expectDials(nodeIP, nodeIP)
	})
}

func TestOversizedHeaderIsNamed(t *testing.T) {
	bubble(t, "64 KiB", func(t *testing.T, n *network) {
		client := n.kubelet(withHeader("X", strings.Repeat("x", maxHeaderBytes), healthy))
		if detail := expect(t, client, source.Resource, holdfast.CauseBadResponse); !strings.Contains(detail, "headers exceeded 65536 bytes") {
			t.Errorf("detail is %q", detail)
		}
	})
}
