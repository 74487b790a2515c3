package checkpoint

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

const (
	formatKey = "format"
	heldKey   = "held.json.gz"
	format    = 1

	// maxStoredBytes leaves a ConfigMap's 1 MiB some room for keys that are not ours.
	maxStoredBytes = 900 << 10
	// maxJSONBytes bounds the memory that reading takes, whoever wrote the ConfigMap.
	maxJSONBytes = 16 << 20
	// An empty entry is three bytes of JSON, and far more in memory. So entries are counted
	// too. No release can fit this many real ones into the two sizes above.
	maxNodes, maxPods, maxUsages = 60_000, 120_000, 400_000
)

// errNewerFormat means that a later release owns the ConfigMap, which must then be left as it is.
var errNewerFormat = errors.New("it was written by a later release")

// decode returns what a ConfigMap holds, which is nothing for a new one.
func decode(configMap *corev1.ConfigMap) (*state, error) {
	stated, packed := configMap.Data[formatKey], configMap.BinaryData[heldKey]
	switch version, _ := strconv.Atoi(stated); {
	case stated == "" && len(packed) == 0:
		return &state{}, nil
	case version > format:
		return nil, fmt.Errorf("%w, in format %d", errNewerFormat, version)
	case version != format:
		return nil, fmt.Errorf("%s is %q, not a format number", formatKey, holdfast.Printable(stated))
	}

	unzipped, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, fmt.Errorf("%s is not gzip: %w", heldKey, err)
	}
	held, text := &state{}, &io.LimitedReader{R: unzipped, N: maxJSONBytes + 1}
	err = jsonv2.UnmarshalRead(text, held, jsonv2.WithUnmarshalers(jsonv2.JoinUnmarshalers(
		atMost[savedNode](maxNodes, "nodes"), atMost[savedPod](maxPods, "pods"), atMost[savedUsage](maxUsages, "usages"),
		atMost[savedExporter](maxNodes, "exporters"))))
	if text.N == 0 {
		return nil, fmt.Errorf("%s unpacks to over %d MiB", heldKey, maxJSONBytes>>20)
	}
	if err != nil {
		return nil, fmt.Errorf("parsing %s: %s", heldKey, holdfast.Printable(err.Error()))
	}
	if err := held.check(); err != nil {
		return nil, fmt.Errorf("checking %s: %w", heldKey, err)
	}
	return held, nil
}

// atMost ends the parsing at the first entry of one kind that is past the limit.
func atMost[Entry savedNode | savedPod | savedUsage | savedExporter](limit int, entries string) *jsonv2.Unmarshalers {
	count := 0
	return jsonv2.UnmarshalFromFunc(func(*jsontext.Decoder, *Entry) error {
		if count++; count > limit {
			return fmt.Errorf("it has over %d %s", limit, entries)
		}
		return errors.ErrUnsupported // which leaves the entry to the usual parsing
	})
}

// encode packs as much of held as fits, giving up pods before nodes.
func encode(held *state) ([]byte, error) {
	for {
		text, err := json.Marshal(held)
		if err != nil {
			return nil, err
		}
		var packed bytes.Buffer
		zipper := gzip.NewWriter(&packed)
		if _, err := zipper.Write(text); err != nil {
			return nil, err
		}
		if err := zipper.Close(); err != nil {
			return nil, err
		}
		fits := min(maxStoredBytes/float64(packed.Len()), maxJSONBytes/float64(len(text)))
		if fits >= 1 {
			return packed.Bytes(), nil
		}
		held = held.shrink(0.9 * fits)
	}
}

// shrink returns a state with that share, under 1, of the pods and the exporters, or of the nodes if there are neither.
func (s *state) shrink(share float64) *state {
	pods := 0
	for _, node := range s.Nodes {
		pods += len(node.Pods)
	}
	if pods == 0 && len(s.Exporters) == 0 {
		return &state{Nodes: s.Nodes[:int(share*float64(len(s.Nodes)))]}
	}
	room, nodes := int(share*float64(pods)), slices.Clone(s.Nodes)
	for i := range nodes {
		nodes[i].Pods = nodes[i].Pods[:min(room, len(nodes[i].Pods))]
		room -= len(nodes[i].Pods)
	}
	return &state{Nodes: nodes, Exporters: s.Exporters[:int(share*float64(len(s.Exporters)))]}
}
