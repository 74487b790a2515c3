package api

import (
	"bufio"
	"compress/gzip"
	"errors"
	"io"
	"maps"
	"net/http"
	"strings"

	"github.com/klauspost/compress/gzhttp"
	"github.com/klauspost/compress/gzhttp/writer"
	"github.com/klauspost/compress/gzhttp/writer/gzkp"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/metrics/pkg/apis/metrics"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

const (
	// minCompressedBytes is the size from which Kubernetes' own servers compress.
	minCompressedBytes = 128 << 10
	// sendBytes batches the compressor's small writes, since each HTTP/2 frame
	// wakes the aggregator and then the client.
	sendBytes = 64 << 10
)

// WithCompression compresses the group's large replies. It does what the library
// would, with a compressor that takes half the time.
func WithCompression(next http.Handler) http.Handler {
	wrap, err := gzhttp.NewWrapper(
		gzhttp.MinSize(minCompressedBytes),
		gzhttp.CompressionLevel(gzip.BestSpeed),
		gzhttp.EnableZstd(false),
		gzhttp.Implementation(writer.GzipWriterFactory{Levels: gzkp.Levels, New: newBatchingWriter}),
	)
	utilruntime.Must(err)
	compressing := wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		plain := *r
		plain.Header = maps.Clone(r.Header)
		plain.Header.Del("Accept-Encoding")
		next.ServeHTTP(w, &plain)
	}))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/apis/"+metrics.GroupName+"/") || strings.HasPrefix(r.URL.Path, holdfast.Path(holdfast.Own)) {
			compressing(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

type batchingWriter struct {
	writer.GzipWriter
	batch *bufio.Writer
}

func newBatchingWriter(w io.Writer, level int) writer.GzipWriter {
	batch := bufio.NewWriterSize(w, sendBytes)
	return batchingWriter{gzkp.NewWriter(batch, level), batch}
}

func (w batchingWriter) Flush() error { return errors.Join(w.GzipWriter.Flush(), w.batch.Flush()) }
func (w batchingWriter) Close() error { return errors.Join(w.GzipWriter.Close(), w.batch.Flush()) }
