package kubelet

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// maxInstances is far above what a node can run. The size limit alone would not
// bound memory well, since a few bytes of body can name one more container.
const maxInstances = 20_000

// receiveBufferBytes makes reads of a body few and large. HTTP/2 spends a system
// call on a window update after nearly every one.
const receiveBufferBytes = 32 << 10

// decoder holds the buffers for reading one body at a time. Nothing that it
// returns refers to them.
type decoder struct {
	received *bufio.Reader
	unpacker gzip.Reader
	text     textDecoder
	summary  summaryDecoder
}

func newDecoder() *decoder {
	return &decoder{received: bufio.NewReaderSize(nil, receiveBufferBytes)}
}

// maxSpareDecoders covers a group of nodes that wake together. A decoder is
// about 200 kB, and a sync.Pool would keep the hundreds of a burst for minutes.
const maxSpareDecoders = 32

// spareDecoders is a stack, because the decoder used last is still in the CPU's cache.
type spareDecoders struct {
	mu    sync.Mutex
	stack []*decoder
}

func (spare *spareDecoders) get() *decoder {
	spare.mu.Lock()
	defer spare.mu.Unlock()
	top := len(spare.stack) - 1
	if top < 0 {
		return newDecoder()
	}
	d := spare.stack[top]
	spare.stack = slices.Delete(spare.stack, top, top+1)
	return d
}

func (spare *spareDecoders) put(d *decoder) {
	d.received.Reset(nil) // let go of the body
	spare.mu.Lock()
	defer spare.mu.Unlock()
	if len(spare.stack) < maxSpareDecoders {
		spare.stack = append(spare.stack, d)
	}
}

// open returns the body unpacked. Reading more than limit bytes of it fails.
func (d *decoder) open(body io.Reader, encoding string, limit int64) (io.Reader, error) {
	// The packed bytes are bounded too, since empty gzip blocks unpack to nothing, for ever.
	d.received.Reset(&boundedReader{source: body, limit: limit})
	switch strings.ToLower(encoding) {
	case "", "identity":
		return d.received, nil
	case "gzip":
		if err := d.unpacker.Reset(d.received); err != nil {
			return nil, err
		}
		return &boundedReader{source: &d.unpacker, limit: limit}, nil
	default:
		return nil, fmt.Errorf("content encoding %q was not asked for", encoding)
	}
}

// decode reads the body to its end.
func (d *decoder) decode(endpoint sample.Endpoint, body io.Reader) (*sample.Reading, error) {
	if endpoint == sample.Summary {
		return d.summary.decode(body)
	}
	return d.text.decode(endpoint, body)
}

// boundedReader fails past its limit, where io.LimitReader would feign the end.
type boundedReader struct {
	source      io.Reader
	limit, read int64
}

func (r *boundedReader) Read(buffer []byte) (int, error) {
	n, err := r.source.Read(buffer)
	if r.read += int64(n); r.read > r.limit {
		return 0, because(sample.CauseTooLarge, fmt.Errorf("the body is over the limit of %d bytes", r.limit))
	}
	return n, err
}

func tooManyInstances() error {
	return because(sample.CauseBadResponse, fmt.Errorf("the body lists over %d containers", maxInstances))
}

// detach returns a copy of a decoder's scratch instances, at their exact size.
func detach(instances []sample.Instance) []sample.Instance {
	return append([]sample.Instance(nil), instances...)
}
