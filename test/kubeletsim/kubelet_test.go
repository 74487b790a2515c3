package kubeletsim_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	statsapi "k8s.io/kubelet/pkg/apis/stats/v1alpha1"

	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

// start returns a node that uses one core, with a pod "web" whose container "app" uses 200m.
func start(node kubeletsim.Node) *kubeletsim.Kubelet {
	node.Name = "node"
	node.Pods = append(node.Pods, kubeletsim.Pod{Name: "web", Containers: []kubeletsim.Container{
		{Name: "app", Load: kubeletsim.Load{Cores: 0.2, Memory: 64 * kubeletsim.MiB}},
	}})
	return kubeletsim.New(node)
}

func get(k *kubeletsim.Kubelet, endpoint kubeletsim.Endpoint) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	k.ServeHTTP(w, httptest.NewRequest(http.MethodGet, endpoint.Path(), nil))
	return w
}

func families(t *testing.T, k *kubeletsim.Kubelet, endpoint kubeletsim.Endpoint) map[string]*dto.MetricFamily {
	t.Helper()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	parsed, err := parser.TextToMetricFamilies(get(k, endpoint).Body)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func summary(t *testing.T, k *kubeletsim.Kubelet) statsapi.Summary {
	t.Helper()
	var s statsapi.Summary
	if err := json.NewDecoder(get(k, kubeletsim.Summary).Body).Decode(&s); err != nil {
		t.Fatal(err)
	}
	return s
}

// last returns a family's last series, which on every endpoint is a container's if any is.
func last(family *dto.MetricFamily) *dto.Metric {
	return family.GetMetric()[len(family.GetMetric())-1]
}

func rateOverAMinute(t *testing.T, k *kubeletsim.Kubelet, endpoint kubeletsim.Endpoint, family string) float64 {
	t.Helper()
	before := last(families(t, k, endpoint)[family])
	time.Sleep(time.Minute)
	after := last(families(t, k, endpoint)[family])
	return (after.GetCounter().GetValue() - before.GetCounter().GetValue()) * 1000 / float64(after.GetTimestampMs()-before.GetTimestampMs())
}

func TestCountersIntegrateTheLoad(t *testing.T) {
	const node, container = "node_cpu_usage_seconds_total", "container_cpu_usage_seconds_total"
	for name, test := range map[string]struct {
		windows  bool
		endpoint kubeletsim.Endpoint
		family   string
		want     []float64
	}{
		"Linux node":         {false, kubeletsim.Resource, node, []float64{1, 3}},
		"Linux container":    {false, kubeletsim.Resource, container, []float64{0.2, 0.5}},
		"cAdvisor container": {false, kubeletsim.Cadvisor, container, []float64{0.2, 0.5}},
		"Windows node":       {true, kubeletsim.Resource, node, []float64{0.1, 0.3}},
		"Windows container":  {true, kubeletsim.Resource, container, []float64{0.2, 0.5}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				k := start(kubeletsim.Node{Windows: test.windows})
				got := []float64{rateOverAMinute(t, k, test.endpoint, test.family)}
				k.SetNodeLoad(kubeletsim.Load{Cores: 3})
				k.SetLoad("default", "web", "app", kubeletsim.Load{Cores: 0.5})
				time.Sleep(20 * time.Second)
				got = append(got, rateOverAMinute(t, k, test.endpoint, test.family))
				if diff := cmp.Diff(test.want, got, cmpopts.EquateApprox(0.001, 0)); diff != "" {
					t.Errorf("cores before and after the change (-want +got):\n%s", diff)
				}
			})
		})
	}
}

func TestGauges(t *testing.T) {
	for windows, want := range map[bool][]uint64{false: {1e9, 2e8, 1e9, 2e8}, true: {1e9, 22e9, 1e9, 0}} {
		k := start(kubeletsim.Node{Windows: windows})
		var got []uint64
		for range 2 {
			s := summary(t, k)
			got = append(got, *s.Node.CPU.UsageNanoCores, *s.Pods[0].Containers[0].CPU.UsageNanoCores)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("Windows %t: node and container, twice (-want +got):\n%s", windows, diff)
		}
	}
}

