package decode

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// A line past either limit is a bad line. A kubelet's longest has about 600 bytes and 10 labels.
const (
	maxLineBytes = 64 << 10
	// maxLabels is needed because expfmt's time is quadratic in a line's labels.
	maxLabels = 100
)

// scanner picks series out of a body in Prometheus's text format. It keeps its buffers for the next body.
//
// The format's own parser, expfmt, reads whole bodies only, gives up at the first bad line, and is
// far slower: see BenchmarkText. So the scanner parses the usual spelling of a line itself, and
// hands any other line to expfmt. FuzzTextMatchesExpfmt holds the two equal.
type scanner struct {
	lines     *bufio.Reader
	reference expfmt.TextParser
	wanted    map[string]family
	series    series

	// compound lists the families declared a summary or a histogram, whose lines are not plain values.
	compound []family
	found    bool   // whether any line gave a series
	firstBad string // the start of the first bad line
}

// scan calls visit for each wanted series, in order. A bad line loses only itself,
// but a body that has bad lines and no wanted series is an error, as is one that is cut off.
func (s *scanner) scan(body io.Reader, wanted map[string]family, visit func(*series) error) error {
	if s.lines == nil {
		s.lines = bufio.NewReaderSize(nil, maxLineBytes)
		s.reference = expfmt.NewTextParser(model.UTF8Validation)
	}
	s.lines.Reset(body)
	defer s.lines.Reset(nil)
	s.wanted, s.compound, s.found, s.firstBad = wanted, nil, false, ""

	for {
		line, err := s.nextLine()
		if err != nil {
			return s.finish(line, err)
		}
		if s.parse(line) && !slices.Contains(s.compound, s.series.family) {
			s.found = true
			if err := visit(&s.series); err != nil {
				return err
			}
		}
	}
}

// nextLine returns a line without its newline, or what is left of the body and an error.
// It skips a line that is too long, and returns an empty one in its place.
func (s *scanner) nextLine() ([]byte, error) {
	line, err := s.lines.ReadSlice('\n')
	if err == nil {
		return line[:len(line)-1], nil
	}
	if !errors.Is(err, bufio.ErrBufferFull) {
		return line, err
	}
	s.reject(line)
	for errors.Is(err, bufio.ErrBufferFull) {
		_, err = s.lines.ReadSlice('\n')
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return nil, err
}

func (s *scanner) finish(rest []byte, err error) error {
	switch {
	case !errors.Is(err, io.EOF):
		return err
	case !s.found && s.firstBad != "":
		return fmt.Errorf("not Prometheus text: %s", s.firstBad)
	case len(skipBlanks(rest)) > 0:
		return fmt.Errorf("it ends in the middle of a line: %.120s", rest)
	default:
		return nil
	}
}

func (s *scanner) reject(line []byte) {
	if s.firstBad == "" {
		s.firstBad = fmt.Sprintf("%.120s", line)
	}
}

// parse reports whether the line is a series of a wanted family, and leaves that in s.series.
func (s *scanner) parse(line []byte) bool {
	line = skipBlanks(line)
	if len(line) == 0 {
		return false
	}
	if line[0] == '#' {
		s.parseComment(line)
		return false
	}

	if name, rest := cutName(line); len(name) > 0 && len(rest) > 0 && (rest[0] == '{' || rest[0] == ' ') {
		family, wanted := s.wanted[string(name)]
		if wanted && s.parseUsual(family, rest) {
			return true
		}
		// An unwanted line is not checked beyond its final digit, which is enough to tell this format from prose.
		if !wanted && isDigit(line[len(line)-1]) {
			return false
		}
	}
	return s.parseWithExpfmt(line)
}

func (s *scanner) parseWithExpfmt(line []byte) bool {
	if bytes.Count(line, []byte("=")) > maxLabels {
		s.reject(line)
		return false
	}
	parsed, err := s.reference.TextToMetricFamilies(strings.NewReader(string(line) + "\n"))
	if err != nil {
		s.reject(line)
		return false
	}
	for name, metrics := range parsed { // a line has only one
		if family, wanted := s.wanted[name]; wanted {
			metric := metrics.GetMetric()[0]
			s.series = series{family: family}
			s.series.value = metric.GetUntyped().GetValue()
			if metric.TimestampMs != nil {
				s.series.time = time.UnixMilli(metric.GetTimestampMs())
			}
			for _, label := range metric.GetLabel() {
				s.series.set([]byte(label.GetName()), []byte(label.GetValue()))
			}
			return true
		}
	}
	return false
}

// parseComment notes a TYPE line that makes a wanted family a summary or a histogram.
func (s *scanner) parseComment(line []byte) {
	if !bytes.HasPrefix(skipBlanks(line[1:]), []byte("TYPE")) ||
		bytes.HasSuffix(line, []byte(" gauge")) || bytes.HasSuffix(line, []byte(" counter")) {
		return
	}
	// expfmt reports a family only when it has a sample, so each is given one.
	probe := bytes.NewBufferString(string(line) + "\n")
	for name := range s.wanted {
		probe.WriteString(name + " 0\n")
	}
	parsed, err := s.reference.TextToMetricFamilies(probe)
	if err != nil {
		return
	}
	for name, family := range s.wanted {
		kind := parsed[name].GetType()
		plain := kind == dto.MetricType_UNTYPED || kind == dto.MetricType_GAUGE || kind == dto.MetricType_COUNTER
		if !plain && !slices.Contains(s.compound, family) {
			s.compound = append(s.compound, family)
		}
	}
}
