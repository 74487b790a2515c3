package kubelet

import (
	"bufio"
	"io"
	"slices"
	"sync"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

const (
	// receiveBufferBytes holds a usual gzipped body whole.
	receiveBufferBytes = 32 << 10
	// maxSpareDecoders covers a group of nodes that wake together. A decoder is
	// about 170 kB, and a sync.Pool would keep all those of a burst for two collections.
	maxSpareDecoders = 32
)

// buffers are shared by all nodes. An idle node has none, and one that keeps us
// waiting for its answer has only a readWriter.
type buffers struct {
	readWriters sync.Pool // of *bufio.ReadWriter
	receivers   sync.Pool // of *bufio.Reader
	readings    sync.Pool // of *sample.Reading

	mu sync.Mutex
	// decoders is a stack, because the one used last is still in the CPU's cache.
	decoders []*decoder
}

// readWriter returns small buffers for a request and the header of its response.
func (b *buffers) readWriter(r io.Reader, w io.Writer) *bufio.ReadWriter {
	buffered, ok := b.readWriters.Get().(*bufio.ReadWriter)
	if !ok {
		return bufio.NewReadWriter(bufio.NewReader(r), bufio.NewWriter(w))
	}
	buffered.Reader.Reset(r)
	buffered.Writer.Reset(w)
	return buffered
}

func (b *buffers) putReadWriter(buffered *bufio.ReadWriter) {
	buffered.Reader.Reset(nil)
	buffered.Writer.Reset(nil)
	b.readWriters.Put(buffered)
}

// receiver returns a buffered reader of body, once that has begun to arrive.
func (b *buffers) receiver(body io.Reader) *bufio.Reader {
	begun := bufio.NewReaderSize(body, 1)
	_, _ = begun.Peek(1) // an error comes again at the next read

	receiver, ok := b.receivers.Get().(*bufio.Reader)
	if !ok {
		receiver = bufio.NewReaderSize(nil, receiveBufferBytes)
	}
	receiver.Reset(begun)
	return receiver
}

func (b *buffers) putReceiver(receiver *bufio.Reader) {
	receiver.Reset(nil) // let go of the body
	b.receivers.Put(receiver)
}

func (b *buffers) decoder() *decoder {
	b.mu.Lock()
	defer b.mu.Unlock()
	top := len(b.decoders) - 1
	if top < 0 {
		return &decoder{}
	}
	d := b.decoders[top]
	b.decoders = slices.Delete(b.decoders, top, top+1)
	return d
}

func (b *buffers) putDecoder(d *decoder) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.decoders) < maxSpareDecoders {
		b.decoders = append(b.decoders, d)
	}
}

// reading returns one to decode into.
func (b *buffers) reading() *sample.Reading {
	if spare, ok := b.readings.Get().(*sample.Reading); ok {
		return spare
	}
	return &sample.Reading{}
}
