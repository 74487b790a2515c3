// Package decode turns the body of an answer into a reading, as it streams by. It judges none of the figures.
//
// summary.go reads the one source that speaks JSON. For the others, scanner.go picks series out of Prometheus's
// text format, and kubelet.go, machine.go and containers.go gather them.
package decode

import (
	"fmt"
	"io"

	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// maxInstances is far above what a node can run. The size limit alone would not
// bound memory well, since a few bytes of body can name one more container.
const maxInstances = 20_000

var errTooManyInstances = fmt.Errorf("it lists over %d containers", maxInstances)

// Decoder reads one body at a time, and keeps its buffers for the next. The zero value is ready to use.
type Decoder struct {
	scanner   scanner
	instances instanceList
	cores     coreTimes
	summary   summaryReader
}

// Decode reads the body to its end, and overwrites into. That then shares no memory with the decoder.
func (d *Decoder) Decode(id source.ID, body io.Reader, into *source.Reading) error {
	*into = source.Reading{Endpoint: id, Instances: into.Instances[:0]}
	d.instances.reset()
	d.cores = coreTimes{}
	switch id {
	case source.Resource, source.Cadvisor:
		return d.decodeKubelet(body, into)
	case source.Summary:
		return d.summary.decode(body, into)
	case source.WindowsExporterNode, source.NodeExporterNode:
		return d.decodeMachine(body, into)
	case source.WindowsExporterContainers:
		return d.decodeContainers(body, into)
	default: // it is enough that the answer arrives
		_, err := io.Copy(io.Discard, body)
		return err
	}
}

// HeldBytes is about how much memory the body that is being read has taken so far.
func (d *Decoder) HeldBytes() int {
	// Each of these includes an entry in a map, and a share of spare capacity.
	const instanceBytes, coreBytes = 400, 200
	return d.instances.keyBytes + len(d.instances.all)*instanceBytes + len(d.cores)*coreBytes + d.summary.heldBytes()
}
