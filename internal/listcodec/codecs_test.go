package listcodec

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/metrics/pkg/apis/metrics/install"
	v1 "k8s.io/metrics/pkg/apis/metrics/v1"
	"k8s.io/metrics/pkg/apis/metrics/v1beta1"
	"pgregory.net/rapid"

	"github.com/holdfast-metrics/holdfast/internal/source"
	"github.com/holdfast-metrics/holdfast/pkg/sample"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
	"github.com/holdfast-metrics/holdfast/test/seed"
)

func TestMain(m *testing.M) {
	seed.Fix(300)
	m.Run()
}

func drawItem(t *rapid.T, kind string) Item {
	text := rapid.OneOf(rapid.StringMatching(`[ -~]{1,200}`), rapid.StringN(1, -1, -1), rapid.Just("bad \xff"))
	count := rapid.Custom(func(t *rapid.T) int64 {
		unit := rapid.SampledFrom([]int64{1, 1e3, 1e6, 1e9, 1e12, 1e18, 1 << 10, 1 << 20, 1 << 40, 1 << 60}).Draw(t, "unit")
		return unit * rapid.Int64Range(0, math.MaxInt64/unit).Draw(t, "count")
	})
	moment := rapid.Custom(func(t *rapid.T) time.Time { return time.Unix(0, rapid.Int64Range(1e14, 7e18).Draw(t, "time")) })

	meta := sample.Meta{Name: text.Draw(t, "name"), Labels: sample.NewLabels(rapid.MapOf(text, rapid.String()).Draw(t, "labels"))}
	it := Item{
		Node:   &sample.Node{Meta: meta},
		Served: moment.Draw(t, "served").Unix(),
		Reason: rapid.SampledFrom([]sample.Reason{"", sample.ReasonTimeout}).Draw(t, "reason"),
		Value: &storage.Value{
			Timestamp: moment.Draw(t, "timestamp"), StaleAt: moment.Draw(t, "stale"),
			Window: time.Duration(rapid.Int64Min(0).Draw(t, "window")), CPUUnreliable: rapid.Bool().Draw(t, "unreliable"),
			MemoryUnreliable: rapid.Bool().Draw(t, "no memory"), MemoryPlusAvailable: rapid.Int64Range(0, 1).Draw(t, "estimated"),
			Source: sample.Endpoint(rapid.IntRange(0, source.Count-1).Draw(t, "source")),
		},
	}
	containers := 1
	if kind == PodKind {
		meta.Namespace = text.Draw(t, "namespace")
		it.Node, it.Pod, containers = nil, &sample.Pod{Meta: meta}, rapid.IntRange(1, 4).Draw(t, "containers")
	}
	for range containers {
		it.Value.Usage = append(it.Value.Usage, storage.Usage{
			Name: text.Draw(t, "container"), NanoCores: count.Draw(t, "cpu"), MemoryBytes: count.Draw(t, "memory"),
			SwapBytes: rapid.OneOf(count, rapid.Just[int64](storage.NoSwap)).Draw(t, "swap"),
		})
	}
	return it
}

// compareWithLibrary encodes the list in every format and version, by hand and from the real types.
func compareWithLibrary(t rapid.TB, ours *codecs, l *List) {
	for _, info := range ours.SupportedMediaTypes() {
		for _, version := range []runtime.GroupVersioner{v1.SchemeGroupVersion, v1beta1.SchemeGroupVersion} {
			got, gotErr := runtime.Encode(ours.EncoderForVersion(info.Serializer, version), l)
			want, wantErr := runtime.Encode(ours.NegotiatedSerializer.EncoderForVersion(info.Serializer, version), l.Typed())
			if (gotErr == nil) != (wantErr == nil) || !bytes.Equal(got, want) {
				t.Fatalf("%s %s:\n got %q, %v\nwant %q, %v", info.MediaType, version, got, gotErr, want, wantErr)
			}
		}
	}
}

func testCodecs() *codecs {
	scheme := runtime.NewScheme()
	install.Install(scheme)
	return Wrap(serializer.NewCodecFactory(scheme)).(*codecs)
}

func TestListEncodersEqualTheLibrary(t *testing.T) {
	ours := testCodecs()
	if len(ours.direct) != 2 {
		t.Fatalf("%d formats are encoded directly, want JSON and protobuf", len(ours.direct))
	}
	rapid.Check(t, func(t *rapid.T) {
		l := &List{ItemKind: rapid.SampledFrom([]string{NodeKind, PodKind}).Draw(t, "kind")}
		l.Continue = rapid.String().Draw(t, "continue")
		for range rapid.IntRange(0, 3).Draw(t, "items") {
			l.Items = append(l.Items, drawItem(t, l.ItemKind))
		}
		compareWithLibrary(t, ours, l)
	})
}

func podList(size int) *List {
	l := &List{ItemKind: PodKind}
	for i := range size {
		l.Items = append(l.Items, Item{
			Served: 1_800_000_000,
			Pod: &sample.Pod{Meta: sample.Meta{
				Namespace: "shop", Name: fmt.Sprint("web-749d4fc845-", i), Labels: sample.Labels{{Key: "app", Value: "web"}, {Key: "pod-template-hash", Value: "749d4fc845"}},
			}},
			Value: &storage.Value{
				Timestamp: time.Unix(1_800_000_000, 0), Window: 15_042 * time.Millisecond,
				Usage: []storage.Usage{{Name: "app", NanoCores: int64(i) * 1009, MemoryBytes: int64(i)}},
			},
		})
	}
	return l
}

// The list spans several chunks, and its memory figures cover every count up to 2Ki.
func TestLongListsEqualTheLibrary(t *testing.T) { compareWithLibrary(t, testCodecs(), podList(2100)) }

func BenchmarkEncodeList(b *testing.B) {
	ours, l := testCodecs(), podList(30_000)
	for _, mediaType := range []string{runtime.ContentTypeJSON, runtime.ContentTypeProtobuf} {
		info, _ := runtime.SerializerInfoForMediaType(ours.SupportedMediaTypes(), mediaType)
		b.Run(info.MediaTypeSubType, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := ours.EncoderForVersion(info.Serializer, v1beta1.SchemeGroupVersion).Encode(l, io.Discard); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
