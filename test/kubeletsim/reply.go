package kubeletsim

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/prometheus/common/expfmt"
)

// scratch is the memory that one reply needs. All kubelets share one pool of
// it, since a compressor alone outweighs a whole simulated node.
type scratch struct {
	body, packed bytes.Buffer
	gzip         *gzip.Writer
}

var scratchPool = sync.Pool{New: func() any { return &scratch{gzip: gzip.NewWriter(nil)} }}

// reply encodes and sends stats. Nil stats give a Prometheus body with only the error gauge.
func (k *Kubelet) reply(w http.ResponseWriter, r *http.Request, endpoint Endpoint, stats *Stats, fault ReplyFault) {
	s := scratchPool.Get().(*scratch)
	defer scratchPool.Put(s)
	s.body.Reset()

	contentType, filler := "application/json", " "
	var err error
	if endpoint == Summary {
		err = k.encodeSummary(&s.body, stats)
	} else {
		format := expfmt.Negotiate(r.Header)
		contentType, filler = string(format), "filler_total 1\n"
		err = k.encodeMetrics(expfmt.NewEncoder(&s.body, format), endpoint, stats)
		if format.FormatType() == expfmt.TypeTextPlain {
			s.body.WriteString(fault.ExtraLines)
		}
	}
	if err != nil {
		http.Error(w, "kubeletsim: "+err.Error(), http.StatusInternalServerError)
		return
	}

	w.Header().Set("Content-Type", contentType)
	compress := fault.Body == GzipBomb || endpoint != Summary && strings.Contains(r.Header.Get("Accept-Encoding"), "gzip")
	if compress {
		w.Header().Set("Content-Encoding", "gzip")
	}
	body := s.body.Bytes()
	if fault.Body == Whole || fault.Body == Stalled {
		_, _ = w.Write(s.pack(body, compress))
		if fault.Body == Stalled {
			_ = http.NewResponseController(w).Flush()
			k.sleep(r.Context(), time.Hour)
		}
		return
	}

	// Ending at a line break leaves the parser no hint that more was to come.
	half := body[:bytes.LastIndexByte(body[:len(body)/2], '\n')+1]
	_, _ = w.Write(s.pack(half, compress))
	if fault.Body == CutOff {
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
	k.flood(r.Context(), w, s.pack(bytes.Repeat([]byte(filler), MiB/len(filler)+1), compress), fault.Body)
}

// pack returns data as it goes on the wire, valid until the next call. Gzip
// members in a row unpack as one stream.
func (s *scratch) pack(data []byte, compress bool) []byte {
	if !compress {
		return data
	}
	s.packed.Reset()
	s.gzip.Reset(&s.packed)
	_, _ = s.gzip.Write(data) // A bytes.Buffer takes every write.
	_ = s.gzip.Close()
	return s.packed.Bytes()
}

// flood repeats a mebibyte of filler.
func (k *Kubelet) flood(ctx context.Context, w io.Writer, mebibyte []byte, fault BodyFault) {
	const bombMiB = 256
	for sent := 0; fault == Endless || sent < bombMiB; sent++ {
		select {
		case <-ctx.Done():
			return
		case <-k.closed:
			panic(http.ErrAbortHandler)
		default:
		}
		if _, err := w.Write(mebibyte); err != nil {
			return
		}
	}
}
