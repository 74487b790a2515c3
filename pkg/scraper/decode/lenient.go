package decode

import (
	"math"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// These types read JSON so that a value of the wrong kind loses only itself, and not the whole answer.

type object[T any] struct {
	fields    T
	isPresent bool
}

func (o *object[T]) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	o.isPresent = true
	if d.PeekKind() != '{' {
		return d.SkipValue()
	}
	return json.UnmarshalDecode(d, &o.fields)
}

// array keeps none of its elements, but has readElement take each from the decoder.
type array struct {
	readElement func() error
	isPresent   bool
}

func (a *array) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	a.isPresent = true
	if d.PeekKind() != '[' {
		return d.SkipValue()
	}
	_, err := d.ReadToken()
	for err == nil && d.PeekKind() != ']' {
		err = a.readElement()
	}
	if err == nil {
		_, err = d.ReadToken()
	}
	return err
}

type text string

func (t *text) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	if d.PeekKind() != '"' {
		return d.SkipValue()
	}
	return json.UnmarshalDecode(d, (*string)(t))
}

// time is zero unless the text is in the format of RFC 3339.
func (t text) time() time.Time {
	parsed, _ := time.Parse(time.RFC3339, string(t))
	return parsed
}

// figure is a number in the range of uint64, the type of all the summary's figures. Any other value but null is garbled.
type figure struct {
	source.Number
	isGarbled bool
}

func (f *figure) UnmarshalJSON(value []byte) error {
	number, err := strconv.ParseFloat(string(value), 64)
	// A float rounds the largest uint64 up, and out of the range.
	isValid := err == nil && number >= 0 && number < math.MaxUint64
	if !isValid {
		_, err = strconv.ParseUint(string(value), 10, 64)
	}
	*f = figure{isGarbled: err != nil && string(value) != "null"}
	if err == nil {
		f.Number = source.Reported(number)
	}
	return nil
}

// over returns the figure divided by scale.
func (f figure) over(scale float64) source.Number {
	return source.Number{Value: f.Value / scale, Reported: f.Reported}
}
