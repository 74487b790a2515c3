package decode

import (
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// maxPendingBytes bounds what the JSON decoder holds while it looks for the end of one value.
// A summary's longest has a few hundred bytes.
const maxPendingBytes = 1 << 20

// usageStats is what holdfast needs of the node, or of a container, in /stats/summary.
type usageStats struct {
	NodeName  text `json:"nodeName"`
	Name      text `json:"name"`
	StartTime text `json:"startTime"`
	CPU       object[struct {
		Time        text   `json:"time"`
		NanoCores   figure `json:"usageNanoCores"`
		NanoSeconds figure `json:"usageCoreNanoSeconds"`
	}] `json:"cpu"`
	Memory object[struct {
		Bytes figure `json:"workingSetBytes"`
	}] `json:"memory"`
	Swap object[struct {
		Bytes figure `json:"swapUsageBytes"`
	}] `json:"swap"`
}

type podStats struct {
	Ref object[struct {
		Namespace text `json:"namespace"`
		Name      text `json:"name"`
		UID       text `json:"uid"`
	}] `json:"podRef"`
	Containers array `json:"containers"`
}

// summaryReader reads a summary one container at a time.
type summaryReader struct {
	json jsontext.Decoder
	// These are set while a body is being read.
	body io.Reader
	into *source.Reading
	// readBytes have been taken from the body, and nameBytes of them copied into the reading.
	readBytes, nameBytes int
}

func (r *summaryReader) decode(body io.Reader, into *source.Reading) error {
	r.body, r.into, r.readBytes, r.nameBytes = body, into, 0, 0
	defer func() { r.body, r.into = nil, nil }()
	r.json.Reset(r, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

	var summary object[struct {
		Node object[usageStats] `json:"node"`
		Pods array              `json:"pods"`
	}]
	summary.fields.Pods.readElement = r.readPod
	if err := json.UnmarshalDecode(&r.json, &summary); err != nil {
		return err
	}
	// Reading to the end also has gzip verify its checksum.
	if _, err := r.json.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.Join(errors.New("the summary is not the end of the body"), err)
	}
	node := &summary.fields.Node
	if !node.isPresent && !summary.fields.Pods.isPresent {
		return errors.New("the JSON is not a summary")
	}
	into.NodeName, into.Node = string(node.fields.NodeName), node.fields.point()
	return nil
}

func (r *summaryReader) readPod() error {
	first := len(r.into.Instances)
	pod := object[podStats]{fields: podStats{Containers: array{readElement: r.readContainer}}}
	err := json.UnmarshalDecode(&r.json, &pod)
	ref := pod.fields.Ref.fields
	if ref.Namespace == "" || ref.Name == "" {
		r.into.Instances = r.into.Instances[:first]
	}
	for i := first; i < len(r.into.Instances); i++ {
		instance := &r.into.Instances[i]
		instance.Namespace, instance.Pod, instance.PodUID = string(ref.Namespace), string(ref.Name), string(ref.UID)
	}
	r.nameBytes += len(ref.Namespace) + len(ref.Name) + len(ref.UID)
	return err
}

func (r *summaryReader) readContainer() error {
	var container object[usageStats]
	err := json.UnmarshalDecode(&r.json, &container)
	if s := &container.fields; s.Name != "" {
		instance := source.Instance{Container: string(s.Name), Point: s.point()}
		instance.Start = s.StartTime.time()
		r.into.Instances, r.nameBytes = append(r.into.Instances, instance), r.nameBytes+len(s.Name)
	}
	if len(r.into.Instances) > maxInstances {
		return errTooManyInstances
	}
	return err
}

func (s *usageStats) point() source.Point {
	cpu := &s.CPU.fields
	point := source.Point{
		Time: cpu.Time.time(), CPUSeconds: cpu.NanoSeconds.over(1e9), CPUCores: cpu.NanoCores.over(1e9),
		Memory: s.Memory.fields.Bytes.over(1), Swap: s.Swap.fields.Bytes.over(1),
	}
	if cpu.NanoSeconds.isGarbled {
		// A source with no counter is served from its gauge. A garbled counter must not pass for that.
		point.CPUSeconds = source.Reported(math.NaN())
	}
	return point
}

// Read feeds the JSON decoder, which would otherwise buffer an endless string whole.
func (r *summaryReader) Read(buffer []byte) (int, error) {
	if r.pendingBytes() > maxPendingBytes {
		return 0, source.NewFailure(holdfast.CauseTooLarge, fmt.Sprintf("one JSON value is over %d bytes", maxPendingBytes))
	}
	n, err := r.body.Read(buffer)
	r.readBytes += n
	return n, err
}

func (r *summaryReader) pendingBytes() int { return r.readBytes - int(r.json.InputOffset()) }

// heldBytes counts slices twice, since one that grows takes up to twice its length.
func (r *summaryReader) heldBytes() int {
	const instanceBytes = 184
	if r.into == nil {
		return 0
	}
	return r.nameBytes + 2*(len(r.into.Instances)*instanceBytes+r.pendingBytes())
}
