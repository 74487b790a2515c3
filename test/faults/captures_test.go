package faults

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
	"github.com/holdfast-metrics/holdfast/test/captures"
)

// TestRealCaptures replays two readings of a real kubelet, on which the burn pods were limited to 50m.
func TestRealCaptures(t *testing.T) {
	files := [...]string{source.Resource: "resource.txt", source.Summary: "summary.json", source.Cadvisor: "cadvisor.txt.gz"}
	for first := range source.Cadvisor + 1 {
		for second := range source.Cadvisor + 1 {
			t.Run(first.String()+" then "+second.String(), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					snapshot, pods := replay(t, []source.ID{first, second}, []string{"t0-" + files[first], "t1-" + files[second]})
					checkCapturedPods(t, snapshot, pods)
				})
			})
		}
	}
}

func replay(t *testing.T, endpoints []source.ID, files []string) (*storage.Snapshot, []*cluster.Pod) {
	var list corev1.PodList
	if err := json.Unmarshal(captures.Raw(t, "t1-pods.json"), &list); err != nil {
		t.Fatal(err)
	}
	var running []*cluster.Pod
	for _, pod := range list.Items {
		if pod.Status.Phase == corev1.PodRunning {
			running = append(running, cluster.SlimPod(&pod))
		}
	}
	objects := cluster.New()
	objects.Load(nil, running)
	pods := objects.PodsOn("real-node")

	network, next := newNetwork(t), make(chan string, 1)
	defer network.serve("127.0.0.1:10250", "real-node", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		file := <-next
		if strings.HasSuffix(file, ".gz") {
			w.Header().Set("Content-Encoding", "gzip")
		}
		_, _ = w.Write(captures.Raw(t, file))
	}))()
	node := &cluster.Node{Meta: cluster.Meta{Name: "real-node"}, Cores: 2, Addresses: []cluster.Address{{Type: "InternalIP", Host: "127.0.0.1"}}}
	client := network.connector(16 << 20).Connect(node)
	defer client.Close()

	snapshot := storage.NewStore(policy()).Open(node).Load()
	for i, endpoint := range endpoints {
		time.Sleep(17 * time.Second)
		next <- files[i]
		var status source.Status
		status.Endpoints[endpoint].Asked = time.Now()
		reading, failure := client.Read(t.Context(), endpoint)
		if failure != nil {
			t.Fatalf("%s: %+v", files[i], failure)
		}
		snapshot, _ = snapshot.Merge(reading, status, pods, time.Now())
	}
	return snapshot, pods
}

func checkCapturedPods(t *testing.T, snapshot *storage.Snapshot, pods []*cluster.Pod) {
	if view := snapshot.NodeView(time.Now()); view.State != holdfast.StateFresh {
		t.Errorf("the node is %s", view.State)
	}
	burning := 0
	for _, pod := range pods {
		view := snapshot.PodView(pod, time.Now())
		var containers []string
		if view.Value != nil {
			for _, usage := range view.Value.Usage {
				containers = append(containers, usage.Name)
			}
		}
		if want, ok := map[string]string{"crashing": "", "half-done": "stays", "static-real-node": "app"}[pod.Name]; ok && strings.Join(containers, " ") != want {
			t.Errorf("%s has containers %q, want %q", pod.Name, containers, want)
		}
		if memory, burns := map[string]float64{"burn-749d4fc845-whfkl": 262144, "burn-749d4fc845-x9sv4": 258048}[pod.Name]; burns {
			burning++
			if err := fresh(pod.Name, view, use{50, memory}); err != nil {
				t.Error(err)
			}
		}
	}
	if burning != 2 {
		t.Errorf("found %d burn pods, want 2", burning)
	}
}
