package encoding

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1beta1 "k8s.io/apimachinery/pkg/apis/meta/v1beta1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/metrics/pkg/apis/metrics/install"
	v1 "k8s.io/metrics/pkg/apis/metrics/v1"
	"k8s.io/metrics/pkg/apis/metrics/v1beta1"
	"pgregory.net/rapid"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/health"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
	"github.com/holdfast-metrics/holdfast/test/cputime"
	"github.com/holdfast-metrics/holdfast/test/seed"
)

func TestMain(m *testing.M) {
	seed.Fix(150)
	m.Run()
}

func drawItem(t *rapid.T, kind string) Item {
	text := rapid.OneOf(rapid.StringMatching(`[ -~]{1,200}`), rapid.StringN(1, -1, -1), rapid.Just("bad \xff"))
	count := rapid.Custom(func(t *rapid.T) int64 {
		unit := rapid.SampledFrom([]int64{1, 1e3, 1e6, 1e9, 1e12, 1e18, 1 << 10, 1 << 20, 1 << 40, 1 << 60}).Draw(t, "unit")
		return unit * rapid.Int64Range(0, math.MaxInt64/unit).Draw(t, "count")
	})
	moment := rapid.Custom(func(t *rapid.T) time.Time { return time.Unix(0, rapid.Int64Range(1e14, 7e18).Draw(t, "time")) })

	meta := cluster.Meta{Name: text.Draw(t, "name"), Labels: cluster.NewLabels(rapid.MapOf(text, rapid.String()).Draw(t, "labels"))}
	it := Item{
		Node:   &cluster.Node{Meta: meta},
		Served: moment.Draw(t, "served"),
		Reason: rapid.SampledFrom([]holdfast.Reason{"", holdfast.ReasonTimeout}).Draw(t, "reason"),
		Value: &storage.Value{
			Timestamp: moment.Draw(t, "timestamp"), StaleAt: moment.Draw(t, "stale"),
			Window: time.Duration(rapid.Int64Min(0).Draw(t, "window")), CPUUnreliable: rapid.Bool().Draw(t, "unreliable"),
			MemoryUnreliable: rapid.Bool().Draw(t, "no memory"), MemoryPlusAvailable: rapid.Int64Range(0, 1).Draw(t, "estimated"),
			Source: source.ID(rapid.IntRange(0, int(source.Count)-1).Draw(t, "source")),
		},
	}
	store := storage.NewStore(storage.Policy{})
	it.Snapshot, it.Health = store.Open(it.Node).Load(), health.NewTracker(store)
	containers := 1
	if kind == PodKind {
		meta.Namespace = text.Draw(t, "namespace")
		it.Node, it.Pod, containers = nil, &cluster.Pod{Meta: meta}, rapid.IntRange(1, 4).Draw(t, "containers")
	}
	for range containers {
		it.Value.Usage = append(it.Value.Usage, storage.Usage{
			Name: text.Draw(t, "container"), NanoCores: count.Draw(t, "cpu"), MemoryBytes: count.Draw(t, "memory"),
			SwapBytes: rapid.OneOf(count, rapid.Just[int64](storage.NoSwap)).Draw(t, "swap"),
		})
	}
	return it
}

// compareWithLibrary encodes the list in every format, version and shape, by hand and from the real types.
func compareWithLibrary(t rapid.TB, ours *codecs, l *List) {
	shapes := []Shape{{}}
	for _, version := range []schema.GroupVersion{metav1.SchemeGroupVersion, metav1beta1.SchemeGroupVersion} {
		shapes = append(shapes, Shape{As: version.WithKind(MetadataListKind)})
		for _, include := range []metav1.IncludeObjectPolicy{"", metav1.IncludeNone, metav1.IncludeObject} {
			shapes = append(shapes, Shape{As: version.WithKind(TableKind), Include: include})
		}
	}
	for _, info := range ours.SupportedMediaTypes() {
		for _, format := range []runtime.Serializer{info.Serializer, info.PrettySerializer} {
			for i, shape := range shapes {
				isProtobuf := info.MediaType == runtime.ContentTypeProtobuf
				if format == nil || isProtobuf && shape.As.Kind == TableKind {
					continue // there is no such thing
				}
				l.Shape = shape
				for _, version := range []schema.GroupVersion{v1.SchemeGroupVersion, v1beta1.SchemeGroupVersion}[min(i, 1):] {
					got, gotErr := runtime.Encode(ours.EncoderForVersion(format, version), l)
					if gotErr == nil && isProtobuf && shape.As.Version == "v1beta1" {
						got, gotErr = inFieldOrder(format, got)
					}
					want, wantErr := encodeWithLibrary(ours, format, version, l)
					if (gotErr == nil) != (wantErr == nil) || !bytes.Equal(got, want) {
						t.Fatalf("%s %s %+v:\n got %q, %v\nwant %q, %v", format.Identifier(), version, shape, got, gotErr, want, wantErr)
					}
				}
			}
		}
	}
}

