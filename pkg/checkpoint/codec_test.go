package checkpoint

import (
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// released returns a ConfigMap as a release wrote it. Those files must never change.
func released(t *testing.T, file string) *oneConfigMap {
	text, err := os.ReadFile("testdata/" + file)
	if err != nil {
		t.Fatal(err)
	}
	configMap := &oneConfigMap{}
	if err := yaml.UnmarshalStrict(text, &configMap.stored); err != nil {
		t.Fatal(err)
	}
	return configMap
}

func TestFormat1(t *testing.T) {
	configMap := released(t, "format-1.yaml")
	synctest.Test(t, func(t *testing.T) {
		saved := time.Date(2026, 12, 25, 3, 0, 0, 0, time.UTC)
		time.Sleep(time.Until(saved.Add(10 * time.Minute)))
		node, pod := startReplica(t, configMap, twoNodes{}).views("a")

		want := storage.Value{
			Timestamp: saved.Add(-1500 * time.Millisecond), Window: 15042 * time.Millisecond, FirstSeen: saved, StaleAt: saved.Add(25 * time.Second),
			Source: source.Resource, CPUUnreliable: true, Usage: []storage.Usage{{NanoCores: 187_000_001, MemoryBytes: 2 << 30, SwapBytes: storage.NoSwap}},
		}
		if diff := cmp.Diff(&want, node.Value, cmpopts.IgnoreUnexported(storage.Value{})); diff != "" {
			t.Errorf("node: %s", diff)
		}
		want.Source, want.CPUUnreliable = source.Summary, false
		want.Usage = []storage.Usage{{Name: "app", NanoCores: 2e8, MemoryBytes: 1 << 20, SwapBytes: 4096}, {Name: "proxy"}}
		if diff := cmp.Diff(&want, pod.Value, cmpopts.IgnoreUnexported(storage.Value{})); diff != "" {
			t.Errorf("pod: %s", diff)
		}
	})
}

func TestFormat1WithValuesFromExporters(t *testing.T) {
	configMap := released(t, "format-1-ae8bf7e.yaml")
	synctest.Test(t, func(t *testing.T) {
		saved := time.Date(2026, 12, 28, 3, 0, 0, 0, time.UTC)
		time.Sleep(time.Until(saved.Add(10 * time.Minute)))
		node, pod := startReplica(t, configMap, twoNodes{}).views("a")

		want := storage.Value{
			Timestamp: saved.Add(-1500 * time.Millisecond), Window: 15042 * time.Millisecond, FirstSeen: saved, StaleAt: saved.Add(25 * time.Second),
			Source: source.WindowsExporterNode, MemoryPlusAvailable: 7 << 30,
			Usage: []storage.Usage{{NanoCores: 187_000_001, MemoryBytes: 2 << 30, SwapBytes: storage.NoSwap}},
		}
		if diff := cmp.Diff(&want, node.Value, cmpopts.IgnoreUnexported(storage.Value{})); diff != "" {
			t.Errorf("node: %s", diff)
		}
		want.Source, want.MemoryPlusAvailable, want.MemoryUnreliable = source.WindowsExporterContainers, 0, true
		want.Usage = []storage.Usage{{Name: "app", NanoCores: 2e8, SwapBytes: storage.NoSwap}}
		if diff := cmp.Diff(&want, pod.Value, cmpopts.IgnoreUnexported(storage.Value{})); diff != "" {
			t.Errorf("pod: %s", diff)
		}
	})
}

func TestTooMuchToStoreKeepsNodesBeforePods(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	uid := func() string { return fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64()) }
	value := func() *savedValue {
		now := time.Unix(1_800_000_000, random.Int64N(15e9))
		return save(&storage.Value{
			Timestamp: now, FirstSeen: now, StaleAt: now, Window: time.Second,
			Usage: []storage.Usage{{NanoCores: random.Int64N(1e9), MemoryBytes: random.Int64N(1e9)}},
		})
	}
	held := &state{}
	for i := range 5000 {
		node := savedNode{Name: fmt.Sprint("node-", i), UID: uid(), BootID: uid(), Value: value()}
		for range 4 {
			node.Pods = append(node.Pods, savedPod{UID: uid(), Value: value()})
		}
		held.Nodes = append(held.Nodes, node)
	}

	packed, err := encode(held)
	if err != nil {
		t.Fatal(err)
	}
	stored, err := decode(new(holding("1", packed)))
	if err != nil {
		t.Fatal(err)
	}
	pods := 0
	for _, node := range stored.Nodes {
		pods += len(node.Pods)
	}
	if len(packed) >= 1<<20 || len(stored.Nodes) != 5000 || pods < 5000 || pods >= 20_000 {
		t.Errorf("stored %d nodes and %d pods in %d bytes", len(stored.Nodes), pods, len(packed))
	}
	t.Logf("%d nodes and %d pods fit in %d bytes", len(stored.Nodes), pods, len(packed))
}

func TestFormat1WithNotesOfExporters(t *testing.T) {
	configMap := released(t, "format-1-353e1b3.yaml")
	synctest.Test(t, func(t *testing.T) {
		saved := time.Date(2026, 12, 30, 3, 0, 0, 0, time.UTC)
		time.Sleep(time.Until(saved.Add(10 * time.Minute)))
		r := startReplica(t, configMap, twoNodes{})

		node, pod := r.views("a")
		want := storage.Value{
			Timestamp: saved.Add(-1500 * time.Millisecond), Window: 15042 * time.Millisecond, FirstSeen: saved, StaleAt: saved.Add(25 * time.Second),
			Source: source.NodeExporterNode, MemoryAdjusted: true, Usage: []storage.Usage{{NanoCores: 187_000_001, MemoryBytes: 2 << 30, SwapBytes: storage.NoSwap}},
		}
		if diff := cmp.Diff(&want, node.Value, cmpopts.IgnoreUnexported(storage.Value{})); diff != "" || pod.Value == nil {
			t.Errorf("the pod is %s, and the node: %s", pod.State, diff)
		}
		for name, want := range map[string]storage.ExporterNote{
			"a": {Machine: source.Machine{HostName: "host-a", Uptime: 36 * time.Hour, Seen: saved}, MemoryOffset: source.Reported(-300 << 20), Cores: 4},
			"b": {Machine: source.Machine{HostName: "host-b", Uptime: time.Hour, Seen: saved}, CPUDiffers: true},
		} {
			if diff := cmp.Diff(want, r.health.Store.Get(name).ExporterNote()); diff != "" {
				t.Errorf("the exporter of %s: %s", name, diff)
			}
		}
	})
}
