package client

import (
	"fmt"
	"io"

	"github.com/holdfast-metrics/holdfast/pkg/scraper/decode/kubelettext"
	"github.com/holdfast-metrics/holdfast/pkg/scraper/decode/summary"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// maxInstances is far above what a node can run. The size limit alone would not
// bound memory well, since a few bytes of body can name one more container.
const maxInstances = 20_000

// decoder holds the buffers for reading one body at a time, in any of the kubelet's formats.
type decoder struct {
	text    kubelettext.Decoder
	summary summary.Decoder
	format  source.Format // of the body that is being read
}

// heldBytes is about how much memory the body has taken so far.
func (d *decoder) heldBytes() int {
	if d.format == source.SummaryJSON {
		return d.summary.HeldBytes()
	}
	return d.text.HeldBytes()
}

// decode reads the body to its end, and overwrites into. That then shares no memory with the decoder.
func (d *decoder) decode(endpoint source.ID, body io.Reader, into *source.Reading) error {
	*into = source.Reading{Endpoint: endpoint, Instances: into.Instances[:0]}
	switch d.format = source.Of(endpoint).Format; d.format {
	case source.ResourceText:
		return d.text.DecodeResource(body, into, maxInstances)
	case source.CadvisorText:
		return d.text.DecodeCadvisor(body, into, maxInstances)
	case source.SummaryJSON:
		return d.summary.Decode(body, into, maxInstances)
	default:
		return fmt.Errorf("no kubelet serves the format of source %s", endpoint)
	}
}

// mediaTypeOf returns the Accept header for a format. It ends in a wildcard, because some
// servers, such as kwok, declare no media type and refuse any request that insists on one.
func mediaTypeOf(format source.Format) string {
	if format == source.SummaryJSON {
		return "application/json,*/*;q=0.1"
	}
	return "text/plain;version=0.0.4,*/*;q=0.1"
}
