// Package captures gives tests the answers that a real kubelet 1.34 sent, twice, 17 s apart.
package captures

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// Raw returns a file of testdata/linux-1.34 as it is stored.
func Raw(t testing.TB, name string) []byte {
	t.Helper()
	_, here, _, _ := runtime.Caller(0)
	body, err := os.ReadFile(filepath.Join(filepath.Dir(here), "testdata", "linux-1.34", name))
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

// Crowded is Text, grown to about 45 containers, by repeating its pods in other namespaces.
func Crowded(t testing.TB, name string) string {
	const copies = 7
	body := Text(t, name)
	rename := func(text string, i int) string {
		return strings.ReplaceAll(text, `"default"`, fmt.Sprintf(`"team-%d"`, i))
	}
	var grown strings.Builder
	if strings.HasSuffix(name, ".json") {
		head, pods, _ := strings.Cut(body, `"pods": [`)
		pods = pods[:strings.LastIndex(pods, "]")]
		grown.WriteString(head + `"pods": [` + pods)
		for i := 1; i < copies; i++ {
			grown.WriteString("," + rename(pods, i))
		}
		return grown.String() + "]}"
	}
	for line := range strings.Lines(body) {
		grown.WriteString(line)
		for i := 1; i <= copies && strings.Contains(line, `"default"`); i++ {
			grown.WriteString(rename(line, i))
		}
	}
	return grown.String()
}
