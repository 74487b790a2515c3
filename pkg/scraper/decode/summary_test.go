package decode

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	stats "k8s.io/kubelet/pkg/apis/stats/v1alpha1"
	kubejson "sigs.k8s.io/json"

	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/test/captures"
)

// unmarshalSummary reads a body into the kubelet's own types. It uses
// Kubernetes' copy of encoding/json, which minds the case of names. A repeated
// name has no defined meaning, so a body with one is not accepted.
func unmarshalSummary(body string) (*source.Reading, bool) {
	var summary stats.Summary
	repeated, err := kubejson.UnmarshalStrict([]byte(body), &summary, kubejson.DisallowDuplicateFields)
	if err != nil || len(repeated) > 0 {
		return nil, false
	}
	reading := &source.Reading{Endpoint: source.Summary, NodeName: summary.Node.NodeName, Node: pointOf(summary.Node.CPU, summary.Node.Memory, summary.Node.Swap)}
	for _, pod := range summary.Pods {
		for _, container := range pod.Containers {
			if ref := pod.PodRef; ref.Namespace != "" && ref.Name != "" && container.Name != "" {
				point := pointOf(container.CPU, container.Memory, container.Swap)
				point.Start = container.StartTime.Time
				reading.Instances = append(reading.Instances, source.Instance{
					Namespace: ref.Namespace, Pod: ref.Name, PodUID: ref.UID, Container: container.Name, Point: point,
				})
			}
		}
	}
	return reading, true
}

func pointOf(cpu *stats.CPUStats, memory *stats.MemoryStats, swap *stats.SwapStats) (point source.Point) {
	number := func(value *uint64, scale float64) source.Number {
		if value == nil {
			return source.Number{}
		}
		return source.Reported(float64(*value) / scale)
	}
	if cpu != nil {
		point.Time, point.CPUSeconds, point.CPUCores = cpu.Time.Time, number(cpu.UsageCoreNanoSeconds, 1e9), number(cpu.UsageNanoCores, 1e9)
	}
	if memory != nil {
		point.Memory = number(memory.WorkingSetBytes, 1)
	}
	if swap != nil {
		point.Swap = number(swap.SwapUsageBytes, 1)
	}
	return point
}

const smallSummary = `{"pods":[{"containers":[{"name":"app","startTime":"1970-01-01T00:00:01Z",` +
	`"cpu":{"time":"1970-01-01T01:00:02+01:00","usageNanoCores":500000000,"usageCoreNanoSeconds":3000000000},` +
	`"memory":{"workingSetBytes":4096},"swap":{"swapUsageBytes":512}}],"podRef":{"name":"p","namespace":"n"}}]}`

func FuzzSummaryMatchesUnmarshal(f *testing.F) {
	f.Add(smallSummary)
	f.Add(`{"node":{"cpu":{"time":null,"usageNanoCores":18446744073709551615},"memory":null,"swap":{"swapUsageBytes":0}},"pods":null}`)
	f.Add(`{"p\u006fds":[null,{"podRef":{"name":"\ud83d\ude00\n","namespace":"\ud800","uid":"é"},"containers":[null,{"name":"c"}]}]}`)
	f.Add(`{"node":{"CPU":{"usageNanoCores":1},"systemContainers":[{"name":"x","cpu":{"usageNanoCores":2}}],"cpu":{"time":"2026-01-02T3:04:05,5Z"}}}`)
	f.Add(" {\n}\t")
	f.Fuzz(func(t *testing.T, body string) {
		_, err := decode(source.Summary, body)
		if err == nil && !json.Valid([]byte(body)) {
			t.Fatal("accepted invalid JSON")
		}
		// encoding/json replaces invalid UTF-8, and we keep it. No real pod has such a name.
		want, accepted := unmarshalSummary(body)
		if accepted && utf8.ValidString(body) && (err == nil || !strings.Contains(err.Error(), "not a summary")) {
			expectReading(t, body, want)
		}
	})
}

func TestRealSummaries(t *testing.T) {
	bodies := map[string]string{"t0-summary.json": captures.Text(t, "t0-summary.json")}
	// Summaries that other projects have published are under their own licences, so they are not kept here.
	if folder := os.Getenv("HOLDFAST_SUMMARIES"); folder != "" {
		paths, _ := filepath.Glob(filepath.Join(folder, "*.json"))
		if len(paths) == 0 {
			t.Fatalf("HOLDFAST_SUMMARIES names %s, which has no .json files", folder)
		}
		for _, path := range paths {
			body, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			bodies[filepath.Base(path)] = string(body)
		}
	}
	for name, body := range bodies {
		t.Run(name, func(t *testing.T) {
			want, accepted := unmarshalSummary(body)
			if !accepted || len(want.Instances) == 0 || !want.Node.CPUCores.Reported {
				t.Fatalf("the kubelet's own types read %+v", want)
			}
			expectReading(t, body, want)
		})
	}
}

func TestBadFieldLosesOnlyItself(t *testing.T) {
	garbled := []string{`-1`, `18446744073709551616`, `1e999`, `"12"`, `true`, `[1]`, `{"workingSetBytes":1}`}
	noTime := []string{`null`, `"yesterday"`, `""`, `12`, `{}`}
	tests := []struct {
		field  string
		values []string
		change func(*source.Point)
	}{
		{`3000000000`, garbled, func(p *source.Point) { p.CPUSeconds = source.Reported(math.NaN()) }},
		{`3000000000`, []string{`null`}, func(p *source.Point) { p.CPUSeconds = source.Number{} }},
		{`3000000000`, []string{`3e9`, `3000000000.0`}, func(*source.Point) {}},
		{`500000000`, append(garbled, `null`), func(p *source.Point) { p.CPUCores = source.Number{} }},
		{`4096`, append(garbled, `null`), func(p *source.Point) { p.Memory = source.Number{} }},
		{`{"swapUsageBytes":512}`, append(garbled, `null`), func(p *source.Point) { p.Swap = source.Number{} }},
		{`"1970-01-01T00:00:01Z"`, noTime, func(p *source.Point) { p.Start = time.Time{} }},
		{`"1970-01-01T01:00:02+01:00"`, noTime, func(p *source.Point) { p.Time = time.Time{} }},
		{`"pods":[`, []string{`"pods":[1,null,[],{"podRef":7,"containers":[{"name":"x"}]},`, `"node":[],"pods":[`}, func(*source.Point) {}},
		{`"containers":[`, []string{`"containers":["x",{"name":7},`}, func(*source.Point) {}},
	}
	for _, test := range tests {
		want := source.Point{
			Start: time.Unix(1, 0), Time: time.Unix(2, 0), CPUSeconds: source.Reported(3),
			CPUCores: source.Reported(0.5), Memory: source.Reported(4096), Swap: source.Reported(512),
		}
		test.change(&want)
		for _, value := range test.values {
			expectReading(t, strings.Replace(smallSummary, test.field, value, 1), &source.Reading{Endpoint: source.Summary, Instances: []source.Instance{{Namespace: "n", Pod: "p", Container: "app", Point: want}}})
		}
	}
}

func TestNotASummary(t *testing.T) {
	bodies := []string{`null`, `[]`, `"x"`, `{"kind":"Status"}`, smallSummary + `{}`, smallSummary + `x`, `{"node":{"a":tru}}`, `{"pods":[1,]}`}
	for end := range smallSummary {
		bodies = append(bodies, smallSummary[:end])
	}
	for _, body := range bodies {
		if reading, err := decode(source.Summary, body); err == nil {
			t.Errorf("decoding %q gave %+v, want an error", body, reading)
		}
	}
}
