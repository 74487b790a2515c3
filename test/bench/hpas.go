package main

import (
	"context"
	"fmt"
	"io"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
	"github.com/holdfast-metrics/holdfast/test/testbed"
)

// wedge is what holdfast and its commands cost in a cluster that has HPAs, and whose Windows nodes wedge.
type wedge struct {
	calmQuery, wedgedQuery cost
	// onset lasts from the HPAs' creation until each is given estimates, and so includes the first reading of their targets.
	onset, lasting traffic

	topJSON, topYAML float64 // peak memory, in bytes
	doctor           traffic
}

func (w workload) hpas() int { return min(500, w.deployments()) }

// scaled returns the Deployment of the nth HPA.
func (w workload) scaled(n int) int { return n % w.hpas() * w.deployments() / w.hpas() }

// runWedge takes the figures, and heals the nodes again. Meanwhile each Deployment has one lost pod in ten.
func (t *trial) runWedge(ctx context.Context) (_ *wedge, err error) {
	w := &wedge{}
	if w.calmQuery, err = t.repeat(ctx, "calm-query", t.span(), t.scaledQuery(0)); err != nil {
		return nil, err
	}
	if w.onset, err = t.trafficDuring(ctx, holdfastAccount, t.createHPAs, t.setWindows(kubeletsim.Hung, 1)); err != nil {
		return nil, err
	}
	wedged := *t // whose idle CPU is not the calm one
	wedged.warmUp, wedged.rounds = 0, 1
	if w.lasting, err = t.trafficDuring(ctx, holdfastAccount, wedged.idle, func(ctx context.Context) (err error) {
		w.wedgedQuery, err = wedged.repeat(ctx, "wedged-query", t.span(), t.scaledQuery(1))
		return err
	}); err != nil {
		return nil, err
	}
	if w.doctor, err = t.trafficOfDoctor(ctx, nodeName(firstWindowsNode)); err != nil {
		return nil, err
	}
	if err := t.setWindows(kubeletsim.Healthy, 0)(ctx); err != nil {
		return nil, err
	}
	if w.topJSON, err = t.peakOfTop(ctx, "json"); err != nil {
		return nil, err
	}
	w.topYAML, err = t.peakOfTop(ctx, "yaml")
	return w, err
}

// createHPAs gives them a target that any load is above, so that lost pods are served.
func (t *trial) createHPAs(ctx context.Context) error {
	t.progress("creating %d HPAs", t.hpas())
	for n := range t.hpas() {
		deployment := t.scaled(n)
		meta, labels := metav1.ObjectMeta{Namespace: namespaceOf(deployment), Name: appName(deployment)}, map[string]string{"app": appName(deployment)}
		if _, err := t.bed.Client.AppsV1().Deployments(meta.Namespace).Create(ctx, &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(podsPerDeployment)), Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}},
			},
		}}, metav1.CreateOptions{}); err != nil {
			return err
		}
		target := autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: new(resource.MustParse("1m"))}
		hpa := &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: meta, Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: meta.Name},
			MaxReplicas:    podsPerDeployment,
			Metrics: []autoscalingv2.MetricSpec{{
				Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{Name: corev1.ResourceCPU, Target: target},
			}},
		}}
		if _, err := t.bed.Client.AutoscalingV2().HorizontalPodAutoscalers(meta.Namespace).Create(ctx, hpa, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	return nil
}

// setWindows sets the runtime of the Windows nodes, and waits until every HPA is given so many estimates.
func (t *trial) setWindows(runtime kubeletsim.Runtime, estimates int) phase {
	return func(ctx context.Context) error {
		t.progress("changing the Windows nodes' runtime, until each HPA gets %d estimates", estimates)
		for n, kubelet := range t.kubelets {
			if isWindows(n) {
				kubelet.SetFaults(kubeletsim.Faults{Runtime: runtime})
			}
		}
		query := t.scaledQuery(estimates)
		for n := range t.hpas() {
			if err := testbed.Await(ctx, func(ctx context.Context) error { return query(ctx, n) }); err != nil {
				return err
			}
		}
		return nil
	}
}

// scaledQuery is that of each HPA in turn. It fails unless it gets every pod, with so many of them estimated.
func (t *trial) scaledQuery(wantEstimated int) request {
	return func(ctx context.Context, n int) error {
		var list metrics.PodMetricsList
		path := deploymentPath(namespaceOf(t.scaled(n)), t.scaled(n))
		if err := t.controller.decode(ctx, path, protobufFormat, &list); err != nil {
			return err
		}
		estimated := 0
		for _, pod := range list.Items {
			if metav1.HasAnnotation(pod.ObjectMeta, holdfast.AnnotationEstimated) {
				estimated++
			}
		}
		if len(list.Items) != podsPerDeployment || estimated != wantEstimated {
			return fmt.Errorf("%s gave %d pods with %d estimated, not %d with %d", path, len(list.Items), estimated, podsPerDeployment, wantEstimated)
		}
		return nil
	}
}

func (w *wedge) print(out io.Writer, load workload) error {
	const mostPerSecond = 5
	rate := func(name string, t traffic) []string {
		return []string{
			name, fmt.Sprintf("%.1f a second", t.perSecond()), fmt.Sprintf("%d in %s", t.requests, seconds(t.wall.Seconds())), "",
			judged(fmt.Sprint("< ", mostPerSecond), t.perSecond() < mostPerSecond),
		}
	}
	return printTable(out, [][]string{
		{fmt.Sprintf("%d HPAs, and a tenth of the nodes wedged", load.hpas()), "", "", "ratio", "target"},
		row{name: "CPU for one HPA query (a pod lost, none)", unit: milliseconds, target: 2}.cells(false, w.wedgedQuery.cpu, w.calmQuery.cpu),
		rate("requests to kube-apiserver, as it reads the targets", w.onset),
		rate("  from then on", w.lasting),
		row{name: "peak memory of top pods -A (YAML, JSON)", unit: mebibytes, target: 2}.cells(false, w.topYAML, w.topJSON),
		{fmt.Sprintf("requests of doctor NODE, with %d pods", load.podsPerNode), fmt.Sprint(w.doctor.requests), "in " + seconds(w.doctor.wall.Seconds()), "", ""},
	})
}
