package encoding

import (
	"bufio"
	"encoding/binary"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// Field numbers here are those of generated.proto in k8s.io/metrics and
// k8s.io/apimachinery. Like the generated code, this writes empty scalars too.

// writeProtobufList writes the magic number and a runtime.Unknown around the list. The list's length
// comes first. It is found by encoding each item twice, so that no client's whole answer is held in memory.
func writeProtobufList(out *bufio.Writer, l *List, apiVersion string) error {
	meta, err := l.ListMeta.Marshal()
	if err != nil {
		return err
	}
	kind, appendItem := l.ItemKind+"List", appendProtobufItem
	if as := l.Shape.As; as.Kind == MetadataListKind {
		kind, apiVersion, appendItem = as.Kind, as.GroupVersion().String(), appendProtobufMetadataItem
	}
	metaField, itemField := protowire.Number(1), protowire.Number(2)
	if l.Shape.As.Version == "v1beta1" {
		metaField, itemField = itemField, metaField // that one list has its items first
	}
	size := len(appendString(out.AvailableBuffer(), metaField, string(meta)))
	for i := range l.Items {
		size += len(appendItem(out.AvailableBuffer(), itemField, &l.Items[i]))
	}

	b, typeMeta := openMessage(append(out.AvailableBuffer(), "k8s\x00"...), 1)
	b = closeMessage(appendString(appendString(b, 1, apiVersion), 2, kind), typeMeta)
	b = protowire.AppendVarint(protowire.AppendTag(b, 2, protowire.BytesType), uint64(size)) // raw
	b = appendString(b, metaField, string(meta))
	for i := range l.Items {
		if _, err := out.Write(b); err != nil {
			return err
		}
		b = appendItem(out.AvailableBuffer(), itemField, &l.Items[i])
	}
	_, err = out.Write(appendString(appendString(b, 3, ""), 4, "")) // contentEncoding, contentType
	return err
}

func appendProtobufMetadataItem(b []byte, field protowire.Number, it *Item) []byte {
	b, whole := openMessage(b, field)
	return closeMessage(appendProtobufMeta(b, it), whole)
}

func appendProtobufItem(b []byte, field protowire.Number, it *Item) []byte {
	b, whole := openMessage(b, field)
	b = appendProtobufMeta(b, it)
	b = appendProtobufTime(b, 2, it.Value.Timestamp.Unix())
	b, window := openMessage(b, 3)
	b = closeMessage(appendInt(b, 1, int64(it.Value.Window)), window)

	if it.Pod == nil {
		return closeMessage(appendProtobufUsage(b, 4, it, &it.Value.Usage[0]), whole)
	}
	for i := range it.Value.Usage {
		var container int
		b, container = openMessage(b, 4)
		b = appendString(b, 1, it.Value.Usage[i].Name)
		b = closeMessage(appendProtobufUsage(b, 2, it, &it.Value.Usage[i]), container)
	}
	return closeMessage(b, whole)
}

func appendProtobufMeta(b []byte, it *Item) []byte {
	meta := it.Meta()
	b, start := openMessage(b, 1)
	b = appendString(b, 1, meta.Name)
	b = appendString(b, 2, "") // generateName
	b = appendString(b, 3, meta.Namespace)
	b = appendString(b, 4, "") // selfLink
	b = appendString(b, 5, "") // uid
	b = appendString(b, 6, "") // resourceVersion
	b = appendInt(b, 7, 0)     // generation
	b = appendProtobufTime(b, 8, it.Served.Unix())
	b = appendProtobufMap(b, 11, meta.Labels)
	b = appendProtobufMap(b, 12, it.annotations())
	return closeMessage(b, start)
}

func appendProtobufMap(b []byte, field protowire.Number, labels cluster.Labels) []byte {
	for _, label := range labels {
		var entry int
		b, entry = openMessage(b, field)
		b = closeMessage(appendString(appendString(b, 1, label.Key), 2, label.Value), entry)
	}
	return b
}

func appendProtobufUsage(b []byte, field protowire.Number, it *Item, usage *storage.Usage) []byte {
	for name, q := range it.resources(usage) {
		var entry, value, text int
		b, entry = openMessage(b, field)
		b, value = openMessage(appendString(b, 1, name), 2)
		b, text = openMessage(b, 1)
		b = closeMessage(closeMessage(closeMessage(q.append(b), text), value), entry)
	}
	return b
}

// appendProtobufTime writes a metav1.Time, whose nanoseconds are always dropped.
func appendProtobufTime(b []byte, field protowire.Number, seconds int64) []byte {
	b, start := openMessage(b, field)
	return closeMessage(appendInt(appendInt(b, 1, seconds), 2, 0), start)
}

// tag holds for field numbers under 16, which all of these are.
func tag(field protowire.Number, kind protowire.Type) byte {
	return byte(protowire.EncodeTag(field, kind))
}

func appendString(b []byte, field protowire.Number, s string) []byte {
	return append(binary.AppendUvarint(append(b, tag(field, protowire.BytesType)), uint64(len(s))), s...)
}

func appendInt(b []byte, field protowire.Number, n int64) []byte {
	return binary.AppendUvarint(append(b, tag(field, protowire.VarintType)), uint64(n))
}

// openMessage begins a field whose length is not yet known, and returns where its content starts.
func openMessage(b []byte, field protowire.Number) (_ []byte, start int) {
	return append(b, tag(field, protowire.BytesType), 0), len(b) + 2
}

// closeMessage fills in the length, moving the content up if it takes more than the one byte reserved.
func closeMessage(b []byte, start int) []byte {
	size := len(b) - start
	if size < 0x80 {
		b[start-1] = byte(size)
		return b
	}
	extra := protowire.SizeVarint(uint64(size)) - 1
	b = append(b, make([]byte, extra)...)
	copy(b[start+extra:], b[start:])
	binary.PutUvarint(b[start-1:], uint64(size))
	return b
}
