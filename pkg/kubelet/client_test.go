package kubelet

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

	"github.com/holdfast-metrics/holdfast/internal/source/promtext"
	"github.com/holdfast-metrics/holdfast/pkg/sample"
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
	const resource, summary, cadvisor = sample.Resource, sample.Summary, sample.Cadvisor
	packed := pack(nodeBody)
	megabyte := strings.Repeat("\n", 1<<20)
	tests := []struct {
		name     string
		endpoint sample.Endpoint
		handler  http.HandlerFunc
		cause    sample.Cause
		detail   string
	}{
		{"text", resource, healthy, "", ""},
		{"summary", summary, healthy, "", ""},
		{"gzip", resource, zipped(answer(200, packed)), "", ""},
		{"401", resource, answer(401, "Unauthorized\n"), sample.CauseUnauthenticated, "status 401: Unauthorized"},
		{"403", summary, answer(403, "Forbidden (user=x)"), sample.CauseForbidden, "status 403: Forbidden (user=x)"},
		{"404", resource, http.NotFound, sample.CauseNotFound, "status 404: 404 page not found"},
		{"429", resource, answer(429, ""), sample.CauseUnexpectedStatus, "status 429:"},
		{"500", summary, answer(500, captures.Text(t, "wedged-summary.txt")), sample.CauseKubeletError, "status 500: Internal Error: failed to list pod stats"},
		{"500 from the authorizer", summary, answer(500, "Authorization error (user=a, verb=get)"), sample.CauseUnauthenticated, "Authorization error"},
		{"500 packed", resource, zipped(answer(500, pack("sorry"))), sample.CauseKubeletError, "status 500: sorry"},
		{"500 badly packed", resource, zipped(answer(500, "sorry")), sample.CauseUnexpectedStatus, "status 500:"},
		{"500 with no words", summary, answer(500, "\n"), sample.CauseUnexpectedStatus, "status 500:"},
		{"500 with escapes", resource, answer(500, "a\x1b[2J\r\nb"), sample.CauseKubeletError, "status 500: a [2J b"},
		{"204", resource, answer(204, ""), sample.CauseBadResponse, "status 204"},
		{"redirect", resource, withHeader("Location", "/moved", answer(307, "")), sample.CauseBadResponse, "status 307"},
		{"error gauge", resource, answer(200, captures.Text(t, "wedged-resource.txt")), sample.CauseKubeletError, "gauge is 1"},
		{"old error gauge", resource, answer(200, nodeBody+"scrape_error 1\n"), sample.CauseKubeletError, "gauge is 1"},
		{"cAdvisor's error gauge", cadvisor, answer(200, "container_scrape_error 1\n"), sample.CauseKubeletError, "gauge is 1"},
		{"HTML for text", resource, answer(200, "<html>\nwidth 100\n</html>\n"), sample.CauseBadResponse, "not Prometheus text: <html>"},
		{"prose for text", resource, answer(200, "please log in\n"), sample.CauseBadResponse, "not Prometheus text"},
		{"HTML for JSON", summary, answer(200, "<html>"), sample.CauseBadResponse, "'<'"},
		{"no final newline", resource, answer(200, nodeBody+"node_memory_working_set_bytes 12"), sample.CauseBadResponse, "middle of a line"},
		{"long last line", resource, answer(200, nodeBody+strings.Repeat("x", promtext.MaxLineBytes+1)), sample.CauseBadResponse, "unexpected EOF"},
		{"JSON cut off", summary, answer(200, `{"node":{},"pods":[`), sample.CauseBadResponse, "unexpected EOF"},
		{"gzip cut off", resource, zipped(answer(200, packed[:len(packed)-4])), sample.CauseBadResponse, "unexpected EOF"},
		{"gzip with a wrong sum", summary, zipped(answer(200, pack("{}")[:len(pack("{}"))-1]+"\x01")), sample.CauseBadResponse, "checksum"},
		{"gzip of no bytes", resource, zipped(answer(200, "")), sample.CauseBadResponse, "EOF"},
		{"other encoding", resource, withHeader("Content-Encoding", "br", healthy), sample.CauseBadResponse, `"br"`},
		{"aborted between lines", resource, flushed(nodeBody, abort), sample.CauseBadResponse, "reading the body"},
		{"at the limit", resource, answer(200, megabyte), "", ""},
		{"past the limit", resource, answer(200, megabyte+"\n"), sample.CauseTooLarge, "1048576 bytes"},
		{"cAdvisor's larger limit", cadvisor, zipped(answer(200, pack(strings.Repeat(megabyte, 4)))), "", ""},
		{"gzip bomb", cadvisor, zipped(answer(200, pack(strings.Repeat(megabyte, 5)))), sample.CauseTooLarge, "4194304 bytes"},
		{"endless body", resource, endless("", nodeBody), sample.CauseTooLarge, "limit"},
		{"endless line", resource, endless("", "x"), sample.CauseTooLarge, "limit"},
		{"endless JSON", summary, endless(`{"pods":[`, `{"volume":[]},`), sample.CauseTooLarge, "limit"},
		{"endless gzip of nothing", resource, zipped(endless("", pack(""))), sample.CauseTooLarge, "limit"},
		{"no answer", summary, hung, sample.CauseHung, "deadline exceeded"},
		{"stalled body", resource, flushed(nodeBody, hung), sample.CauseStalled, "deadline exceeded"},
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
		expect(t, client, sample.Resource, "")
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
			return &decoder{}
		}
		expect(t, client, sample.Resource, "")
		if takenAfter != time.Second {
			t.Errorf("a decoder was taken after %s, and the body ended after 1s", takenAfter)
		}
	})
}

func TestRequest(t *testing.T) {
	tests := []struct {
		endpoint           sample.Endpoint
		resourcePath, want string
	}{
		{sample.Resource, "", "/metrics/resource"},
		{sample.Summary, "", "/stats/summary?only_cpu_and_memory=true"},
		{sample.Cadvisor, "/custom", "/metrics/cadvisor"},
		{sample.Resource, "/custom/path", "/custom/path"},
		{sample.Resource, "custom", "/custom"},
		{sample.Resource, "//other.test/x", "/other.test/x"},
		{sample.Resource, "@other.test/x", "/@other.test/x"},
		{sample.Resource, "https://other.test/x", "/https://other.test/x"},
		{sample.Resource, "/x?a=b#c\r\nHost: y", "/x%3Fa=b%23c%0D%0AHost:%20y"},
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
