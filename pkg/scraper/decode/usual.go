package decode

import (
	"bytes"
	"strconv"
	"time"
	"unicode/utf8"
)

// This file reads lines as Prometheus's client library writes them. It accepts
// only what expfmt accepts, and reads it alike. Whatever it declines goes to expfmt.

// parseUsual reads what follows the name in `name{a="x",b="y"} value time` into s.series.
func (s *scanner) parseUsual(family family, rest []byte) bool {
	s.series = series{family: family}
	if rest[0] == '{' {
		end := bytes.LastIndexByte(rest, '}') + 1
		if end == 0 || !s.parseUsualLabels(rest[:end]) {
			return false
		}
		rest = rest[end:]
	}
	rest, spaced := bytes.CutPrefix(rest, []byte(" "))
	value, millis, timed := bytes.Cut(rest, []byte(" "))

	var err error
	s.series.value, err = strconv.ParseFloat(string(value), 64)
	// Go's floats may be hexadecimal or have underscores, and Prometheus's may not.
	if !spaced || err != nil || bytes.ContainsAny(value, "pP_") {
		return false
	}
	if !timed {
		return true
	}
	unixMillis, err := strconv.ParseInt(string(millis), 10, 64)
	s.series.time = time.UnixMilli(unixMillis)
	return err == nil
}

// parseUsualLabels reads `{a="x",b="y"}`, which must be all of text and have no escapes.
func (s *scanner) parseUsualLabels(text []byte) bool {
	if bytes.IndexByte(text, '\\') >= 0 || !utf8.Valid(text) {
		return false
	}
	// Names must ascend from "a", which rules out duplicates and reserved names.
	previous := []byte("a")
	for {
		name, rest := cutName(text[1:])
		rest, opened := bytes.CutPrefix(rest, []byte(`="`))
		value, rest, closed := bytes.Cut(rest, []byte(`"`))
		if !opened || !closed || bytes.Compare(name, previous) <= 0 {
			return false
		}
		s.series.set(name, value)
		previous, text = name, rest
		if len(text) == 0 || text[0] != ',' {
			return string(text) == "}"
		}
	}
}

// cutName splits text after its leading letters, digits and underscores. A name cannot begin with a digit.
func cutName(text []byte) (name, rest []byte) {
	for i, c := range text {
		if !isLetter(c) && c != '_' && (i == 0 || !isDigit(c)) {
			return text[:i], text[i:]
		}
	}
	return text, nil
}

func skipBlanks(text []byte) []byte {
	for len(text) > 0 && (text[0] == ' ' || text[0] == '\t') {
		text = text[1:]
	}
	return text
}

func isLetter(c byte) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
