package listcodec

import (
	"encoding/json"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

func writeJSONList(out *chunks, l *List, apiVersion string) error {
	meta, err := json.Marshal(&l.ListMeta)
	if err != nil {
		return err
	}
	out.b = appendJSONString(append(out.b, `{"kind":`...), l.ItemKind+"List")
	out.b = appendJSONString(append(out.b, `,"apiVersion":`...), apiVersion)
	out.b = append(append(out.b, `,"metadata":`...), meta...)
	out.b = append(out.b, `,"items":[`...)
	for i := range l.Items {
		if err := out.sendIfFull(); err != nil {
			return err
		}
		out.b = appendJSONItem(appendComma(out.b), &l.Items[i])
	}
	out.b = append(out.b, "]}\n"...)
	return nil
}

func appendJSONItem(b []byte, it *Item) []byte {
	meta := it.Meta()
	b = appendJSONString(append(b, `{"metadata":{"name":`...), meta.Name)
	if meta.Namespace != "" {
		b = appendJSONString(append(b, `,"namespace":`...), meta.Namespace)
	}
	b = appendJSONTime(append(b, `,"creationTimestamp":`...), time.Unix(it.Served, 0))
	b = appendJSONMap(b, `,"labels":{`, meta.Labels)
	b = appendJSONMap(b, `,"annotations":{`, it.annotations())
	b = appendJSONTime(append(b, `},"timestamp":`...), it.Value.Timestamp)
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

func appendJSONMap(b []byte, opening string, labels sample.Labels) []byte {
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

// appendComma separates what follows from what came before, unless that was an
// opening bracket. An empty buffer has just been sent, which happens only after an item.
func appendComma(b []byte) []byte {
	if len(b) > 0 && (b[len(b)-1] == '[' || b[len(b)-1] == '{') {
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
			quoted, _ := json.Marshal(s) // a string always marshals
			return append(b, quoted...)
		}
	}
	return append(append(append(b, '"'), s...), '"')
}
