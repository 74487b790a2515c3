//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
	"github.com/holdfast-metrics/holdfast/test/testbed"
)

// The pods' use of CPU, in percent of their requests. The target is 50.
const quiet, steady, doubled = 10, 46, 92

// pool is a kind of the user's own, with a scale. Nothing makes pods for it.
const (
	poolKind = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: pools.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Pool, plural: pools}
  versions:
  - name: v1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
    subresources: {scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas, labelSelectorPath: .status.selector}}
`
	pool = `
{apiVersion: example.com/v1, kind: Pool, metadata: {name: pool}, spec: {replicas: 4}, status: {replicas: 4, selector: "app in (pool), !canary"}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: pool}
spec: {scaleTargetRef: {apiVersion: example.com/v1, kind: Pool, name: pool}, maxReplicas: 24, metrics: [` + resourceMetric + `]}
`
)

// plainHPA returns an HPA as most users write it. More of its spec may follow the metrics.
func plainHPA(name, metrics string, more ...string) string {
	return fmt.Sprintf(`---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: %[1]s}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: %[1]s}, maxReplicas: 24, metrics: [%[2]s], %[3]s}
`, name, metrics, strings.Join(more, ", "))
}

func setDemand(w *testbed.Workload, percent float64) {
	w.SetCores(float64(len(w.Nodes)) * loadAt(percent).Cores)
}

// Every timing here is the default, holdfast's and the HPA's, so the stories are played side by side. All nodes run Windows, with no exporter.
func TestAnUntouchedHPAWithDefaultFlags(t *testing.T) {
	f := newClusterFixture(t, &testbed.Bed{Controllers: []string{"horizontal-pod-autoscaler-controller"}})
	node := func(name string) *testbed.Node { return f.addNode(kubeletsim.Node{Name: name, Windows: true}) }
	well := []*testbed.Node{node("well-0"), node("well-1"), node("well-2"), node("well-3")}
	early, notReady, busy, alone, late := node("early"), node("not-ready"), node("busy"), node("alone"), node("late")
	app := func(name string, percent float64, pods int, on ...*testbed.Node) *testbed.Workload {
		return f.deploy(&testbed.Workload{Name: name, Nodes: slices.Repeat(on, pods/len(on))}, percent)
	}

	// These must not scale down on a held value.
	allLost, dipped, skewed := app("all-lost", quiet, 4, alone), app("dipped", quiet, 8, well[0], late), app("skewed", steady, 4, well[1], busy)
	hpas := plainHPA(allLost.Name, resourceMetric) + plainHPA(dipped.Name, resourceMetric) +
		plainHPA(skewed.Name, resourceMetric, "behavior: {scaleDown: {stabilizationWindowSeconds: 60}}")

	// These must scale up with half of their pods lost.
	const (
		byMemory = `{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 50}}}`
		tooHigh  = `{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 99}}}`
	)
	memory, edited := app("memory", quiet, 4, well[2], early), app("edited", steady, 4, well[2], early)
	doubling := []*testbed.Workload{app("not-ready", steady, 4, well[2], notReady), app("twin", steady, 4, well[2], well[3])}
	hpas += plainHPA(memory.Name, byMemory) + plainHPA(edited.Name, tooHigh, "minReplicas: 4") + plainHPA("not-ready", resourceMetric) + plainHPA("twin", resourceMetric)
	for name, metrics := range map[string]string{
		"cpu":       resourceMetric,
		"average":   `{type: Resource, resource: {name: cpu, target: {type: AverageValue, averageValue: 50m}}}`,
		"container": `{type: ContainerResource, containerResource: {name: cpu, container: app, target: {type: Utilization, averageUtilization: 50}}}`,
		"several":   strings.Replace(byMemory, "50", "90", 1) + ", " + resourceMetric,
	} {
		doubling, hpas = append(doubling, app(name, steady, 4, well[3], early)), hpas+plainHPA(name, metrics)
	}
	ofPool := app("pool", steady, 4, well[3], early)

	// These have no fault, and must not overshoot.
	var healthy []*testbed.Workload
	for i := range 30 {
		w := app(fmt.Sprint("healthy-", i), steady, 4, well[i%4], well[(i+1+i/4%3)%4])
		healthy, hpas = append(healthy, w), hpas+plainHPA(w.Name, resourceMetric)
	}

	server := f.start(&testbed.Server{})
	f.aggregate(server)
	f.eventually(f.hpaIsGiven(f.controller, allLost, 4, 0), f.hpaIsGiven(f.controller, dipped, 8, 0))
	f.apply(hpas)
	began := time.Now()
	f.meanwhile(time.Second, f.hasReplicas(allLost, 4, 4), f.hasReplicas(dipped, 8, 8), f.hasReplicas(skewed, 4, 4))
	at := func(seconds time.Duration) { time.Sleep(time.Until(began.Add(seconds * time.Second))) }

	at(20)
	f.apply(poolKind) // after holdfast has read which kinds there are
	f.eventually(func(ctx context.Context) error { _, err := f.tryKubectl(ctx, "get", "pools"); return err })
	f.apply(pool)
	wedge(early)
	wedge(notReady)
	f.setCondition(notReady, corev1.NodeReady, corev1.ConditionUnknown, time.Now())

	at(45)
	setDemand(skewed, quiet)
	at(70)
	wedge(busy)
	busy.SetLoad(f.id, "skewed-1", "app", loadAt(2*steady-quiet))
	busy.SetLoad(f.id, "skewed-3", "app", loadAt(2*steady-quiet))
	for _, w := range healthy { // one by one, so that each meets the scrapes and the HPA at another phase
		setDemand(w, doubled)
		time.Sleep(time.Second / 2)
	}

	at(130)
	for _, w := range append(doubling, edited, ofPool) {
		setDemand(w, doubled)
	}
	memory.SetMemory(4 * 2 * loadAt(steady).Memory)

	at(190)
	f.expect(f.hasReplicas(edited, 4, 4), f.hpaIsGiven(f.controller, edited, 2, 0))
	f.apply(plainHPA(edited.Name, resourceMetric))
	f.within(slack, f.hpaIsGiven(f.controller, edited, 4, 2))

	at(240)
	wedge(alone)
	setDemand(allLost, steady)
	at(259)
	wedge(late)
	setDemand(dipped, steady)

	at(345) // the window that began with the HPAs has ended, and they have looked three times since
	t.Log(f.kubectl("get", "hpa").Stdout)
	for _, w := range slices.Concat(doubling, healthy, []*testbed.Workload{memory, edited}) {
		if err := f.hasReplicas(w, 7, 8)(t.Context()); err != nil {
			t.Error(err)
		}
	}
	if replicas := f.kubectl("get", "pool", "pool", "-o", "jsonpath={.spec.replicas}").Stdout; replicas != "7" && replicas != "8" {
		t.Errorf("the pool has %s replicas", replicas)
	}
	f.expect(f.hpaIsGiven(f.controller, ofPool, 4, 2), f.hpaIsGiven(f.interactive, ofPool, 4, 0), f.hpaIsGiven(f.client(f.bed.Config, "vpa-recommender"), ofPool, 2, 0))
}

// hpaIsGiven passes if the HPA's query, as sent by a client, gives so many pods, and so many of those are estimates.
func (f *fixture) hpaIsGiven(c client, w *testbed.Workload, pods, estimates int, warnings ...string) check {
	selector := "app%3D" + w.Name
	if w.Name == "pool" {
		selector = "app+in+(pool),!canary"
	}
	return func(ctx context.Context) error {
		got, err := c.raw(ctx, apiPath+"/namespaces/"+f.id+"/pods?labelSelector="+selector, "application/json")
		body, warned := string(got.body), strings.Join(got.header.Values("Warning"), "\n")
		if err == nil && (strings.Count(body, `"window"`) != pods || strings.Count(body, holdfast.AnnotationEstimated) != estimates ||
			slices.ContainsFunc(warnings, func(w string) bool { return !strings.Contains(warned, w) })) {
			return fmt.Errorf("want %d pods of %s with %d estimates and the warnings %q: %s %s", pods, w.Name, estimates, warnings, warned, body)
		}
		return err
	}
}

func TestWithoutItsPermissionsHoldfastLeavesLostPodsOut(t *testing.T) {
	f := newPrivateFixture(t)
	linux, win := f.addNode(kubeletsim.Node{Name: "linux"}), f.addNode(kubeletsim.Node{Name: "win", Windows: true})
	web := f.deploy(&testbed.Workload{Name: "web", Nodes: []*testbed.Node{linux, win, linux, win}}, doubled)
	f.apply(plainHPA(web.Name, resourceMetric)) // which asks the shared holdfast, and so gets nothing
	permitted := f.replica()
	confined := f.start(&testbed.Server{MetricsServerRBAC: true, Args: shortTimings("--node-selector=" + f.selector())})
	asHPA := func(server *testbed.Server) client { return f.client(server.Config, holdfast.AsHPA) }
	hpa := func(server *testbed.Server) client { return f.client(server.Config, controllerAgent) }
	counts := func(server *testbed.Server, pattern string) check {
		return func(ctx context.Context) error {
			got, err := f.direct(server).raw(ctx, "/metrics", "text/plain")
			if err == nil && !regexp.MustCompile(`(?m)^`+pattern).Match(got.body) {
				return fmt.Errorf("/metrics lacks %s", pattern)
			}
			return err
		}
	}
	const lacks = "it lacks list and watch on horizontalpodautoscalers"
	f.eventually(f.hpaIsGiven(asHPA(permitted), web, 4, 0), f.hpaIsGiven(asHPA(confined), web, 4, 0, holdfast.TargetsUnknown, lacks))

	wedge(win)
	f.eventually(f.hpaIsGiven(hpa(permitted), web, 4, 2), f.hpaIsGiven(hpa(confined), web, 2, 0))
	f.expect(
		f.hpaIsGiven(asHPA(permitted), web, 4, 2, "2 of 4 pods: lost, and estimated"),
		f.hpaIsGiven(asHPA(confined), web, 2, 0, "2 of 4 pods: lost, and left out as by metrics-server"),
		counts(permitted, `holdfast_hpa_targets_unknown 0`), counts(permitted, `holdfast_hpa_lost_pods_total\{outcome="estimated"\} [1-9]`),
		counts(confined, `holdfast_hpa_targets_unknown 1`), counts(confined, `holdfast_hpa_lost_pods_total\{outcome="left_out"\} [1-9]`),
	)
	if logged := linesWith(confined.Log(), "horizontalpodautoscalers"); len(logged) != 1 || !strings.Contains(logged[0], lacks) {
		t.Errorf("the log should name the permission once: %q", logged)
	}
}
