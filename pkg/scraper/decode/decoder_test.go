package decode

import (
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/test/captures"
	"github.com/holdfast-metrics/holdfast/test/cputime"
)

// captureNames has a real kubelet's answer from each endpoint.
var captureNames = map[source.ID]string{source.Resource: "t0-resource.txt", source.Summary: "t0-summary.json", source.Cadvisor: "t0-cadvisor.txt.gz"}

func captured(t testing.TB) map[source.ID]string {
	bodies := map[source.ID]string{}
	for id, name := range captureNames {
		bodies[id] = captures.Text(t, name)
	}
	return bodies
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func decode(endpoint source.ID, body string) (*source.Reading, error) {
	return decodeWith(&Decoder{}, endpoint, strings.NewReader(body))
}

func decodeWith(d *Decoder, endpoint source.ID, body io.Reader) (*source.Reading, error) {
	reading := &source.Reading{}
	if err := d.Decode(endpoint, body, reading); err != nil {
		return nil, err
	}
	return reading, nil
}

func expectReading(t *testing.T, body string, want *source.Reading) {
	t.Helper()
	got, err := decode(want.Endpoint, body)
	if err != nil {
		t.Fatalf("decoding %.500q: %v", body, err)
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateNaNs(), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("decoding %.500q (-want +got):\n%s", body, diff)
	}
}

func TestCapturesAgree(t *testing.T) {
	uids := map[string]string{}
	for _, instance := range must(decode(source.Summary, captured(t)[source.Summary])).Instances {
		uids[instance.Pod] = instance.PodUID
	}
	for endpoint, body := range captured(t) {
		reading := must(decode(endpoint, body))
		if node := reading.Node; node.CPUSeconds != source.Reported(36.086967292) ||
			node.Time.Unix() != 1798167338 || node.Memory != source.Reported(572993536) || node.Swap != source.Reported(0) {
			t.Errorf("%s gives the node as %+v", endpoint, node)
		}
		if len(reading.Instances) != 7 {
			t.Errorf("%s gives %d containers, want 7", endpoint, len(reading.Instances))
		}
		for _, got := range reading.Instances {
			if endpoint != source.Resource && (got.PodUID == "" || got.PodUID != uids[got.Pod]) {
				t.Errorf("%s gives pod %s the UID %q, want %q", endpoint, got.Pod, got.PodUID, uids[got.Pod])
			}
			if got.Pod == "static-real-node" && (got.CPUSeconds.Value != 0.017866759 || got.Time.Unix() != 1798167341 ||
				got.Memory.Value != 249856 || !got.Swap.Reported || got.Start.Sub(time.Unix(1798167253, 0)).Abs() > time.Second) {
				t.Errorf("%s gives the static pod as %+v", endpoint, got)
			}
		}
	}
}

func TestReusedDecoderKeepsReadingsApart(t *testing.T) {
	for endpoint, body := range captured(t) {
		reused := &Decoder{}
		first := must(decodeWith(reused, endpoint, strings.NewReader(body)))
		other := strings.NewReplacer("burn", "BURN", "default", "DEFAULT", "scrape_error 0", "scrape_error 1").Replace(body)
		for _, spoiler := range []string{other, other[:len(other)/2], "<html>\n"} {
			_, _ = decodeWith(reused, endpoint, strings.NewReader(spoiler))
		}
		second := must(decodeWith(reused, endpoint, iotest.OneByteReader(strings.NewReader(body))))
		_, _ = decodeWith(reused, endpoint, strings.NewReader(other))
		expectReading(t, body, first)
		expectReading(t, body, second)
	}
}

func TestRecycledReadingKeepsNothing(t *testing.T) {
	for endpoint, body := range captured(t) {
		for other := range captureNames {
			reading := must(decodeWith(&Decoder{}, other, strings.NewReader(captures.Crowded(t, captureNames[other]))))
			if err := (&Decoder{}).Decode(endpoint, strings.NewReader(body), reading); err != nil {
				t.Fatal(err)
			}
			expectReading(t, body, reading)
		}
	}
}

// generated is a body of 64 MiB that takes no memory: a prefix, then chunk(0), chunk(1) and so on.
func generated(prefix string, chunk func(int) string) io.ReadCloser {
	reader, writer := io.Pipe()
	go func() {
		defer writer.Close()
		written, err := io.WriteString(writer, prefix)
		for i := 0; err == nil && written < 64<<20; i++ {
			var n int
			n, err = writer.Write([]byte(chunk(i)))
			written += n
		}
	}()
	return reader
}

// liveHeap returns the bytes in use.
func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestOversizedBodiesFailInBoundedMemory(t *testing.T) {
	repeat := func(text string) func(int) string {
		block := strings.Repeat(text, 1000)
		return func(int) string { return block }
	}
	const line = `container_cpu_usage_seconds_total{container="c",id="/%d",namespace="n",pod="p"} 1` + "\n"
	tests := []struct {
		endpoint source.ID
		prefix   string
		chunk    func(int) string
		want     string
	}{
		{source.Resource, "", repeat("xxxxxxxx"), "unexpected EOF"},
		{source.Resource, "", repeat(fmt.Sprintf(line, 0)), "over 20000 containers"},
		{source.Cadvisor, "", func(i int) string { return fmt.Sprintf(line, i) }, "over 20000 containers"},
		{source.Summary, `{"pods":[{"containers":[`, repeat(`{"name":"c"},`), "over 20000 containers"},
		{source.Summary, `{"node":"`, repeat("xxxxxxxx"), "one JSON value"},
		{source.Summary, `{"node":`, repeat(" "), "one JSON value"},
		{source.Summary, `{"node":`, repeat("["), "exceeded max depth"},
	}
	for _, test := range tests {
		before, decoder, body := liveHeap(), &Decoder{}, generated(test.prefix, test.chunk)
		_, err := decodeWith(decoder, test.endpoint, body)
		_ = body.Close()
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s %s: error is %.200v, want %q", test.endpoint, test.prefix, err, test.want)
		}
		if held := liveHeap() - before; held > 12<<20 {
			t.Errorf("%s %s: the decoder holds %d bytes", test.endpoint, test.prefix, held)
		}
		runtime.KeepAlive(decoder)
	}
}

func BenchmarkDecode(b *testing.B) {
	for id, name := range captureNames {
		b.Run(id.String(), func(b *testing.B) {
			body, decoder, reading := captures.Crowded(b, name), &Decoder{}, &source.Reading{}
			cputime.Measure(b, func() error { return decoder.Decode(id, strings.NewReader(body), reading) })
		})
	}
}
