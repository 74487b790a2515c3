package kubelet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

const (
	nanosPerUnit = 1e9
	// maxPendingBytes bounds what the JSON decoder holds while it looks for the
	// end of one value. A summary's longest has a few hundred bytes.
	maxPendingBytes = 1 << 20
)

// summaryDecoder picks our fields out of /stats/summary as it streams by.
// Unlike unmarshalling, it loses only the field when one has the wrong type.
type summaryDecoder struct {
	json jsontext.Decoder
	body io.Reader
	read int64 // bytes taken from body
	// err is the first error of reading or of syntax. After it, every method does nothing.
	err       error
	instances []sample.Instance
	unquoted  []byte
}

func (d *summaryDecoder) decode(body io.Reader, into *sample.Reading) error {
	d.body, d.read, d.err, d.instances = body, 0, nil, d.instances[:0]
	defer func() { d.body = nil }()
	d.json.Reset(d, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

	isObject := d.json.PeekKind() == '{'
	var known, unknown bool
	for more := d.enter('{'); more && d.more('}'); {
		switch string(d.text()) {
		case "node":
			known = true
			d.node(&into.Node)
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

// Read feeds the JSON decoder, which would otherwise buffer an endless string whole.
func (d *summaryDecoder) Read(buffer []byte) (int, error) {
	if d.read-d.json.InputOffset() > maxPendingBytes {
		return 0, because(sample.CauseTooLarge, fmt.Errorf("one JSON value is over %d bytes", maxPendingBytes))
	}
	n, err := d.body.Read(buffer)
	d.read += int64(n)
	return n, err
}

func (d *summaryDecoder) node(point *sample.Point) {
	for more := d.enter('{'); more && d.more('}'); {
		d.usage(d.text(), point)
	}
}

func (d *summaryDecoder) pod() {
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

func (d *summaryDecoder) podRef() (namespace, name, uid string) {
	for more := d.enter('{'); more && d.more('}'); {
		switch string(d.text()) {
		case "namespace":
			namespace = string(d.text())
		case "name":
			name = string(d.text())
		case "uid":
			uid = string(d.text())
		default:
			d.skip()
		}
	}
	return namespace, name, uid
}

func (d *summaryDecoder) container() {
	var instance sample.Instance
	for more := d.enter('{'); more && d.more('}'); {
		switch member := d.text(); string(member) {
		case "name":
			instance.Container = string(d.text())
		case "startTime":
			instance.Start = d.time()
		default:
			d.usage(member, &instance.Point)
		}
	}
	if instance.Container != "" {
		d.instances = append(d.instances, instance)
	}
	if len(d.instances) > maxInstances {
		d.err = tooManyInstances()
	}
}

// usage reads the value of a member that nodes and containers have in common, or skips it.
func (d *summaryDecoder) usage(member []byte, point *sample.Point) {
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

func (d *summaryDecoder) cpu(point *sample.Point) {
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
				point.CPUSeconds = sample.Reported(math.NaN())
			}
		default:
			d.skip()
		}
	}
}

// figureIn reads an object for one of its members.
func (d *summaryDecoder) figureIn(member string) (number sample.Number) {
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
func figure(value jsontext.Value, scale float64) sample.Number {
	if whole, err := strconv.ParseUint(string(value), 10, 64); err == nil {
		return sample.Reported(float64(whole) / scale)
	}
	if other, err := strconv.ParseFloat(string(value), 64); err == nil && other >= 0 && other < math.MaxUint64 {
		return sample.Reported(other / scale)
	}
	return sample.Number{}
}

// time reads a value, and returns zero unless it is an RFC 3339 string.
func (d *summaryDecoder) time() time.Time {
	var parsed time.Time
	if parsed.UnmarshalText(d.text()) != nil {
		return time.Time{}
	}
	return parsed
}

// text reads a member's name or a value, and returns nil unless it is a string.
// The bytes last until the next read.
func (d *summaryDecoder) text() []byte {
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
func (d *summaryDecoder) enter(opening jsontext.Kind) bool {
	if d.err != nil || d.json.PeekKind() != opening {
		d.skip()
		return false
	}
	_, d.err = d.json.ReadToken()
	return true
}

// more reports whether the object or array goes on, and steps out of it if not.
func (d *summaryDecoder) more(closing jsontext.Kind) bool {
	if d.err != nil {
		return false
	}
	if d.json.PeekKind() != closing {
		return true
	}
	_, d.err = d.json.ReadToken()
	return false
}

func (d *summaryDecoder) value() (value jsontext.Value) {
	if d.err == nil {
		value, d.err = d.json.ReadValue()
	}
	return value
}

// skip takes a value in one piece, which is much faster than token by token.
func (d *summaryDecoder) skip() {
	d.value()
}