func TestLinuxSamplesRepeatBetweenRefreshes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := start(kubeletsim.Node{})
		times := map[int64]bool{}
		for range 200 {
			times[last(families(t, k, kubeletsim.Resource)["container_cpu_usage_seconds_total"]).GetTimestampMs()] = true
			time.Sleep(time.Second)
		}
		if len(times) < 10 || len(times) > 21 {
			t.Errorf("%d samples in 200 s, want one every 10 to 20 s", len(times))
		}
	})
}

func TestRestartIsOnTheKubeletsClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := start(kubeletsim.Node{Windows: true, Faults: kubeletsim.Faults{ClockOffset: 20 * time.Minute}})
		k.Restart("default", "web", "app")
		want := time.Now().Add(20 * time.Minute)
		time.Sleep(5 * time.Second)

		stats := summary(t, k).Pods[0].Containers[0]
		if !stats.StartTime.Time.Equal(want) || *stats.CPU.UsageCoreNanoSeconds != 1e9 {
			t.Errorf("started %v and used %d ns, want %v and 1e9", stats.StartTime, *stats.CPU.UsageCoreNanoSeconds, want)
		}
		status := k.Pod("default", "web").Status.ContainerStatuses[0]
		if !status.State.Running.StartedAt.Time.Equal(want) || status.RestartCount != 1 {
			t.Errorf("status is %+v, want one restart at %v", status, want)
		}
	})
}

func TestStaticPodIsKnownByItsHash(t *testing.T) {
	k := start(kubeletsim.Node{Pods: []kubeletsim.Pod{{Name: "etcd", Static: true, Containers: []kubeletsim.Container{{Name: "etcd"}}}}})
	mirror, uid := k.Pod("default", "etcd"), summary(t, k).Pods[0].PodRef.UID
	if uid == string(mirror.UID) || uid != mirror.Annotations[corev1.MirrorPodAnnotationKey] {
		t.Errorf("the summary has UID %s for the mirror pod %+v", uid, mirror.ObjectMeta)
	}
}

func TestCadvisorSize(t *testing.T) {
	without := get(kubeletsim.New(kubeletsim.Node{Name: "node", FullCadvisor: true}), kubeletsim.Cadvisor).Body.Len()
	with := get(start(kubeletsim.Node{FullCadvisor: true}), kubeletsim.Cadvisor).Body.Len()
	if size := with - without; size < 40_000 || size > 60_000 {
		t.Errorf("a pod of one container adds %d bytes, want about 50 kB", size)
	}
	if usage := families(t, start(kubeletsim.Node{Windows: true}), kubeletsim.Cadvisor)["container_cpu_usage_seconds_total"]; usage != nil {
		t.Errorf("Windows has usage in cAdvisor: %v", usage)
	}
}

func BenchmarkReply(b *testing.B) {
	k := start(kubeletsim.Node{FullCadvisor: true})
	load := kubeletsim.Load{Cores: 0.01, Memory: kubeletsim.MiB}
	for i := range 29 {
		containers := []kubeletsim.Container{{Name: "app", Load: load}, {Name: "sidecar", Load: load}}
		k.AddPod(kubeletsim.Pod{Name: "pod-" + string(rune('a'+i)), Age: time.Hour, Containers: containers[:1+i%2]})
	}
	for _, endpoint := range []kubeletsim.Endpoint{kubeletsim.Resource, kubeletsim.Summary, kubeletsim.Cadvisor} {
		b.Run(endpoint.Path(), func(b *testing.B) {
			r := httptest.NewRequest(http.MethodGet, endpoint.Path(), nil)
			r.Header.Set("Accept-Encoding", "gzip")
			b.ReportAllocs()
			for b.Loop() {
				k.ServeHTTP(&httptest.ResponseRecorder{}, r)
			}
		})
	}
}
