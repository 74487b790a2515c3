package encoding

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// Each function here returns how many bytes its counterpart in protobuf.go
// appends.

func itemSize(it *Item) int {
	size := metaSize(it) + timeSize(it.Value.Timestamp.Unix()) + fieldSize(intSize(int64(it.Value.Window)))
	if it.Pod == nil {
		return fieldSize(size + usageSize(it, &it.Value.Usage[0]))
	}
	for i := range it.Value.Usage {
		size += fieldSize(fieldSize(len(it.Value.Usage[i].Name)) + usageSize(it, &it.Value.Usage[i]))
	}
	return fieldSize(size)
}

func metaSize(it *Item) int {
	const emptyFields = 5 // generateName, selfLink, uid, resourceVersion and generation
	meta := it.Meta()
	return fieldSize(fieldSize(len(meta.Name)) + fieldSize(len(meta.Namespace)) + emptyFields*fieldSize(0) +
		timeSize(it.Served.Unix()) + mapSize(meta.Labels) + mapSize(it.annotations()))
}

func mapSize(labels cluster.Labels) (size int) {
	for _, label := range labels {
		size += fieldSize(fieldSize(len(label.Key)) + fieldSize(len(label.Value)))
	}
	return size
}

func usageSize(it *Item, usage *storage.Usage) (size int) {
	var scratch [24]byte // 19 digits and a suffix
	for name, q := range it.resources(usage) {
		size += fieldSize(fieldSize(len(name)) + fieldSize(fieldSize(len(q.append(scratch[:0])))))
	}
	return size
}

func timeSize(seconds int64) int { return fieldSize(intSize(seconds) + intSize(0)) }

// fieldSize is that of a string or a message with so many bytes of content.
func fieldSize(content int) int { return 1 + protowire.SizeBytes(content) }

func intSize(n int64) int { return 1 + protowire.SizeVarint(uint64(n)) }
