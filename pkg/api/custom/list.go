package custom

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/metrics/pkg/apis/custom_metrics/v1beta2"

	"github.com/holdfast-metrics/holdfast/pkg/api"
	"github.com/holdfast-metrics/holdfast/pkg/api/autoscaler"
	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

// figure is what one pod gets, in the metric's unit.
type figure struct {
	pod   *autoscaler.Pod
	value float64
}

// list answers a query. The protocol has a list even for one pod.
func (g group) list(ctx context.Context, q query) (*v1beta2.MetricValueList, error) {
	pods, now, err := g.api.Siblings(ctx, q.pods)
	if err != nil {
		return nil, err
	}
	if len(pods) == 0 && q.pods.Name != "" {
		return nil, notFound("no pod %q is running in the namespace %q", q.pods.Name, q.pods.Namespace)
	}
	if q.pods.Labels.Empty() { // only a selector says which pods do the same work
		for i := range pods {
			autoscaler.Estimate(pods[i:i+1], now)
		}
	} else {
		autoscaler.Estimate(pods, now)
	}
	g.api.Account(ctx, pods)

	var figures []figure
	var firstAbsent string
	for i := range pods {
		if value, err := q.metric.measure(&pods[i]); err == nil {
			figures = append(figures, figure{&pods[i], value})
		} else if firstAbsent == "" {
			firstAbsent = pods[i].Name + " " + err.Error()
		}
	}
	audience := api.AudienceOf(ctx)
	if firstAbsent != "" {
		why := fmt.Sprintf("no %s for %d of %d pods: %s", q.metric.name, len(pods)-len(figures), len(pods), firstAbsent)
		if len(figures) == 0 {
			// The HPA fails on an empty list as well, but repeats a status in its conditions and Events.
			return nil, notFound("%s", why)
		}
		if audience.Warned {
			warning.AddWarning(ctx, "", why)
		}
	}
	if q.metric.ofRequest && audience.HPA {
		q.metric.matchResourceMetric(figures, pods)
	}

	list := &v1beta2.MetricValueList{Items: make([]v1beta2.MetricValue, len(figures))}
	for i, f := range figures {
		list.Items[i] = q.metric.item(f)
	}
	return list, nil
}

// measure returns what a pod gets. The error says why that is nothing, and follows the pod's name.
func (m metric) measure(p *autoscaler.Pod) (float64, error) {
	switch {
	case m.Container != "" && len(p.Containers) > 0 && p.ContainerIndex(m.Container) < 0:
		return 0, fmt.Errorf("has no container %q", m.Container)
	case m.ofRequest && m.Request(p.Pod) <= 0:
		return 0, fmt.Errorf("lacks a %s request", m.Resource)
	case p.Outcome == autoscaler.TooNew, p.Given != nil && m.Resource == corev1.ResourceCPU && p.WasStarting(p.Given):
		return 0, errors.New("is still starting") // the HPA has no such rule of its own for a Pods metric
	case p.Given == nil && p.View.Cause == "":
		return 0, fmt.Errorf("is on the node %s, which is not scraped", p.Node)
	case p.Given == nil:
		return 0, fmt.Errorf("has no current value (%s)", p.View.Cause.Reason())
	}
	use, known := m.Use(p.Given)
	if !known {
		return 0, fmt.Errorf("has no %s figure from its kubelet", m.Resource)
	}
	if m.ofRequest {
		return percent(use, m.Request(p.Pod)), nil
	}
	return use, nil
}

func (m metric) item(f figure) v1beta2.MetricValue {
	item := v1beta2.MetricValue{
		DescribedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: f.pod.Namespace, Name: f.pod.Name},
		Metric:          v1beta2.MetricIdentifier{Name: m.name},
		Timestamp:       metav1.NewTime(f.pod.Given.Timestamp),
		Value:           m.quantity(f.value),
	}
	if m.Resource == corev1.ResourceCPU {
		item.WindowSeconds = new(int64(f.pod.Given.Window.Round(time.Second) / time.Second))
	}
	label := func(key, value string) {
		item.Metric.Selector = metav1.AddLabelToSelector(cmp.Or(item.Metric.Selector, &metav1.LabelSelector{}), key, value)
	}
	if f.pod.Outcome == autoscaler.Estimated {
		label(holdfast.AnnotationEstimated, "true")
	}
	if f.pod.IsGivenStale() {
		label(holdfast.AnnotationStale, "true")
	}
	if m.Container != "" {
		label(holdfast.ContainerLabel, m.Container)
	}
	return item
}
