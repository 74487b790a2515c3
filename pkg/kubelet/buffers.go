package kubelet

import (
	"bufio"
	"io"
	"slices"
	"sync"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

const (
	// receiveBufferBytes holds a usual gzipped body whole. It also makes reads of a
	// larger one few: HTTP/2 spends a system call on a window update after nearly every one.
	receiveBufferBytes = 32 << 10
	// maxSpareDecoders covers a group of nodes that wake together. A decoder is
	// about 170 kB, and a sync.Pool would keep all those of a burst for two collections.
	maxSpareDecoders = 32
)

// buffers are shared by all nodes. They belong to the answers being read, so an
// idle node has none, and neither has one that keeps us waiting for its answer.
type buffers struct {
	receivers sync.Pool // of *bufio.Reader
	readings  sync.Pool // of *sample.Reading

	mu sync.Mutex
	// decoders is a stack, because the one used last is still in the CPU's cache.
	decoders []*decoder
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
