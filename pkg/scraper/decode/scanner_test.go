package decode

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/test/captures"
	"github.com/holdfast-metrics/holdfast/test/cputime"
)

// selection has the names that the fuzzer's seeds and the captures use.
func selection() map[string]family {
	return map[string]family{
		"container_cpu_usage_seconds_total": 0, "container_memory_working_set_bytes": 1, "container_start_time_seconds": 2,
		"node_cpu_usage_seconds_total": 3, "scrape_error": 4,
		"m": 5, // a name that the fuzzer can hit by chance
	}
}

// found is what a parser found: for each family, a description of each of its samples, in order.
type found map[family][]string

func (f found) add(s *series) error {
	f[s.family] = append(f[s.family], fmt.Sprintf("%q %v %d", s.labels, s.value, s.time.UnixMilli()))
	return nil
}

// parseWhole gives the whole body to expfmt.
func parseWhole(body string) (result found, err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("expfmt panicked")
		}
	}()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	parsed, err := parser.TextToMetricFamilies(strings.NewReader(body))
	result = found{}
	for name, family := range selection() {
		for _, metric := range parsed[name].GetMetric() {
			if metric.Summary == nil && metric.Histogram == nil {
				_ = result.add(seriesOf(family, metric))
			}
		}
	}
	return result, err
}

func seriesOf(family family, metric *dto.Metric) *series {
	s := &series{family: family}
	for _, label := range metric.GetLabel() {
		s.set([]byte(label.GetName()), []byte(label.GetValue()))
	}
	switch {
	case metric.Counter != nil:
		s.value = metric.GetCounter().GetValue()
	case metric.Gauge != nil:
		s.value = metric.GetGauge().GetValue()
	default:
		s.value = metric.GetUntyped().GetValue()
	}
	if metric.TimestampMs != nil {
		s.time = time.UnixMilli(metric.GetTimestampMs())
	}
	return s
}

// withoutNamelessLines drops lines such as `{a="b"} 1`. expfmt lets one overwrite
// the sample before it. To us it is a bad line, and loses only itself.
func withoutNamelessLines(body string) string {
	var kept strings.Builder
	for line := range strings.Lines(body) {
		if strings.HasPrefix(strings.TrimLeft(line, " \t"), "{") {
			if _, err := parseWhole(line); err != nil {
				continue
			}
		}
		kept.WriteString(line)
	}
	return kept.String()
}

// FuzzTextMatchesExpfmt shows that we read what expfmt reads from any body that
// it accepts, and that we read nothing from a line that it refuses.
func FuzzTextMatchesExpfmt(f *testing.F) {
	abbreviations := strings.NewReplacer(
		"CPU", "container_cpu_usage_seconds_total", "MEMORY", "container_memory_working_set_bytes", "APP", `container="app",namespace="n",pod="p"`)
	for _, seed := range []string{
		"CPU{APP} 1.5 1000",
		"# TYPE m gauge\nm{id=\"/\",pod=\"p\"} 1 2\nm 3",
		`CPU{container="a",cpu="total",id="/",namespace="",pod=""} +Inf -5`,
		" \tCPU { pod = \"p\" , container = \"c\" , } \t 1e3 \t 7",
		`CPU{pod="a\\b\"c\nd"}1`,
		`"CPU"{"pod"="p",name"space"="n"} NaN`,
		`container_cpu_"usage_seconds_total" -0`,
		`{"CPU",APP} 1` + "\n" + `{APP,MEMORY} 2` + "\n" + `{scrape_error}.5`,
		"scrape_error-1\nscrape_error{} 1\nscrape_error:x 1\nscrape_error_total NaN",
		"scrape_error 0\n{pod=\"p\"} 1",
		"# HELP CPU TYPE\\n\n# TYPE CPU counter\n#\n\nCPU 1",
		"# TYPE CPU summary\nCPU{quantile=\"0.5\"} 1\nCPU_sum 2\nMEMORY 3",
		"#TYPE\t\"MEMORY\"  Histo\\gram\nMEMORY 1\nMEMORY_bucket{le=\"1\"} 1",
		"# TYPE scrape_error GAUGE\nscrape_error 1\n# TYPE other summary\nother_count 1",
		`CPU{__name__="x"} 1`, `CPU{pod="a",pod="b"} 1`, `CPU{a:b="c"} 1`, "CPU{pod=\"\xff\"} 1",
		"CPU{APP} 1.5e+07 1\nCPU{pod=\"q\"} 2\nMEMORY{APP} 3\nMEMORY{pod=\"q\"} 4 5\nm{APP}6",
		"CPU 0x1p3", "CPU 1_0", "CPU 1 ", "CPU 1 2 ", "CPU 1\r",
	} {
		f.Add(abbreviations.Replace(seed) + "\n")
	}

	var reused scanner
	f.Fuzz(func(t *testing.T, body string) {
		for line := range strings.Lines(body) {
			if len(line) > maxLineBytes || strings.Count(line, "=") > maxLabels {
				return
			}
		}
		got := found{}
		scanErr := reused.scan(strings.NewReader(body), selection(), got.add)

		named := withoutNamelessLines(body)
		want, err := parseWhole(named)
		if err != nil {
			if strings.Count(body, "\n") == 1 && strings.HasSuffix(body, "\n") && len(got) > 0 {
				t.Fatalf("read %v from a line that expfmt refuses: %v", got, err)
			}
			return
		}
		if scanErr != nil && named == body {
			t.Fatalf("refused a body that expfmt accepts: %v", scanErr)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("samples (-expfmt +ours):\n%s", diff)
		}
	})
}

func TestCapturesNeedNoHelpFromExpfmt(t *testing.T) {
	for _, name := range []string{"t0-resource.txt", "t0-cadvisor.txt.gz"} {
		body, wanted, got := captures.Text(t, name), selection(), found{}
		var s scanner
		want, wantErr := parseWhole(body)
		if err := errors.Join(wantErr, s.scan(strings.NewReader(body), wanted, got.add)); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got); diff != "" || len(got) == 0 {
			t.Errorf("%s has %d families (-expfmt +ours):\n%s", name, len(got), diff)
		}
		// expfmt allocates for every line that it is given.
		allocations := testing.AllocsPerRun(5, func() {
			_ = s.scan(strings.NewReader(body), wanted, func(*series) error { return nil })
		})
		if allocations > 2 {
			t.Errorf("%s takes %v allocations to scan", name, allocations)
		}
	}
}

// BenchmarkText reads /metrics/resource of a node with about 45 containers.
func BenchmarkText(b *testing.B) {
	body, s, parser := captures.Crowded(b, "t0-resource.txt"), scanner{}, expfmt.NewTextParser(model.UTF8Validation)
	for name, read := range map[string]func(io.Reader) error{
		"holdfast": func(r io.Reader) error {
			return s.scan(r, wantedFamilies[source.Resource], func(*series) error { return nil })
		},
		"library": func(r io.Reader) error {
			_, err := parser.TextToMetricFamilies(r)
			return err
		},
	} {
		b.Run(name, func(b *testing.B) { cputime.Measure(b, func() error { return read(strings.NewReader(body)) }) })
	}
}
