package encoding

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// appendJSONType opens an object that states its kind.
func appendJSONType(b []byte, kind, apiVersion string) []byte {
	b = appendJSONString(append(b, `{"kind":`...), kind)
	return append(appendJSONString(append(b, `,"apiVersion":`...), apiVersion), ',')
}

func appendJSONCells(b []byte, it *Item) []byte {
	b = append(b, `"cells":[`...)
	for _, cell := range it.appendCells(make([]string, 0, maxColumns)) {
		b = appendJSONString(appendComma(b), cell)
	}
	return append(b, ']')
}

func appendJSONMeta(b []byte, it *Item) []byte {
	meta := it.Meta()
	b = appendJSONString(append(b, `"metadata":{"name":`...), meta.Name)
	if meta.Namespace != "" {
		b = appendJSONString(append(b, `,"namespace":`...), meta.Namespace)
	}
	b = appendJSONTime(append(b, `,"creationTimestamp":`...), it.Served)
	b = appendJSONMap(b, `,"labels":{`, meta.Labels)
	return append(appendJSONMap(b, `,"annotations":{`, it.annotations()), '}')
}

// appendJSONFields appends all of an item to an object that has been opened, and closes that.
func appendJSONFields(b []byte, it *Item) []byte {
	b = appendJSONTime(append(appendJSONMeta(b, it), `,"timestamp":`...), it.Value.Timestamp)
	b = appendJSONString(append(b, `,"window":`...), it.Value.Window.String())

	if it.Pod == nil {
		return append(appendJSONUsage(b, it, &it.Value.Usage[0]), '}')
	}
	b = append(b, `,"containers":[`...)
	for i := range it.Value.Usage {
		usage := &it.Value.Usage[i]
		b = appendJSONString(append(appendComma(b), `{"name":`...), usage.Name)
		b = append(appendJSONUsage(b, it, usage), '}')
	}
	return append(b, "]}"...)
}

func appendJSONUsage(b []byte, it *Item, usage *storage.Usage) []byte {
	b = append(b, `,"usage":{`...)
	for name, q := range it.resources(usage) {
		b = append(append(append(appendComma(b), '"'), name...), `":"`...)
		b = append(q.append(b), '"')
	}
	return append(b, '}')
}

func appendJSONMap(b []byte, opening string, labels cluster.Labels) []byte {
	if len(labels) == 0 {
		return b
	}
	b = append(b, opening...)
	for _, label := range labels {
		b = appendJSONString(appendComma(b), label.Key)
		b = appendJSONString(append(b, ':'), label.Value)
	}
	return append(b, '}')
}

// appendComma separates what follows from what came before, unless that was an opening bracket.
func appendComma(b []byte) []byte {
	if b[len(b)-1] == '[' || b[len(b)-1] == '{' {
		return b
	}
	return append(b, ',')
}

func appendJSONTime(b []byte, t time.Time) []byte {
	return append(t.UTC().AppendFormat(append(b, '"'), time.RFC3339), '"')
}

// appendJSONString leaves anything but plain text to the library. A container's
// name may come from a kubelet, and so be anything.
func appendJSONString(b []byte, s string) []byte {
	for i := range len(s) {
		if c := s[i]; c < '\'' || c > '~' || c == '\\' || c == '<' || c == '>' {
			quoted, _ := json.Marshal(strings.Clone(s)) // A string always marshals. The copy lets callers keep theirs on the stack.
			return append(b, quoted...)
		}
	}
	return append(append(append(b, '"'), s...), '"')
}
