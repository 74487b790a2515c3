package holdfast

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxPrintableBytes fits a runtime's nested gRPC error, and keeps an Event under its 1 kB limit.
const maxPrintableBytes = 300

// Printable makes foreign text safe for a log line, an Event or a terminal: it
// returns one short line of valid UTF-8 with no control or formatting characters.
func Printable(text string) string {
	var line strings.Builder
	for _, word := range strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }) {
		if line.Len() > 0 {
			line.WriteByte(' ')
		}
		for _, r := range word {
			if line.Len()+utf8.RuneLen(r) > maxPrintableBytes {
				return line.String() + "..."
			}
			line.WriteRune(r)
		}
	}
	return line.String()
}
