package encoding

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/metrics/pkg/apis/metrics"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/health"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// The kinds of item.
const (
	NodeKind = "NodeMetrics"
	PodKind  = "PodMetrics"
)

// resourceSwap is the usage key that kubectl top --show-swap reads.
const resourceSwap = "swap"

// Item stands in for a NodeMetrics or a PodMetrics until it is encoded. It
// points at immutable data, where the real object is a dozen allocations.
type Item struct {
	// Exactly one of Node and Pod is set.
	Node  *cluster.Node
	Pod   *cluster.Pod
	Value *storage.Value
	// Reason is empty when the value is fresh.
	Reason holdfast.Reason
	// Served is the moment of the request.
	Served time.Time
	// Withheld marks a pod that controllers no longer get. Only tables show it.
	Withheld bool
	// Estimated marks a pod whose value was worked out for the HPA.
	Estimated bool
	// Snapshot is the node's, and Health assesses it. Only tables of nodes need them.
	Snapshot *storage.Snapshot
	Health   *health.Tracker
}

// List stands in for a list of either kind.
type List struct {
	metav1.TypeMeta
	metav1.ListMeta
	Items []Item

	ItemKind string
	Shape    Shape
}

// GetObjectKind is empty, because the encoder names the kind.
func (it *Item) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject shares what the item points at, which is immutable.
func (it *Item) DeepCopyObject() runtime.Object { return new(*it) }

// DeepCopyObject shares what the items point at, which is immutable.
func (l *List) DeepCopyObject() runtime.Object {
	return &List{ListMeta: *l.DeepCopy(), Items: slices.Clone(l.Items), ItemKind: l.ItemKind, Shape: l.Shape}
}

// Meta returns the node's or the pod's metadata.
func (it *Item) Meta() *cluster.Meta {
	if it.Pod != nil {
		return &it.Pod.Meta
	}
	return &it.Node.Meta
}

// NodeName returns the node whose kubelet gave the value.
func (it *Item) NodeName() string {
	if it.Pod != nil {
		return it.Pod.Node
	}
	return it.Node.Name
}

// annotations returns the item's marks, sorted by key. A fresh, reliable item has none.
func (it *Item) annotations() cluster.Labels {
	var marks cluster.Labels
	if it.Value.CPUUnreliable {
		marks = append(marks, cluster.Label{Key: holdfast.AnnotationCPUUnreliable, Value: "true"})
	}
	if it.Estimated {
		marks = append(marks, cluster.Label{Key: holdfast.AnnotationEstimated, Value: "true"})
	}
	if it.Value.MemoryEstimated() {
		marks = append(marks, cluster.Label{Key: holdfast.AnnotationMemoryEstimated, Value: "true"})
	}
	if it.Value.MemoryUnreliable {
		marks = append(marks, cluster.Label{Key: holdfast.AnnotationMemoryUnreliable, Value: "true"})
	}
	if exporter := it.Value.Exporter(); exporter != "" {
		marks = append(marks, cluster.Label{Key: holdfast.AnnotationSource, Value: exporter})
	}
	if it.Reason != "" {
		marks = append(marks,
			cluster.Label{Key: holdfast.AnnotationStale, Value: "true"},
			cluster.Label{Key: holdfast.AnnotationStaleReason, Value: string(it.Reason)},
			cluster.Label{Key: holdfast.AnnotationStaleSince, Value: it.Value.StaleAt.UTC().Format(time.RFC3339)})
	}
	return marks
}

// GetObjectMeta serves the clients that ask for metadata only.
func (it *Item) GetObjectMeta() metav1.Object { return new(it.objectMeta()) }

func (it *Item) objectMeta() metav1.ObjectMeta {
	meta := it.Meta()
	return metav1.ObjectMeta{
		Namespace:         meta.Namespace,
		Name:              meta.Name,
		CreationTimestamp: metav1.NewTime(it.Served),
		Labels:            toMap(meta.Labels),
		Annotations:       toMap(it.annotations()),
	}
}

// Typed builds the real object, in the group's internal version.
func (it *Item) Typed() runtime.Object {
	if it.Pod != nil {
		return new(it.podMetrics())
	}
	return new(it.nodeMetrics())
}

// Typed builds the real list, in the group's internal version.
func (l *List) Typed() runtime.Object {
	if l.ItemKind == PodKind {
		return &metrics.PodMetricsList{ListMeta: l.ListMeta, Items: mapItems(l.Items, (*Item).podMetrics)}
	}
	return &metrics.NodeMetricsList{ListMeta: l.ListMeta, Items: mapItems(l.Items, (*Item).nodeMetrics)}
}

func mapItems[T any](items []Item, convert func(*Item) T) []T {
	converted := make([]T, len(items))
	for i := range items {
		converted[i] = convert(&items[i])
	}
	return converted
}

func (it *Item) nodeMetrics() metrics.NodeMetrics {
	return metrics.NodeMetrics{
		ObjectMeta: it.objectMeta(),
		Timestamp:  metav1.NewTime(it.Value.Timestamp),
		Window:     metav1.Duration{Duration: it.Value.Window},
		Usage:      it.resourceList(it.Value.Usage[0]),
	}
}

func (it *Item) podMetrics() metrics.PodMetrics {
	pod := metrics.PodMetrics{
		ObjectMeta: it.objectMeta(),
		Timestamp:  metav1.NewTime(it.Value.Timestamp),
		Window:     metav1.Duration{Duration: it.Value.Window},
	}
	for _, usage := range it.Value.Usage {
		pod.Containers = append(pod.Containers, metrics.ContainerMetrics{Name: usage.Name, Usage: it.resourceList(usage)})
	}
	return pod
}

func (it *Item) resourceList(usage storage.Usage) corev1.ResourceList {
	quantities := corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewScaledQuantity(usage.NanoCores, resource.Nano),
		corev1.ResourceMemory: *resource.NewQuantity(usage.MemoryBytes, resource.BinarySI),
	}
	if it.Value.MemoryUnreliable {
		delete(quantities, corev1.ResourceMemory)
	}
	if usage.SwapBytes != storage.NoSwap {
		quantities[resourceSwap] = *resource.NewQuantity(usage.SwapBytes, resource.BinarySI)
	}
	return quantities
}

func toMap(labels cluster.Labels) map[string]string {
	if len(labels) == 0 {
		return nil
	}
	set := make(map[string]string, len(labels))
	for _, label := range labels {
		set[label.Key] = label.Value
	}
	return set
}
