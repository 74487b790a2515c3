//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"slices"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

// autoscaled is a Deployment of four, with an HPA whose target is the pods' request.
// No controller makes pods for it: the tests do, and read the HPA's verdict from its scale.
const autoscaled = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 4
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: app, image: localhost/workload:1}]}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 1
  maxReplicas: 20
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 100}}}]
  # By default the HPA at most doubles, which would hide a value that is too high.
  behavior: {scaleUp: {policies: [{type: Pods, value: 20, periodSeconds: 1}]}}
`

// webPods returns standard pods of the Deployment that use the given multiple of their target.
func (f *fixture) webPods(timesTarget float64, names ...string) (pods []kubeletsim.Pod, subjects []subject) {
	for _, name := range names {
		pod := f.pod(name)
		pod.Labels = map[string]string{"app": "web"}
		for i := range pod.Containers {
			pod.Containers[i].RequestCores = pod.Containers[i].Load.Cores / timesTarget
		}
		pods, subjects = append(pods, pod), append(subjects, f.controller.pod(name))
	}
	return pods, subjects
}

func (f *fixture) scaledTo(counts ...int32) check {
	return func(ctx context.Context) error {
		scale, err := f.bed.Client.AppsV1().Deployments(f.id).GetScale(ctx, "web", metav1.GetOptions{})
		if err == nil && !slices.Contains(counts, scale.Spec.Replicas) {
			return fmt.Errorf("the Deployment has %d replicas, want %v", scale.Spec.Replicas, counts)
		}
		return err
	}
}

func (f *fixture) scalingActive(status corev1.ConditionStatus, reason string) check {
	return func(ctx context.Context) error {
		hpa, err := f.bed.Client.AutoscalingV2().HorizontalPodAutoscalers(f.id).Get(ctx, "web", metav1.GetOptions{})
		if err == nil && !slices.ContainsFunc(hpa.Status.Conditions, func(c autoscalingv2.HorizontalPodAutoscalerCondition) bool {
			return c.Type == autoscalingv2.ScalingActive && c.Status == status && c.Reason == reason
		}) {
			return fmt.Errorf("the HPA's conditions are %+v, want ScalingActive %s for %s", hpa.Status.Conditions, status, reason)
		}
		return err
	}
}

// With the two Windows pods missing, the HPA would count them as idle and stay at four.
func TestHPAScalesUpThroughAFlappingWindowsNode(t *testing.T) {
	f := newFixture(t)
	linuxPods, onLinux := f.webPods(2, "web-0", "web-1")
	windowsPods, onWindows := f.webPods(2, "web-2", "web-3")
	f.addNode(kubeletsim.Node{Name: "linux", Pods: linuxPods})
	f.addNode(kubeletsim.Node{Name: "win", Windows: true, Pods: windowsPods, Faults: kubeletsim.Faults{
		Replies: []kubeletsim.ReplyFault{{When: kubeletsim.EveryOther(resolution), RuntimeError: true}},
	}})
	f.eventually(right(onLinux...), right(onWindows...))

	f.apply(autoscaled)
	f.eventually(f.scaledTo(8, 9))
	// Stabilization is off, so one look without the Windows pods could undo it.
	f.throughout(4*resolution, f.scaledTo(8, 9), right(onWindows...))
	t.Log(f.kubectl("get", "hpa").Stdout)
}

// Held values that are below the target could only cost replicas.
func TestHPAReportsMissingMetricsWhileAllItsPodsAreLost(t *testing.T) {
	f := newFixture(t)
	names := []string{"web-0", "web-1", "web-2", "web-3"}
	// Anything from 0.76 to 1.1 times the target keeps four replicas.
	pods, subjects := f.webPods(0.85, names...)
	win := f.addNode(kubeletsim.Node{Name: "win", Windows: true, Pods: pods})
	f.eventually(fresh(subjects...))
	f.apply(autoscaled)
	active := f.scalingActive(corev1.ConditionTrue, "ValidMetricFound")
	f.eventually(active)
	f.meanwhile(pollInterval, f.scaledTo(4))

	wedge(win)
	f.eventually(stale(holdfast.ReasonTimeout, subjects...))
	missing := f.scalingActive(corev1.ConditionFalse, "FailedGetResourceMetric")
	f.eventually(missing)
	f.throughout(resolution, missing, f.inTop("pods", names...))

	win.Heal()
	f.eventually(active)
}
