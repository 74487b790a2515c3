// Package captures gives tests the answers that a real kubelet 1.34 sent, twice, 17 s apart.
package captures

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// Raw returns a file of pkg/scraper/client/testdata/linux-1.34 as it is stored.
func Raw(t testing.TB, name string) []byte {
	t.Helper()
	_, here, _, _ := runtime.Caller(0)
	body, err := os.ReadFile(filepath.Join(filepath.Dir(here), "..", "..", "pkg", "scraper", "client", "testdata", "linux-1.34", name))
	if err != nil {
		t.Fatal(err)
	}
	return body
}

// Text is Raw, with a file that ends in .gz unpacked.
func Text(t testing.TB, name string) string {
	t.Helper()
	body := Raw(t, name)
	if strings.HasSuffix(name, ".gz") {
		unpacker, err := gzip.NewReader(bytes.NewReader(body))
		if err == nil {
			body, err = io.ReadAll(unpacker)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return string(body)
}
