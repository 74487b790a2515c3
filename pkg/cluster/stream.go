package cluster

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// protobufMagic opens every Kubernetes protobuf body. A runtime.Unknown follows.
	protobufMagic = "k8s\x00"
	// The field of runtime.Unknown that holds the object, and the two fields of every list.
	unknownRawField = 2
	listMetaField   = 1
	listItemField   = 2
	// maxItemBytes is well above what etcd will store as one object.
	maxItemBytes = 64 << 20
)

// readList reads a protobuf list with one item in memory at a time. The bytes
// given to each are valid only during the call.
func readList(body io.Reader, each func(item []byte) error) (metav1.ListMeta, error) {
	var meta metav1.ListMeta
	r := bufio.NewReaderSize(body, 64<<10)
	if magic, err := r.Peek(len(protobufMagic)); err != nil {
		return meta, cutOff(err)
	} else if string(magic) != protobufMagic {
		return meta, errors.New("the answer is not protobuf")
	}
	_, _ = r.Discard(len(protobufMagic)) // cannot fail after Peek

	var buffer []byte
	// Inside the list, remaining counts its unread bytes, so that a cut between two items is noticed.
	for inList, remaining := false, 0; !inList || remaining > 0; {
		field, size, headerSize, err := readFieldHeader(r)
		if err != nil {
			return meta, cutOff(err)
		}
		if !inList && field == unknownRawField {
			inList, remaining = true, size
			continue
		}
		if size > maxItemBytes {
			return meta, fmt.Errorf("a field of %d bytes is over the limit", size)
		}
		buffer = slices.Grow(buffer[:0], size)[:size]
		if _, err := io.ReadFull(r, buffer); err != nil {
			return meta, cutOff(err)
		}
		remaining -= headerSize + size

		switch {
		case inList && field == listMetaField:
			err = meta.Unmarshal(buffer)
		case inList && field == listItemField:
			err = each(buffer)
		}
		if err != nil {
			return meta, err
		}
	}
	return meta, nil
}

// readFieldHeader reads the tag and length of a length-delimited field, the only kind at these two levels.
func readFieldHeader(r io.ByteReader) (field protowire.Number, size, headerSize int, err error) {
	tag, err := binary.ReadUvarint(r)
	if err != nil {
		return 0, 0, 0, err
	}
	length, err := binary.ReadUvarint(r)
	if err != nil {
		return 0, 0, 0, err
	}
	field, kind := protowire.DecodeTag(tag)
	if kind != protowire.BytesType || int(length) < 0 {
		return 0, 0, 0, fmt.Errorf("field %d is not a message", field)
	}
	return field, int(length), protowire.SizeVarint(tag) + protowire.SizeVarint(length), nil
}

func cutOff(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
