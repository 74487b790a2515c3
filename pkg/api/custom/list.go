package custom

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/metrics/pkg/apis/custom_metrics/v1beta2"

	"github.com/holdfast-metrics/holdfast/pkg/api/audience"
	"github.com/holdfast-metrics/holdfast/pkg/api/overload"
	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
)

// list answers a query. The protocol has a list even for one pod.
func (a *API) list(ctx context.Context, q query) (*v1beta2.MetricValueList, error) {
	pods, err := a.find(ctx, q)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	answers := make([]answer, len(pods))
	for i, pod := range pods {
		answers[i] = q.metric.measure(a.Store, pod, now)
	}
	// Only a selector says which pods do the same work.
	if !q.pods.Labels.Empty() {
		estimate(answers)
	}

	list := &v1beta2.MetricValueList{Items: make([]v1beta2.MetricValue, 0, len(answers))}
	var firstAbsent *answer
	for i := range answers {
		if answers[i].absent == nil {
			list.Items = append(list.Items, q.metric.item(&answers[i]))
		} else if firstAbsent == nil {
			firstAbsent = &answers[i]
		}
	}
	if firstAbsent == nil {
		return list, nil
	}
	why := fmt.Sprintf("no %s for %d of %d pods: %s %v", q.metric.name, len(pods)-len(list.Items), len(pods), firstAbsent.pod.Name, firstAbsent.absent)
	if len(list.Items) == 0 {
		// The HPA fails on an empty list as well, but repeats a status in its conditions and Events.
		return nil, notFound("%s", why)
	}
	if audience.From(ctx).Warned {
		warning.AddWarning(ctx, "", why)
	}
	return list, nil
}

// find returns the pods that a query selects. If they turn out to be many, it waits for a turn and then looks anew.
func (a *API) find(ctx context.Context, q query) (pods []*cluster.Pod, err error) {
	if err := a.CheckOpen(); err != nil {
		return nil, err
	}
	for pod := range a.Cluster.Pods(q.pods) {
		if len(pods) == overload.LargeList {
			if err := a.Turns.Take(ctx); err != nil {
				return nil, err
			}
			return slices.Collect(a.Cluster.Pods(q.pods)), nil
		}
		pods = append(pods, pod)
	}
	if len(pods) == 0 && q.pods.Name != "" {
		return nil, notFound("no pod %q is running in the namespace %q", q.pods.Name, q.pods.Namespace)
	}
	return pods, nil
}

func (m metric) item(a *answer) v1beta2.MetricValue {
	item := v1beta2.MetricValue{
		DescribedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: a.pod.Namespace, Name: a.pod.Name},
		Metric:          v1beta2.MetricIdentifier{Name: m.name},
		Timestamp:       metav1.NewTime(a.to),
		Value:           m.quantity(a.value),
	}
	if m.resource == corev1.ResourceCPU {
		item.WindowSeconds = new(int64(a.to.Sub(a.from).Round(time.Second) / time.Second))
	}
	if m.container != "" || a.mark != "" {
		item.Metric.Selector = &metav1.LabelSelector{}
		metav1.AddLabelToSelector(item.Metric.Selector, a.mark, "true") // which does nothing for an empty key
		if m.container != "" {
			metav1.AddLabelToSelector(item.Metric.Selector, holdfast.ContainerLabel, m.container)
		}
	}
	return item
}
