package client

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/scraper/decode"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/test/captures"
)

// bubble runs a subtest in virtual time, on a network of its own.
func bubble(t *testing.T, name string, test func(*testing.T, *network)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(t, newNetwork(t)) })
	})
}

func pack(text string) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = io.WriteString(writer, text)
	_ = writer.Close()
	return packed.String()
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func withHeader(name, value string, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(name, value)
		next(w, r)
	}
}

func zipped(next http.HandlerFunc) http.HandlerFunc {
	return withHeader("Content-Encoding", "gzip", next)
}

// endless repeats a chunk until the client hangs up, or far past any limit.
func endless(start, chunk string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		block := strings.Repeat(chunk, 16<<10/len(chunk))
		_, err := io.WriteString(w, start)
		for sent := 0; err == nil && sent < 64<<20; sent += len(block) {
			_, err = io.WriteString(w, block)
		}
	}
}

func flushed(start string, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, start)
		_ = http.NewResponseController(w).Flush()
		next(w, r)
	}
}

func abort(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func TestAnswers(t *testing.T) {
	const resource, summary, cadvisor = source.Resource, source.Summary, source.Cadvisor
	packed := pack(nodeBody)
	megabyte := strings.Repeat("\n", 1<<20)
	tests := []struct {
		name     string
		endpoint source.ID
		handler  http.HandlerFunc
		cause    holdfast.Cause
		detail   string
	}{
		{"text", resource, healthy, "", ""},
		{"summary", summary, healthy, "", ""},
		{"gzip", resource, zipped(answer(200, packed)), "", ""},
		{"401", resource, answer(401, "Unauthorized\n"), holdfast.CauseUnauthenticated, "status 401: Unauthorized"},
		{"403", summary, answer(403, "Forbidden (user=x)"), holdfast.CauseForbidden, "status 403: Forbidden (user=x)"},
		{"404", resource, http.NotFound, holdfast.CauseNotFound, "status 404: 404 page not found"},
		{"429", resource, answer(429, ""), holdfast.CauseUnexpectedStatus, "status 429:"},
		{"500", summary, answer(500, captures.Text(t, "wedged-summary.txt")), holdfast.CauseKubeletError, "status 500: Internal Error: failed to list pod stats"},
		{"500 from the authorizer", summary, answer(500, "Authorization error (user=a, verb=get)"), holdfast.CauseUnauthenticated, "Authorization error"},
		{"500 packed", resource, zipped(answer(500, pack("sorry"))), holdfast.CauseKubeletError, "status 500: sorry"},
		{"500 badly packed", resource, zipped(answer(500, "sorry")), holdfast.CauseUnexpectedStatus, "status 500:"},
		{"500 with no words", summary, answer(500, "\n"), holdfast.CauseUnexpectedStatus, "status 500:"},
		{"500 with escapes", resource, answer(500, "a\x1b[2J\r\nb"), holdfast.CauseKubeletError, "status 500: a [2J b"},
		{"204", resource, answer(204, ""), holdfast.CauseBadResponse, "status 204"},
		{"redirect", resource, withHeader("Location", "/moved", answer(307, "")), holdfast.CauseBadResponse, "status 307"},
		{"error gauge", resource, answer(200, captures.Text(t, "wedged-resource.txt")), holdfast.CauseKubeletError, "gauge is 1"},
		{"old error gauge", resource, answer(200, nodeBody+"scrape_error 1\n"), holdfast.CauseKubeletError, "gauge is 1"},
		{"cAdvisor's error gauge", cadvisor, answer(200, "container_scrape_error 1\n"), holdfast.CauseKubeletError, "gauge is 1"},
		{"HTML for text", resource, answer(200, "<html>\nwidth 100\n</html>\n"), holdfast.CauseBadResponse, "not Prometheus text: <html>"},
		{"prose for text", resource, answer(200, "please log in\n"), holdfast.CauseBadResponse, "not Prometheus text"},
		{"HTML for JSON", summary, answer(200, "<html>"), holdfast.CauseBadResponse, "'<'"},
		{"no final newline", resource, answer(200, nodeBody+"node_memory_working_set_bytes 12"), holdfast.CauseBadResponse, "middle of a line"},
		{"long last line", resource, answer(200, nodeBody+strings.Repeat("x", 64<<10+1)), holdfast.CauseBadResponse, "unexpected EOF"},
		{"JSON cut off", summary, answer(200, `{"node":{},"pods":[`), holdfast.CauseBadResponse, "unexpected EOF"},
		{"gzip cut off", resource, zipped(answer(200, packed[:len(packed)-4])), holdfast.CauseBadResponse, "unexpected EOF"},
		{"gzip with a wrong sum", summary, zipped(answer(200, pack("{}")[:len(pack("{}"))-1]+"\x01")), holdfast.CauseBadResponse, "checksum"},
		{"gzip of no bytes", resource, zipped(answer(200, "")), holdfast.CauseBadResponse, "EOF"},
		{"other encoding", resource, withHeader("Content-Encoding", "br", healthy), holdfast.CauseBadResponse, `"br"`},
		{"aborted between lines", resource, flushed(nodeBody, abort), holdfast.CauseBadResponse, "reading the body"},
		{"at the limit", resource, answer(200, megabyte), "", ""},
		{"past the limit", resource, answer(200, megabyte+"\n"), holdfast.CauseTooLarge, "1048576 bytes"},
		{"cAdvisor's larger limit", cadvisor, zipped(answer(200, pack(strings.Repeat(megabyte, 4)))), "", ""},
		{"gzip bomb", cadvisor, zipped(answer(200, pack(strings.Repeat(megabyte, 5)))), holdfast.CauseTooLarge, "4194304 bytes"},
		{"endless body", resource, endless("", nodeBody), holdfast.CauseTooLarge, "limit"},
		{"endless line", resource, endless("", "x"), holdfast.CauseTooLarge, "limit"},
		{"endless JSON", summary, endless(`{"pods":[`, `{"volume":[]},`), holdfast.CauseTooLarge, "limit"},
		{"endless gzip of nothing", resource, zipped(endless("", pack(""))), holdfast.CauseTooLarge, "limit"},
		{"no answer", summary, hung, holdfast.CauseHung, "deadline exceeded"},
		{"stalled body", resource, flushed(nodeBody, hung), holdfast.CauseStalled, "deadline exceeded"},
	}
	for _, test := range tests {
		bubble(t, test.name, func(t *testing.T, n *network) {
			requests := make(chan struct{}, 10)
			client := n.kubelet(func(w http.ResponseWriter, r *http.Request) {
				requests <- struct{}{}
				test.handler(w, r)
			})
			if detail := expect(t, client, test.endpoint, test.cause); !strings.Contains(detail, test.detail) {
				t.Errorf("detail is %q, want it to hold %q", detail, test.detail)
			}
			if len(requests) != 1 {
				t.Errorf("the kubelet got %d requests, want 1", len(requests))
			}
		})
	}
}

func TestLateAnswerIsAccepted(t *testing.T) {
	bubble(t, "170 s", func(t *testing.T, n *network) {
		client := n.kubelet(func(w http.ResponseWriter, r *http.Request) {
			<-time.After(170 * time.Second)
			healthy(w, r)
		})
		expect(t, client, source.Resource, "")
	})
}

func TestHalfABodyTakesNoDecoder(t *testing.T) {
	bubble(t, "gzip", func(t *testing.T, n *network) {
		body := pack(nodeBody)
		client := n.kubelet(zipped(flushed(body[:len(body)/2], func(w http.ResponseWriter, _ *http.Request) {
			<-time.After(time.Second)
			_, _ = io.WriteString(w, body[len(body)/2:])
		})))
		start := time.Now()
		var takenAfter time.Duration
		client.connector.decoders.New = func() any {
			takenAfter = time.Since(start)
			return &decode.Decoder{}
		}
		expect(t, client, source.Resource, "")
		if takenAfter != time.Second {
			t.Errorf("a decoder was taken after %s, and the body ended after 1s", takenAfter)
		}
	})
}

func TestRequest(t *testing.T) {
	tests := []struct {
		endpoint           source.ID
		resourcePath, want string
	}{
		{source.Resource, "", "/metrics/resource"},
		{source.Summary, "", "/stats/summary?only_cpu_and_memory=true"},
		{source.Cadvisor, "/custom", "/metrics/cadvisor"},
		{source.Resource, "/custom/path", "/custom/path"},
		{source.Resource, "custom", "/custom"},
		{source.Resource, "//other.test/x", "/other.test/x"},
		{source.Resource, "@other.test/x", "/@other.test/x"},
		{source.Resource, "https://other.test/x", "/https://other.test/x"},
		{source.Resource, "/x?a=b#c\r\nHost: y", "/x%3Fa=b%23c%0D%0AHost:%20y"},
	}
	for _, test := range tests {
		bubble(t, test.want, func(t *testing.T, n *network) {
			seen := make(chan []string, 1)
			n.serve(nodeIP, n.ca.Server(nodeIP), func(w http.ResponseWriter, r *http.Request) {
				seen <- []string{r.Host, r.RequestURI, r.Proto, r.Header.Get("Accept-Encoding"), r.UserAgent()}
				healthy(w, r)
			})
			node := nodeAt(nodeIP)
			node.ResourcePath = test.resourcePath
			expect(t, n.connect(node), test.endpoint, "")
			if diff := cmp.Diff([]string{nodeIP + ":10250", test.want, "HTTP/1.1", "gzip", "holdfast"}, <-seen); diff != "" {
				t.Errorf("request (-want +got):\n%s", diff)
			}
		})
	}
}
