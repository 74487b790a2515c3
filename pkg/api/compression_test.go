package api

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestCompression(t *testing.T) {
	const pods = "/apis/metrics.k8s.io/v1beta1/pods"
	for _, test := range []struct {
		path, offered string
		size          int
		// encoding is the reply's, and passedOn what the library is offered.
		encoding, passedOn string
	}{
		{pods, "gzip", 1 << 20, "gzip", ""},
		{pods, "zstd, gzip", 1 << 20, "gzip", ""},
		{pods, "gzip", 1 << 10, "", ""},
		{pods, "", 1 << 20, "", ""},
		{"/metrics", "gzip", 1 << 20, "", "gzip"},
	} {
		want, passedOn := strings.Repeat("x", test.size), ""
		request, recorder := httptest.NewRequest(http.MethodGet, test.path, nil), httptest.NewRecorder()
		request.Header.Set("Accept-Encoding", test.offered)
		WithCompression(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			passedOn = r.Header.Get("Accept-Encoding")
			w.Header().Set("Content-Type", "application/vnd.kubernetes.protobuf")
			_, _ = io.WriteString(w, want) // a recorder takes everything
		})).ServeHTTP(recorder, request)

		if encoding := recorder.Header().Get("Content-Encoding"); encoding != test.encoding || passedOn != test.passedOn {
			t.Fatalf("%+v: the encoding is %q, and the library is offered %q", test, encoding, passedOn)
		}
		var body io.Reader = recorder.Body
		if test.encoding == "gzip" {
			unpacked, err := gzip.NewReader(body)
			if err != nil {
				t.Fatal(err)
			}
			body = unpacked
		}
		if got, err := io.ReadAll(body); err != nil || string(got) != want {
			t.Errorf("%+v: read %d bytes, with error %v", test, len(got), err)
		}
	}
}
