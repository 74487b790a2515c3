// Package summary picks the figures that holdfast needs out of /stats/summary, as it streams by.
//
// It is faster than unmarshalling, and a field of the wrong type loses only itself.
// FuzzSummaryMatchesUnmarshal holds it equal to unmarshalling into the kubelet's own types.
package summary

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

const (
	nanosPerUnit = 1e9
	// maxPendingBytes bounds what the JSON decoder holds while it looks for the
	// end of one value. A summary's longest has a few hundred bytes.
	maxPendingBytes = 1 << 20
)

// Decoder reads one body at a time, and keeps its buffers for the next. The zero value is ready to use.
type Decoder struct {
	json jsontext.Decoder
	body pendingLimiter
	// err is the first error of reading or of syntax. After it, every method does nothing.
	err          error
	instances    []source.Instance
	maxInstances int
	unquoted     []byte
	// nameBytes is the length of all the names that have been copied out of the body.
	nameBytes int
}

// Decode sets the reading's node and its name, and appends at most maxInstances instances.
func (d *Decoder) Decode(body io.Reader, into *source.Reading, maxInstances int) error {
	d.err, d.instances, d.maxInstances, d.nameBytes = nil, d.instances[:0], maxInstances, 0
	d.body = pendingLimiter{source: body, json: &d.json}
	defer func() { d.body.source = nil }()
	d.json.Reset(&d.body, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

	isObject := d.json.PeekKind() == '{'
	var known, unknown bool
	for more := d.enter('{'); more && d.more('}'); {
		switch string(d.text()) {
		case "node":
			known = true
			d.node(into)
		case "pods":
			known = true
			for more := d.enter('['); more && d.more(']'); {
				d.pod()
			}
		default:
			unknown = true
			d.skip()
		}
	}
	if d.err != nil {
		return d.err
	}
	if !isObject || (unknown && !known) {
		return errors.New("the JSON is not a summary")
	}
	// Reading to the end also has gzip verify its checksum.
	if _, err := d.json.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.Join(errors.New("the summary is not the end of the body"), err)
	}
	into.Instances = append(into.Instances, d.instances...)
	return nil
}

// HeldBytes is about how much memory the body has taken so far. A slice that grows takes up to twice its length.
func (d *Decoder) HeldBytes() int {
	const instanceBytes = 176
	return d.nameBytes + 2*(len(d.instances)*instanceBytes+int(d.body.read-d.json.InputOffset()))
}

// pendingLimiter feeds the JSON decoder, which would otherwise buffer an endless string whole.
type pendingLimiter struct {
	source io.Reader
	json   *jsontext.Decoder
	read   int64 // bytes taken from source
}

func (l *pendingLimiter) Read(buffer []byte) (int, error) {
	if l.read-l.json.InputOffset() > maxPendingBytes {
		return 0, source.NewFailure(holdfast.CauseTooLarge, fmt.Sprintf("one JSON value is over %d bytes", maxPendingBytes))
	}
	n, err := l.source.Read(buffer)
	l.read += int64(n)
	return n, err
}

func (d *Decoder) node(into *source.Reading) {
	for more := d.enter('{'); more && d.more('}'); {
		if member := d.text(); string(member) == "nodeName" {
			into.NodeName = d.name()
		} else {
			d.usage(member, &into.Node)
		}
	}
}

func (d *Decoder) pod() {
	first := len(d.instances)
	var namespace, name, uid string
	for more := d.enter('{'); more && d.more('}'); {
		switch string(d.text()) {
		case "podRef":
			namespace, name, uid = d.podRef()
		case "containers":
			for more := d.enter('['); more && d.more(']'); {
				d.container()
			}
		default:
			d.skip()
		}
	}

	if namespace == "" || name == "" {
		d.instances = d.instances[:first]
	}
	for i := first; i < len(d.instances); i++ {
		d.instances[i].Namespace, d.instances[i].Pod, d.instances[i].PodUID = namespace, name, uid
	}
}

func (d *Decoder) podRef() (namespace, name, uid string) {
	for more := d.enter('{'); more && d.more('}'); {
		switch string(d.text()) {
		case "namespace":
			namespace = d.name()
		case "name":
			name = d.name()
		case "uid":
			uid = d.name()
		default:
			d.skip()
		}
	}
	return namespace, name, uid
}

