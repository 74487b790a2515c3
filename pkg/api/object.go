package api

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/metrics/pkg/apis/metrics"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

const (
	nodeKind = "NodeMetrics"
	podKind  = "PodMetrics"
	// resourceSwap is the usage key that kubectl top --show-swap reads.
	resourceSwap = "swap"
)

// item stands in for a NodeMetrics or a PodMetrics until it is encoded. It
// points at immutable data, where the real object is a dozen allocations.
type item struct {
	// Exactly one of node and pod is set.
	node  *sample.Node
	pod   *sample.Pod
	value *storage.Value
	// reason is empty when the value is fresh.
	reason sample.Reason
	// served is the moment of the request, in Unix seconds.
	served int64
}

// list stands in for a list of either kind.
type list struct {
	metav1.TypeMeta
	metav1.ListMeta
	Items []item

	itemKind string
}

func (it *item) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

func (it *item) DeepCopyObject() runtime.Object { return new(*it) }

func (l *list) DeepCopyObject() runtime.Object {
	return &list{ListMeta: *l.DeepCopy(), Items: slices.Clone(l.Items), itemKind: l.itemKind}
}

func (it *item) meta() *sample.Meta {
	if it.pod != nil {
		return &it.pod.Meta
	}
	return &it.node.Meta
}

func (it *item) nodeName() string {
	if it.pod != nil {
		return it.pod.Node
	}
	return it.node.Name
}

// annotations returns the item's marks, sorted by key. A fresh, reliable item has none.
func (it *item) annotations() sample.Labels {
	var marks sample.Labels
	if it.value.CPUUnreliable {
		marks = append(marks, sample.Label{Key: sample.AnnotationCPUUnreliable, Value: "true"})
	}
	if it.reason != "" {
		marks = append(marks,
			sample.Label{Key: sample.AnnotationStale, Value: "true"},
			sample.Label{Key: sample.AnnotationStaleReason, Value: string(it.reason)},
			sample.Label{Key: sample.AnnotationStaleSince, Value: it.value.StaleAt.UTC().Format(time.RFC3339)})
	}
	return marks
}

// GetObjectMeta serves the clients that ask for metadata only.
func (it *item) GetObjectMeta() metav1.Object { return new(it.objectMeta()) }

func (it *item) objectMeta() metav1.ObjectMeta {
	meta := it.meta()
	return metav1.ObjectMeta{
		Namespace:         meta.Namespace,
		Name:              meta.Name,
		CreationTimestamp: metav1.Unix(it.served, 0),
		Labels:            toMap(meta.Labels),
		Annotations:       toMap(it.annotations()),
	}
}

// typed builds the real object, in the group's internal version.
func (it *item) typed() runtime.Object {
	if it.pod != nil {
		return new(it.podMetrics())
	}
	return new(it.nodeMetrics())
}

func (l *list) typed() runtime.Object {
	if l.itemKind == podKind {
		return &metrics.PodMetricsList{ListMeta: l.ListMeta, Items: mapItems(l.Items, (*item).podMetrics)}
	}
	return &metrics.NodeMetricsList{ListMeta: l.ListMeta, Items: mapItems(l.Items, (*item).nodeMetrics)}
}

func mapItems[T any](items []item, convert func(*item) T) []T {
	converted := make([]T, len(items))
	for i := range items {
		converted[i] = convert(&items[i])
	}
	return converted
}

func (it *item) nodeMetrics() metrics.NodeMetrics {
	return metrics.NodeMetrics{
		ObjectMeta: it.objectMeta(),
		Timestamp:  metav1.NewTime(it.value.Timestamp),
		Window:     metav1.Duration{Duration: it.value.Window},
		Usage:      resourceList(it.value.Usage[0]),
	}
}

func (it *item) podMetrics() metrics.PodMetrics {
	pod := metrics.PodMetrics{
		ObjectMeta: it.objectMeta(),
		Timestamp:  metav1.NewTime(it.value.Timestamp),
		Window:     metav1.Duration{Duration: it.value.Window},
	}
	for _, usage := range it.value.Usage {
		pod.Containers = append(pod.Containers, metrics.ContainerMetrics{Name: usage.Name, Usage: resourceList(usage)})
	}
	return pod
}

func resourceList(usage storage.Usage) corev1.ResourceList {
	quantities := corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewScaledQuantity(usage.NanoCores, resource.Nano),
		corev1.ResourceMemory: *resource.NewQuantity(usage.MemoryBytes, resource.BinarySI),
	}
	if usage.SwapBytes != storage.NoSwap {
		quantities[resourceSwap] = *resource.NewQuantity(usage.SwapBytes, resource.BinarySI)
	}
	return quantities
}

func toMap(labels sample.Labels) map[string]string {
	if len(labels) == 0 {
		return nil
	}
	set := make(map[string]string, len(labels))
	for _, label := range labels {
		set[label.Key] = label.Value
	}
	return set
}
