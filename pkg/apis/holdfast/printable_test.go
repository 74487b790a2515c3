package holdfast

import (
	"strings"
	"testing"
)

func TestPrintable(t *testing.T) {
	for text, want := range map[string]string{
		"plain text":                     "plain text",
		"  two\r\nlines\t\x00 ":          "two lines",
		"\x1b[31mred\u202e\u009b":        "[31mred",
		"bad \xff byte":                  "bad \ufffd byte",
		strings.Repeat("x", 300):         strings.Repeat("x", 300),
		strings.Repeat("x", 299) + "éé.": strings.Repeat("x", 299) + "...",
	} {
		if got := Printable(text); got != want {
			t.Errorf("Printable(%q) = %q, want %q", text, got, want)
		}
	}
}