// inFieldOrder is for the one list whose fields the library writes in another order, which means nothing in protobuf.
func inFieldOrder(format runtime.Serializer, encoded []byte) ([]byte, error) {
	list := &metav1beta1.PartialObjectMetadataList{}
	_, kind, err := format.Decode(encoded, nil, list)
	if err != nil {
		return nil, err
	}
	list.SetGroupVersionKind(*kind)
	return runtime.Encode(format, list)
}

// encodeWithLibrary builds the real objects, as k8s.io/apiserver does for each shape.
func encodeWithLibrary(ours *codecs, format runtime.Serializer, version schema.GroupVersion, l *List) ([]byte, error) {
	metadata := mapItems(l.Items, func(it *Item) metav1.PartialObjectMetadata {
		return metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{Kind: metadataKind, APIVersion: l.Shape.As.GroupVersion().String()}, ObjectMeta: it.objectMeta()}
	})
	var shaped runtime.Object
	switch {
	case l.Shape.As.Empty():
		return runtime.Encode(ours.NegotiatedSerializer.EncoderForVersion(format, version), l.Typed())
	case l.Shape.As.Kind == TableKind:
		table := l.Table()
		for i := range table.Rows {
			whole, err := testScheme().ConvertToVersion(table.Rows[i].Object.Object, version)
			if err != nil {
				return nil, err
			}
			table.Rows[i].Object.Object = map[metav1.IncludeObjectPolicy]runtime.Object{"": &metadata[i], metav1.IncludeObject: whole}[l.Shape.Include]
		}
		shaped = table
	case l.Shape.As.Version == "v1beta1":
		shaped = &metav1beta1.PartialObjectMetadataList{ListMeta: l.ListMeta, Items: metadata}
	default:
		shaped = &metav1.PartialObjectMetadataList{ListMeta: l.ListMeta, Items: metadata}
	}
	shaped.GetObjectKind().SetGroupVersionKind(l.Shape.As)
	return runtime.Encode(format, shaped)
}

var testScheme = sync.OnceValue(func() *runtime.Scheme {
	scheme := runtime.NewScheme()
	install.Install(scheme)
	return scheme
})

func testCodecs() *codecs { return Wrap(serializer.NewCodecFactory(testScheme())).(*codecs) }

func TestListEncodersEqualTheLibrary(t *testing.T) {
	ours := testCodecs()
	if len(ours.direct) != 4 {
		t.Fatalf("%d formats are encoded directly, want JSON, pretty JSON, YAML and protobuf", len(ours.direct))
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
			Served: time.Unix(1_800_000_000, 0),
			Pod: &cluster.Pod{Meta: cluster.Meta{
				Namespace: "shop", Name: fmt.Sprint("web-749d4fc845-", i), Labels: cluster.Labels{{Key: "app", Value: "web"}, {Key: "pod-template-hash", Value: "749d4fc845"}},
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

// BenchmarkEncodeList is for 30,000 pods. The library's share includes building the objects that it needs.
func BenchmarkEncodeList(b *testing.B) {
	ours, l := testCodecs(), podList(30_000)
	for _, mediaType := range []string{runtime.ContentTypeJSON, runtime.ContentTypeProtobuf} {
		info, _ := runtime.SerializerInfoForMediaType(ours.SupportedMediaTypes(), mediaType)
		encoder := ours.EncoderForVersion(info.Serializer, v1beta1.SchemeGroupVersion)
		b.Run(info.MediaTypeSubType+"/holdfast", func(b *testing.B) {
			cputime.Measure(b, func() error { return encoder.Encode(l, io.Discard) })
		})
		b.Run(info.MediaTypeSubType+"/library", func(b *testing.B) {
			cputime.Measure(b, func() error { return encoder.Encode(l.Typed(), io.Discard) })
		})
	}
}
