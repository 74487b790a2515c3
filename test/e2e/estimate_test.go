//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
	"github.com/holdfast-metrics/holdfast/test/testbed"
)

// Both metrics aim at half of the pods' request.
const (
	resourceMetric = `{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}`
	holdfastMetric = `{type: Pods, pods: {metric: {name: holdfast_cpu_utilization}, target: {type: AverageValue, averageValue: "50"}}}`

	// These are the requests of every pod of a workload.
	requestCores, requestMemory = 0.1, 140 * kubeletsim.MiB
)

// deploy starts a workload whose pods use so many percent of their request, and keeps it at its scale.
func (f *fixture) deploy(w *testbed.Workload, percent float64) *testbed.Workload {
	f.t.Helper()
	w.Namespace = f.id
	w.Container = kubeletsim.Container{Name: "app", RequestCores: requestCores, RequestMemory: requestMemory, Load: loadAt(percent)}
	must(f.t, f.bed.Deploy(f.t.Context(), w))
	f.meanwhile(time.Second, w.Sync)
	return w
}

func loadAt(percent float64) kubeletsim.Load {
	return kubeletsim.Load{Cores: requestCores * percent / 100, Memory: 64 * kubeletsim.MiB}
}

// autoscale gives a workload an HPA with no limit on its steps, which would hide a value that is too high.
func (f *fixture) autoscale(w *testbed.Workload, metrics ...string) {
	f.t.Helper()
	f.apply(fmt.Sprintf(`
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: %[1]s}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: %[1]s}
  maxReplicas: 24
  metrics: [%[2]s]
  behavior:
    scaleUp: {policies: [{type: Pods, value: 24, periodSeconds: 1}]}
    scaleDown: {stabilizationWindowSeconds: 8} # outlasts a stall of the machine, but not a test's watch
`, w.Name, strings.Join(metrics, ", ")))
}

func (f *fixture) hasReplicas(w *testbed.Workload, least, most int32) check {
	return func(ctx context.Context) error {
		scale, err := f.bed.Client.AppsV1().Deployments(f.id).GetScale(ctx, w.Name, metav1.GetOptions{})
		if err == nil && (scale.Spec.Replicas < least || scale.Spec.Replicas > most) {
			return fmt.Errorf("%s has %d replicas, want %d to %d", w.Name, scale.Spec.Replicas, least, most)
		}
		return err
	}
}

