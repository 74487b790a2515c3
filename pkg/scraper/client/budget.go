package client

import (
	"fmt"
	"io"
	"sync/atomic"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/scraper/decode"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// The size limit bounds one answer. These bound the memory that all answers hold while they arrive.
const (
	// ownBytes is what any answer may hold, whatever other nodes send. It fits the 250 pods of a very full node.
	ownBytes = 384 << 10
	// sharedBytes is what all answers together may hold beyond that.
	sharedBytes = 24 << 20
)

// budgetedBody fails once its decoder holds more than the answer's own share and the shared rest can cover.
type budgetedBody struct {
	body    io.Reader
	decoder *decode.Decoder
	// shared is how much of sharedBytes all answers have taken, and taken is this one's part.
	shared *atomic.Int64
	taken  int64
}

func (b *budgetedBody) Read(buffer []byte) (int, error) {
	if more := int64(b.decoder.HeldBytes()) - ownBytes - b.taken; more > 0 {
		b.taken += more
		if b.shared.Add(more) > sharedBytes {
			return 0, source.NewFailure(holdfast.CauseTooLarge,
				fmt.Sprintf("this and other unusually large answers in flight would hold over %d MiB, which no flag changes", sharedBytes>>20))
		}
	}
	return b.body.Read(buffer)
}

func (b *budgetedBody) release() { b.shared.Add(-b.taken) }
