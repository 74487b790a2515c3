package kubelet

import (
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// maxInstances is far above what a node can run. The size limit alone would not
// bound memory well, since a few bytes of body can name one more container.
const maxInstances = 20_000

// decoder holds the state for reading one body at a time.
type decoder struct {
	unpacker gzip.Reader
	text     textDecoder
	summary  summaryDecoder
}

// open returns the body unpacked. Unpacking more than limit bytes fails.
func (d *decoder) open(body io.Reader, encoding string, limit int64) (io.Reader, error) {
	switch strings.ToLower(encoding) {
	case "", "identity":
		return body, nil
	case "gzip":
		if err := d.unpacker.Reset(body); err != nil {
			return nil, err
		}
		return &boundedReader{source: &d.unpacker, limit: limit}, nil
	default:
		return nil, fmt.Errorf("content encoding %q was not asked for", encoding)
	}
}

// decode reads the body to its end, and overwrites into. That then shares no memory with the decoder.
func (d *decoder) decode(endpoint sample.Endpoint, body io.Reader, into *sample.Reading) error {
	*into = sample.Reading{Endpoint: endpoint, Instances: into.Instances[:0]}
	if endpoint == sample.Summary {
		return d.summary.decode(body, into)
	}
	return d.text.decode(body, into)
}

// boundedReader fails past its limit, where io.LimitReader would feign the end.
// It repeats its first error, so that peeking at a cut-off body cannot swallow the news.
type boundedReader struct {
	source      io.Reader
	limit, read int64
	err         error
}

func (r *boundedReader) Read(buffer []byte) (n int, _ error) {
	if r.err != nil {
		return 0, r.err
	}
	n, r.err = r.source.Read(buffer)
	if r.read += int64(n); r.read > r.limit {
		n, r.err = 0, because(sample.CauseTooLarge, fmt.Errorf("the body is over the limit of %d bytes", r.limit))
	}
	return n, r.err
}

func tooManyInstances() error {
	return because(sample.CauseBadResponse, fmt.Errorf("the body lists over %d containers", maxInstances))
}
