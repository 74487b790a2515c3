// Package encoding encodes lists of metrics straight from the stored values, a chunk at a time.
//
// The library would first build every real object and then convert the whole list. That is most
// of the time and memory of a large list. TestListEncodersEqualTheLibrary holds the bytes equal.
package encoding

import (
	"bufio"
	"io"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// chunkBytes is how much of a list is encoded before it is sent on.
const chunkBytes = 64 << 10

// codecs encodes lists straight from their items, in every format that is served.
// A single item becomes a real object and goes to the library.
type codecs struct {
	runtime.NegotiatedSerializer
	direct  map[runtime.Identifier]listWriter
	buffers *sync.Pool // of *bufio.Writer
}

// listWriter writes the bytes that the library would write for the list in its shape.
type listWriter func(out *bufio.Writer, l *List, apiVersion string) error

// Wrap returns codecs that can also encode an Item and a List.
func Wrap(library runtime.NegotiatedSerializer) runtime.NegotiatedSerializer {
	c := &codecs{
		NegotiatedSerializer: library,
		direct:               map[runtime.Identifier]listWriter{},
		buffers:              &sync.Pool{New: func() any { return bufio.NewWriterSize(nil, chunkBytes) }},
	}
	for _, info := range library.SupportedMediaTypes() {
		switch info.MediaType {
		case runtime.ContentTypeJSON:
			c.direct[info.Serializer.Identifier()] = compactJSON.writeList
			c.direct[info.PrettySerializer.Identifier()] = prettyJSON.writeList
		case runtime.ContentTypeYAML:
			c.direct[info.Serializer.Identifier()] = blockYAML.writeList
		case runtime.ContentTypeProtobuf:
			c.direct[info.Serializer.Identifier()] = writeProtobufList
		}
	}
	return c
}

func (c *codecs) EncoderForVersion(serializer runtime.Encoder, versioner runtime.GroupVersioner) runtime.Encoder {
	e := &encoder{Encoder: c.NegotiatedSerializer.EncoderForVersion(serializer, versioner), buffers: c.buffers}
	if version, ok := versioner.(schema.GroupVersion); ok {
		e.direct, e.apiVersion = c.direct[serializer.Identifier()], version.String()
	}
	return e
}

type encoder struct {
	runtime.Encoder
	direct     listWriter // nil for other formats
	apiVersion string
	buffers    *sync.Pool
}

func (e *encoder) Encode(object runtime.Object, w io.Writer) error {
	switch standIn := object.(type) {
	case *Item:
		object = standIn.Typed()
	case *List:
		if e.direct != nil {
			return e.encodeDirectly(standIn, w)
		}
		object = standIn.Typed()
	}
	return e.Encoder.Encode(object, w)
}

func (e *encoder) encodeDirectly(l *List, w io.Writer) error {
	out := e.buffers.Get().(*bufio.Writer)
	defer e.buffers.Put(out)
	defer out.Reset(nil)
	out.Reset(w)
	if err := e.direct(out, l, e.apiVersion); err != nil {
		return err
	}
	return out.Flush()
}