func (d *Decoder) container() {
	var instance source.Instance
	for more := d.enter('{'); more && d.more('}'); {
		switch member := d.text(); string(member) {
		case "name":
			instance.Container = d.name()
		case "startTime":
			instance.Start = d.time()
		default:
			d.usage(member, &instance.Point)
		}
	}
	if instance.Container != "" {
		d.instances = append(d.instances, instance)
	}
	if len(d.instances) > d.maxInstances {
		d.err = source.NewFailure(holdfast.CauseBadResponse, fmt.Sprintf("the body lists over %d containers", d.maxInstances))
	}
}

// usage reads the value of a member that nodes and containers have in common, or skips it.
func (d *Decoder) usage(member []byte, point *source.Point) {
	switch string(member) {
	case "cpu":
		d.cpu(point)
	case "memory":
		point.Memory = d.figureIn("workingSetBytes")
	case "swap":
		point.Swap = d.figureIn("swapUsageBytes")
	default:
		d.skip()
	}
}

func (d *Decoder) cpu(point *source.Point) {
	for more := d.enter('{'); more && d.more('}'); {
		switch string(d.text()) {
		case "time":
			point.Time = d.time()
		case "usageNanoCores":
			point.CPUCores = figure(d.value(), nanosPerUnit)
		case "usageCoreNanoSeconds":
			value := d.value()
			point.CPUSeconds = figure(value, nanosPerUnit)
			// A source with no counter is served from its gauge. A garbled
			// counter must not pass for that.
			if !point.CPUSeconds.Reported && value.Kind() != 'n' {
				point.CPUSeconds = source.Reported(math.NaN())
			}
		default:
			d.skip()
		}
	}
}

// figureIn reads an object for one of its members.
func (d *Decoder) figureIn(member string) (number source.Number) {
	for more := d.enter('{'); more && d.more('}'); {
		if string(d.text()) == member {
			number = figure(d.value(), 1)
		} else {
			d.skip()
		}
	}
	return number
}

// figure divides a number in the range of uint64, the type of all the summary's
// figures, by scale. Any other value is not reported.
func figure(value jsontext.Value, scale float64) source.Number {
	if whole, err := strconv.ParseUint(string(value), 10, 64); err == nil {
		return source.Reported(float64(whole) / scale)
	}
	if other, err := strconv.ParseFloat(string(value), 64); err == nil && other >= 0 && other < math.MaxUint64 {
		return source.Reported(other / scale)
	}
	return source.Number{}
}

// time reads a value, and returns zero unless it is an RFC 3339 string.
func (d *Decoder) time() time.Time {
	var parsed time.Time
	if parsed.UnmarshalText(d.text()) != nil {
		return time.Time{}
	}
	return parsed
}

// name is text, copied.
func (d *Decoder) name() string {
	name := string(d.text())
	d.nameBytes += len(name)
	return name
}

// text reads a member's name or a value, and returns nil unless it is a string.
// The bytes last until the next read.
func (d *Decoder) text() []byte {
	value := d.value()
	if len(value) == 0 || value[0] != '"' {
		return nil
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1]
	}
	// The only error left is invalid UTF-8, which is replaced.
	d.unquoted, _ = jsontext.AppendUnquote(d.unquoted[:0], value)
	return d.unquoted
}

// enter steps into an object or an array. It skips a value of any other kind, and returns false.
func (d *Decoder) enter(opening jsontext.Kind) bool {
	if d.err != nil || d.json.PeekKind() != opening {
		d.skip()
		return false
	}
	_, d.err = d.json.ReadToken()
	return true
}

// more reports whether the object or array goes on, and steps out of it if not.
func (d *Decoder) more(closing jsontext.Kind) bool {
	if d.err != nil {
		return false
	}
	if d.json.PeekKind() != closing {
		return true
	}
	_, d.err = d.json.ReadToken()
	return false
}

func (d *Decoder) value() (value jsontext.Value) {
	if d.err == nil {
		value, d.err = d.json.ReadValue()
	}
	return value
}

// skip takes a value in one piece, which is much faster than token by token.
func (d *Decoder) skip() {
	d.value()
}
