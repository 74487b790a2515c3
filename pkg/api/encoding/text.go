package encoding

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"sigs.k8s.io/yaml"
)

// style is one of the text formats. A list is made as compact JSON, one item at a time, and libraries restyle each piece.
type style struct {
	// document restyles a whole document. element appends one item of the document's array, restyled.
	document func(compact []byte) ([]byte, error)
	element  func(b, compact []byte) ([]byte, error)
	// empty is how the document shows the array while it has no items, and opening how it begins once it has. Both take its name.
	empty, opening     string
	separator, closing string
}

var compactJSON = style{
	document: func(compact []byte) ([]byte, error) { return append(compact, '\n'), nil },
	element:  func(b, compact []byte) ([]byte, error) { return append(b, compact...), nil },
	empty:    `"%s":[]`, opening: `"%s":[`, separator: ",", closing: "]",
}

var prettyJSON = style{
	document: func(compact []byte) ([]byte, error) { return appendIndented(nil, compact, "") },
	element:  func(b, compact []byte) ([]byte, error) { return appendIndented(b, compact, "    ") },
	empty:    `"%s": []`, opening: "\"%s\": [\n    ", separator: ",\n    ", closing: "\n  ]",
}

var blockYAML = style{
	document: yaml.JSONToYAML,
	element: func(b, compact []byte) ([]byte, error) {
		// An array of one is indented just as an item of a top-level field is.
		text, err := yaml.JSONToYAML(slices.Concat([]byte("["), compact, []byte("]")))
		return append(b, text...), err
	},
	empty: "\n%s: []\n", opening: "\n%s:\n",
}

func appendIndented(b, compact []byte, prefix string) ([]byte, error) {
	out := bytes.NewBuffer(b)
	err := json.Indent(out, compact, prefix, "  ")
	return out.Bytes(), err
}

// writeList restyles the list without its items, and then writes the items into the place of its empty array.
func (s style) writeList(out *bufio.Writer, l *List, apiVersion string) error {
	layout := l.layout(apiVersion)
	envelope, err := json.Marshal(layout.envelope)
	if err == nil {
		envelope, err = s.document(envelope)
	}
	if err != nil {
		return err
	}
	if len(l.Items) == 0 {
		_, err = out.Write(envelope)
		return err
	}

	before, after, _ := bytes.Cut(envelope, fmt.Appendf(nil, s.empty, layout.array))
	lead := string(before) + fmt.Sprintf(s.opening, layout.array)
	var compact []byte
	for i := range l.Items {
		compact = layout.appendItem(compact[:0], &l.Items[i])
		element, err := s.element(append(out.AvailableBuffer(), lead...), compact)
		if err != nil {
			return err
		}
		if _, err := out.Write(element); err != nil {
			return err
		}
		lead = s.separator
	}
	_, err = out.WriteString(s.closing + string(after))
	return err
}
