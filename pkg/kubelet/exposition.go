package kubelet

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// A line past either limit is a bad line. A kubelet's longest has about 600
// bytes and 10 labels.
const (
	maxLineBytes = 64 << 10
	// maxLabels is needed because expfmt's time is quadratic in a line's labels.
	maxLabels = 100
)

// series is one sample of a family that we read. Its labels point into the
// scanner's buffers, and last until the next line is read.
type series struct {
	family family
	*labels
	value float64
	time  time.Time // zero when the line has none
}

// scanner reads the Prometheus text format a line at a time. It parses the
// spelling that kubelets use itself and hands any other line to expfmt, which
// reads whole bodies only, gives up at the first bad line and is far slower.
type scanner struct {
	lines     *bufio.Reader
	reference expfmt.TextParser
	labels    labelReader
	series    series

	families map[string]family
	named    metricName // of the last line that began with one
	// compound marks the families declared a summary or a histogram, whose lines are no plain values.
	compound [familyCount]bool
	found    bool   // whether any line gave a series
	firstBad string // the start of the first bad line
}

// metricName is a name, and the family that it stands for if it is wanted.
type metricName struct {
	text   []byte
	family family
	wanted bool
}

// scan calls visit for each sample of the given families, in order.
func (s *scanner) scan(body io.Reader, families map[string]family, visit func(*series) error) error {
	if s.lines == nil {
		s.lines = bufio.NewReaderSize(nil, maxLineBytes)
		s.reference = expfmt.NewTextParser(model.UTF8Validation)
	}
	s.lines.Reset(body)
	defer s.lines.Reset(nil)
	s.families, s.compound, s.found, s.firstBad = families, [familyCount]bool{}, false, ""
	s.named.text = s.named.text[:0]
	s.labels.reset()

	for {
		line, err := s.nextLine()
		if err != nil {
			return s.finish(line, err)
		}
		if s.parse(line) && !s.compound[s.series.family] {
			s.found = true
			if err := visit(&s.series); err != nil {
				return err
			}
		}
	}
}

// nextLine returns a line without its newline, or what is left of the body and an error.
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
	case len(bytes.Trim(rest, " \t")) > 0:
		return fmt.Errorf("it ends in the middle of a line: %s", excerpt(rest))
	default:
		return nil
	}
}

func (s *scanner) reject(line []byte) {
	if s.firstBad == "" {
		s.firstBad = excerpt(line)
	}
}

func excerpt(line []byte) string {
	const maxBytes = 120
	return string(line[:min(len(line), maxBytes)])
}

// parse reports whether the line is a sample of a family that we read, and
// leaves it in s.series.
func (s *scanner) parse(line []byte) bool {
	line = skipBlanks(line)
	if len(line) == 0 {
		return false
	}
	if line[0] == '#' {
		s.parseComment(line)
		return false
	}

	if rest, ok := s.cutMetricName(line); ok {
		// A final digit is all the proof asked of other families' lines. It
		// serves only to tell this format from prose.
		if !s.named.wanted && isDigit(line[len(line)-1]) {
			return false
		}
		if s.named.wanted && s.parseUsual(rest) {
			return true
		}
	}
	return s.parseUnusual(line)
}

// cutMetricName reads a name in the usual spelling into s.named. A family's
// lines come together, so it is most often the name that is there already.
func (s *scanner) cutMetricName(line []byte) (rest []byte, ok bool) {
	endsName := func(length int) bool {
		return 0 < length && length < len(line) && (line[length] == '{' || line[length] == ' ')
	}
	if last := s.named.text; endsName(len(last)) && bytes.HasPrefix(line, last) {
		return line[len(last):], true
	}
	name, rest := cutName(line)
	if !endsName(len(name)) {
		return nil, false
	}
	s.named.text = append(s.named.text[:0], name...)
	s.named.family, s.named.wanted = s.families[string(name)]
	s.labels.rewind()
	return rest, true
}

// parseUsual reads what follows the name in `name{a="x",b="y"} value time`. It
// accepts only what expfmt accepts, and reads it alike.
func (s *scanner) parseUsual(line []byte) bool {
	labels, rest := s.labels.cut(line)
	if len(rest) == 0 || rest[0] != ' ' {
		return false
	}
	value, rest, ok := cutFloat(rest[1:])
	s.series = series{family: s.named.family, labels: labels, value: value}
	if !ok || len(rest) == 0 {
		return ok
	}
	unixMillis, ok := parseInteger(rest[1:])
	s.series.time = time.UnixMilli(unixMillis)
	return ok
}

func (s *scanner) parseUnusual(line []byte) bool {
	if bytes.Count(line, []byte("=")) > maxLabels {
		s.reject(line)
		return false
	}
	parsed, err := s.reference.TextToMetricFamilies(strings.NewReader(string(line) + "\n"))
	if err != nil {
		s.reject(line)
		return false
	}
	for name, metrics := range parsed { // A line has one.
		if family, wanted := s.families[name]; wanted {
			metric := metrics.GetMetric()[0]
			s.series = series{family: family, labels: &labels{}, value: metric.GetUntyped().GetValue()}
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

// parseComment notes a TYPE line that makes one of our families compound.
func (s *scanner) parseComment(line []byte) {
	if !bytes.HasPrefix(skipBlanks(line[1:]), []byte("TYPE")) ||
		bytes.HasSuffix(line, []byte(" gauge")) || bytes.HasSuffix(line, []byte(" counter")) {
		return
	}
	// expfmt reports a family only when it has a sample, so each is given one.
	probe := bytes.NewBufferString(string(line) + "\n")
	for name := range s.families {
		probe.WriteString(name + " 0\n")
	}
	parsed, err := s.reference.TextToMetricFamilies(probe)
	if err != nil {
		return
	}
	for name, family := range s.families {
		if kind := parsed[name].GetType(); kind != dto.MetricType_UNTYPED && kind != dto.MetricType_GAUGE && kind != dto.MetricType_COUNTER {
			s.compound[family] = true
		}
	}
}

// cutName splits text after its leading letters, digits and underscores.
func cutName(text []byte) (name, rest []byte) {
	for i, c := range text {
		if lower := c | 0x20; (lower < 'a' || lower > 'z') && c != '_' && (i == 0 || !isDigit(c)) {
			return text[:i], text[i:]
		}
	}
	return text, nil
}

func skipBlanks(text []byte) []byte {
	for len(text) > 0 && (text[0] == ' ' || text[0] == '\t') {
		text = text[1:]
	}
	return text
}
