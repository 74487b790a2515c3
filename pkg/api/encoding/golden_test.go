package encoding

import (
	"encoding/hex"
	"path"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	v1 "k8s.io/metrics/pkg/apis/metrics/v1"
	"k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/health"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
	"github.com/holdfast-metrics/holdfast/test/golden"
)

// markedLists returns two nodes and two pods. The first of each kind is fresh, and the second has every mark that it can have.
func markedLists() (nodes, pods *List) {
	served := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	value := func(age time.Duration, usage ...storage.Usage) *storage.Value {
		sampled := served.Add(-age)
		return &storage.Value{Timestamp: sampled, FirstSeen: sampled, StaleAt: sampled.Add(25 * time.Second), Window: 15_042 * time.Millisecond, Usage: usage}
	}
	node := func(name, os string, value *storage.Value) Item {
		object := &cluster.Node{Meta: cluster.Meta{Name: name, Labels: cluster.Labels{{Key: "kubernetes.io/os", Value: os}}}}
		store := storage.NewStore(storage.Policy{})
		return Item{Node: object, Value: value, Served: served, Snapshot: store.Open(object).Load(), Health: health.NewTracker(store)}
	}
	pod := func(name, node string, value *storage.Value) Item {
		meta := cluster.Meta{Namespace: "shop", Name: name, Labels: cluster.Labels{{Key: "app", Value: "web"}}}
		return Item{Pod: &cluster.Pod{Meta: meta, Node: node}, Value: value, Served: served}
	}
	machine := storage.Usage{NanoCores: 1_250_000_000, MemoryBytes: 3 << 30, SwapBytes: 1 << 20}
	app := storage.Usage{Name: "app", NanoCores: 186_500_123, MemoryBytes: 200 << 20}
	proxy := storage.Usage{Name: "proxy", NanoCores: 2_000_000, MemoryBytes: 12_345_678, SwapBytes: storage.NoSwap}

	markedNode := node("win-1", "windows", value(10*time.Minute, machine))
	markedNode.Reason = holdfast.ReasonTimeout
	markedNode.Value.Source, markedNode.Value.CPUUnreliable, markedNode.Value.MemoryPlusAvailable = source.WindowsExporterNode, true, 8<<30
	markedPod := pod("web-2", "win-1", value(10*time.Minute, app, proxy))
	markedPod.Reason, markedPod.Withheld = holdfast.ReasonTimeout, true
	markedPod.Value.Source, markedPod.Value.MemoryUnreliable = source.WindowsExporterContainers, true

	nodes = &List{ItemKind: NodeKind, Items: []Item{node("linux-1", "linux", value(7*time.Second, machine)), markedNode}}
	pods = &List{ItemKind: PodKind, Items: []Item{pod("web-1", "linux-1", value(7*time.Second, app, proxy)), markedPod}}
	pods.Continue = "next-page"
	return nodes, pods
}

// Clients rely on every name in these files. The format follows from the file's extension.
func TestWireFormats(t *testing.T) {
	nodes, pods := markedLists()
	as := func(l *List, kind string, include metav1.IncludeObjectPolicy) *List {
		shaped := *l
		shaped.Shape = Shape{As: metav1.SchemeGroupVersion.WithKind(kind), Include: include}
		return &shaped
	}
	beta, stable := v1beta1.SchemeGroupVersion, v1.SchemeGroupVersion
	mediaTypes := map[string]string{".json": runtime.ContentTypeJSON, ".yaml": runtime.ContentTypeYAML, ".hex": runtime.ContentTypeProtobuf}
	for name, test := range map[string]struct {
		object  runtime.Object
		version schema.GroupVersion
	}{
		"node.json":              {&nodes.Items[1], beta},
		"pod.json":               {&pods.Items[1], beta},
		"nodes.json":             {nodes, beta},
		"pods.json":              {pods, beta},
		"pods-v1.json":           {pods, stable},
		"pods-empty.json":        {&List{ItemKind: PodKind}, beta},
		"pods.yaml":              {pods, beta},
		"nodes.hex":              {nodes, beta},
		"pods.hex":               {pods, beta},
		"nodes-table.json":       {as(nodes, TableKind, ""), beta},
		"pods-table.json":        {as(pods, TableKind, metav1.IncludeNone), beta},
		"pods-table-object.json": {as(pods, TableKind, metav1.IncludeObject), beta},
		"pods-metadata.json":     {as(pods, MetadataListKind, ""), beta},
		"pods-metadata.hex":      {as(pods, MetadataListKind, ""), beta},
	} {
		codecs := testCodecs()
		info, _ := runtime.SerializerInfoForMediaType(codecs.SupportedMediaTypes(), mediaTypes[path.Ext(name)])
		format := info.Serializer
		if info.PrettySerializer != nil {
			format = info.PrettySerializer
		}
		encoded, err := runtime.Encode(codecs.EncoderForVersion(format, test.version), test.object)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if !info.EncodesAsText {
			encoded = []byte(hex.Dump(encoded))
		}
		golden.Expect(t, name, string(encoded))
	}
}