// hpaReads passes if the HPA's status has its last metric within 5 points of a percentage.
func (f *fixture) hpaReads(w *testbed.Workload, percent int64) check {
	return func(ctx context.Context) error {
		hpa, err := f.bed.Client.AutoscalingV2().HorizontalPodAutoscalers(f.id).Get(ctx, w.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		var got int64
		if read := hpa.Status.CurrentMetrics; len(read) == len(hpa.Spec.Metrics) {
			switch last := read[len(read)-1]; {
			case last.Pods != nil:
				got = last.Pods.Current.AverageValue.Value()
			case last.Resource != nil:
				got = int64(*last.Resource.Current.AverageUtilization)
			}
		}
		if max(got-percent, percent-got) > 5 {
			return fmt.Errorf("the HPA of %s reads %d%%, want %d%%: %+v", w.Name, got, percent, hpa.Status.Conditions)
		}
		return nil
	}
}

// figures passes if so many of a workload's pods have a figure, and so many of those are estimates.
func (f *fixture) figures(w *testbed.Workload, served, estimates int) check {
	return func(ctx context.Context) error {
		got, err := f.controller.raw(ctx, f.customPath("*", holdfast.CPUUtilization)+"?labelSelector=app="+w.Name, "application/json")
		body := string(got.body)
		if err == nil && (strings.Count(body, "describedObject") != served || strings.Count(body, holdfast.AnnotationEstimated) != estimates) {
			return fmt.Errorf("want %d figures for %s, of which %d are estimates: %s", served, w.Name, estimates, body)
		}
		return err
	}
}

// This is AKS: the platform's server keeps v1beta1, and the wedged node has no exporter.
// METRICS_SERVER names the real one's binary. Without it, a holdfast that holds nothing stands in for it.
func TestTopAndHPAThroughAWedgeBesideThePlatformsServer(t *testing.T) {
	f := newClusterFixture(t, bedWithHPA())
	linux, win := f.addNode(kubeletsim.Node{Name: "linux"}), f.addNode(kubeletsim.Node{Name: "win", Windows: true})
	web := f.deploy(&testbed.Workload{Name: "web", Nodes: []*testbed.Node{linux, win, linux, win}}, 47)

	platforms := &testbed.Server{Args: shortTimings("--stale-hold=0", "--stale-warnings=false", "--state-configmap=")}
	if binary := os.Getenv("METRICS_SERVER"); binary != "" {
		platforms = &testbed.Server{Binary: binary, MetricsServerRBAC: true, Args: []string{"--metric-resolution=10s", "--kubelet-request-timeout=5s"}}
	}
	server := f.start(&testbed.Server{Args: shortTimings("--custom-metrics")})
	f.aggregate(f.start(platforms))
	must(t, f.bed.Aggregate(t.Context(), server, holdfast.Own.String(), "v1", testbed.CustomMetrics))
	f.eventually(f.figures(web, 4, 0), f.inTop("nodes", win.Name()))

	wedge(win)
	f.eventually(f.figures(web, 4, 2), absent(f.controller.node(win), f.controller.pod("web-1")))
	f.expect(f.inTop137(win.Name(), "1000m 25% 2048Mi"))
	if row := rows(f.kubectl("top", "nodes").Stdout)[win.Name()]; len(row) == 0 || row[0] != "<unknown>" {
		t.Errorf("an older kubectl should still ask the platform's server, but shows %v", row)
	}

	// The load doubles, and needs eight pods. The Resource metric counts the two missing ones as idle.
	web.SetCores(4 * loadAt(94).Cores)
	f.autoscale(web, resourceMetric)
	f.eventually(f.hpaReads(web, 94))
	f.throughout(resolution, f.hasReplicas(web, 4, 4))

	// Half of the new pods land on the wedged node. They must not be estimated from the load that they came to take.
	f.autoscale(web, resourceMetric, holdfastMetric)
	f.eventually(f.hasReplicas(web, 8, 24))
	f.throughout(4*resolution, f.hasReplicas(web, 8, 9))
	f.eventually(f.hpaReads(web, 47), f.hasReplicas(web, 8, 9))
	t.Log(f.kubectl("get", "hpa").Stdout)

	// With holdfast down, both clients are as they would be without it.
	server.Kill()
	web.SetCores(8 * loadAt(150).Cores)
	f.eventually(f.hasReplicas(web, 10, 24))
	f.eventually(f.inTop137(win.Name(), "<unknown>"), f.inTop137(linux.Name(), "1000m"))
}

// The first two HPAs have holdfast's metric alone, so that the Resource metric cannot cover for it.
func TestHPAIsNotMisledByCustomMetrics(t *testing.T) {
	f := newFixture(t)
	linux, win := f.addNode(kubeletsim.Node{Name: "linux"}), f.addNode(kubeletsim.Node{Name: "win", Windows: true})
	halves := []*testbed.Node{linux, win, linux, win}

	// The busy pods of this one are on the node that wedges. All four are needed.
	uneven := f.deploy(&testbed.Workload{Name: "uneven", Nodes: halves}, 10)
	for _, pod := range []string{"uneven-1", "uneven-3"} {
		win.SetLoad(f.id, pod, "app", loadAt(84))
	}
	// Two more pods of this one are starting, at eight times the target.
	spiking := f.deploy(&testbed.Workload{Name: "spiking", Nodes: []*testbed.Node{linux, linux}}, 47)
	for _, name := range []string{"starting-0", "starting-1"} {
		must(t, linux.CreatePod(t.Context(), kubeletsim.Pod{
			Namespace: f.id, Name: name, Labels: map[string]string{"app": spiking.Name}, NotReady: true,
			Containers: []kubeletsim.Container{{Name: "app", RequestCores: requestCores, Load: loadAt(400)}},
		}))
	}
	// The new pods of this one all land on the wedged node and take no load, so the fresh ones stay hot.
	sticky := f.deploy(&testbed.Workload{Name: "sticky", Nodes: halves, LaterNodes: []*testbed.Node{win}, Sticky: true}, 94)
	// The Resource metric makes 55% of this one, which is within the tolerance. The mean of its pods is a little more.
	calm := f.addNode(kubeletsim.Node{Name: "calm"})
	f.eventually(fresh(f.controller.node(calm))) // pods that are in the first summary get a rate from whole seconds, which can be 5% off
	nearly := f.deploy(&testbed.Workload{Name: "nearly", Nodes: slices.Repeat([]*testbed.Node{calm}, 4)}, 55)
	calm.SetLoad(f.id, "nearly-3", "app", loadAt(56))

	busy, spike := f.controller.pod("uneven-1"), f.controller.pod("starting-1")
	busy.milliCores, spike.milliCores = 84, 400
	f.eventually(fresh(busy, spike), f.figures(uneven, 4, 0), f.figures(sticky, 4, 0))
	wedge(win)
	f.eventually(f.figures(uneven, 4, 2), f.figures(sticky, 4, 2))

	f.autoscale(uneven, holdfastMetric)
	f.autoscale(spiking, holdfastMetric)
	f.autoscale(sticky, resourceMetric, holdfastMetric)
	f.autoscale(nearly, resourceMetric, holdfastMetric)
	f.meanwhile(pollInterval, f.hasReplicas(uneven, 4, 4), f.hasReplicas(spiking, 2, 2), f.hasReplicas(sticky, 4, 12), f.hasReplicas(nearly, 4, 4))
	// The two fresh pods vouch for two of the new ones: six pods at 94% come to twelve at the target.
	f.eventually(f.hpaReads(uneven, 47), f.hpaReads(spiking, 47), f.hpaReads(nearly, 55), f.hasReplicas(sticky, 11, 12))
	f.throughout(4*resolution, f.figures(sticky, 6, 4))
	t.Log(f.kubectl("get", "hpa").Stdout)
}
