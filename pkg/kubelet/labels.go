package kubelet

import (
	"bytes"
	"unicode/utf8"
)

// What is remembered of one body's label sets: ample for a full node's containers.
const (
	maxRememberedSets  = 512
	maxRememberedBytes = 48 << 10
)

// labels are those of a series that we have a use for.
type labels struct {
	namespace, pod, container, id, cpu []byte
	// number counts the body's remembered sets from 1, and is 0 for any other.
	// Series with the same number have the same labels.
	number int
}

func (l *labels) set(name, value []byte) {
	switch string(name) {
	case "namespace":
		l.namespace = value
	case "pod":
		l.pod = value
	case "container":
		l.container = value
	case "id":
		l.id = value
	case "cpu":
		l.cpu = value
	}
}

// parseUsual reads `{a="x",b="y"}`, which must be all of text. It accepts only
// what expfmt accepts, and reads it alike.
func (l *labels) parseUsual(text []byte) bool {
	if bytes.IndexByte(text, '\\') >= 0 || !utf8.Valid(text) {
		return false
	}
	// Names must ascend from "a", which rules out duplicates and reserved names.
	previous := []byte("a")
	for {
		name, quoted := cutName(text[1:])
		if bytes.Compare(name, previous) <= 0 || !bytes.HasPrefix(quoted, []byte(`="`)) {
			return false
		}
		length := bytes.IndexByte(quoted[2:], '"')
		if length < 0 {
			return false
		}
		l.set(name, quoted[2:2+length])
		previous, text = name, quoted[2+length+1:]
		if len(text) == 0 || text[0] != ',' {
			return string(text) == "}"
		}
	}
}

// labelReader reads the label sets of one body. A kubelet lists the same
// containers in the same order in every family, so most sets need no parsing,
// only a comparison with the one in that place in the first family.
type labelReader struct {
	remembered []labelSet
	next       int    // the place of the set that is expected
	text       []byte // what the remembered sets point into
	current    labels // of the last line that had no remembered set
}

type labelSet struct {
	text []byte
	labels
}

// reset begins a new body.
func (r *labelReader) reset() {
	r.remembered, r.next, r.text = r.remembered[:0], 0, r.text[:0]
}

// rewind begins a new family.
func (r *labelReader) rewind() { r.next = 0 }

// cut reads the labels, if any, at the start of what follows a metric's name.
// They last until the next call. It returns nil for an unusual spelling.
func (r *labelReader) cut(line []byte) (_ *labels, rest []byte) {
	if r.next < len(r.remembered) {
		if expected := &r.remembered[r.next]; bytes.HasPrefix(line, expected.text) {
			r.next++
			return &expected.labels, line[len(expected.text):]
		}
	}

	r.current = labels{}
	if line[0] != '{' {
		return &r.current, line
	}
	end := bytes.LastIndexByte(line, '}') + 1
	text, rest := line[:end], line[end:]
	remember := r.next == len(r.remembered) && r.next < maxRememberedSets && len(r.text)+end <= maxRememberedBytes
	if remember {
		r.text = append(r.text, text...)
		text = r.text[len(r.text)-end:]
	}
	if end == 0 || !r.current.parseUsual(text) {
		return nil, nil
	}
	if remember {
		r.next++
		r.current.number = r.next
		r.remembered = append(r.remembered, labelSet{text, r.current})
	}
	return &r.current, rest
}
