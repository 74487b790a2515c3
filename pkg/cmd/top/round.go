package top

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	metricsv1 "k8s.io/metrics/pkg/apis/metrics/v1"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
)

// round is one reading of the cluster.
type round struct {
	Options
	client   *client.Client
	warnings *warnings
	// wide is isWide, which is too slow to ask for each pod.
	wide bool
}

// warnings gathers the server's warnings and top's own, each once.
type warnings struct {
	mu    sync.Mutex
	texts []string
}

// HandleWarningHeader implements rest.WarningHandler.
func (w *warnings) HandleWarningHeader(code int, _, text string) {
	const kubernetesWarning = 299
	if code == kubernetesWarning && text != "" {
		w.add(holdfast.Printable(text))
	}
}

func (w *warnings) add(text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Contains(w.texts, text) {
		w.texts = append(w.texts, text)
	}
}

// take returns the warnings so far, and forgets them.
func (w *warnings) take() (texts []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	texts, w.texts = w.texts, nil
	return texts
}

// tolerate turns a missing permission into a warning that says what it costs. It returns any other error.
func (r *round) tolerate(err error, cost string) error {
	if client.Status(err) != http.StatusForbidden {
		return err
	}
	r.warnings.add(client.Fix(err) + " " + cost)
	return nil
}

// metrics is a NodeMetrics or a PodMetrics.
type metrics struct {
	Metadata struct {
		Namespace   string            `json:"namespace"`
		Name        string            `json:"name"`
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata"`
	Timestamp  time.Time                    `json:"timestamp"`
	Usage      corev1.ResourceList          `json:"usage"`
	Containers []metricsv1.ContainerMetrics `json:"containers"`
}

// values returns a row for each node or pod that holdfast serves.
func (r *round) values(ctx context.Context) (map[types.NamespacedName]*row, error) {
	group, err := r.client.FindGroup(ctx)
	if err != nil {
		return nil, err
	}
	rows := map[types.NamespacedName]*row{}
	q := client.Query{
		Group: group.Group, Version: group.Version, Namespace: r.Namespace, Resource: string(r.Kind),
		Labels: r.LabelSelector, Fields: r.fields(), As: client.TableOfObjects,
	}
	err = client.Each(ctx, r.client, q, func(m *metrics, cells client.Cells) {
		value := r.rowOf(m, cells)
		rows[value.NamespacedName] = value
	})
	if client.Status(err) == http.StatusForbidden && r.Kind == Pods && r.Namespace == "" {
		return nil, fmt.Errorf("%w; name a namespace with -n", err)
	}
	return rows, err
}

func (r *round) rowOf(m *metrics, cells client.Cells) *row {
	value := &row{
		NamespacedName: types.NamespacedName{Namespace: m.Metadata.Namespace, Name: m.Metadata.Name},
		measures:       measuresOf(m.Usage),
		marks: marks{
			state: holdfast.StateFresh, timestamp: m.Timestamp, annotations: m.Metadata.Annotations,
			age: cells.Text("Age"), source: cells.Text("Source"), status: cells.Text("Status"), problem: cells.Text("Problem"),
		},
	}
	if value.annotations[holdfast.AnnotationStale] != "" {
		value.state = holdfast.StateStale
	}
	if r.Kind == Pods {
		value.node = cells.Text("Node")
	}
	for _, container := range m.Containers {
		used := measuresOf(container.Usage)
		value.measures.add(&used)
		if r.Containers {
			value.containers = append(value.containers,
				&row{NamespacedName: value.NamespacedName, container: container.Name, node: value.node, measures: used, marks: value.marks})
		}
	}
	return value
}

func (r *round) eachMetadata(ctx context.Context, q client.Query, visit func(*metav1.ObjectMeta)) error {
	q.As = client.ProtobufMetadata
	return client.EachPage(ctx, r.client, q, func(page *metav1.PartialObjectMetadataList) {
		for i := range page.Items {
			visit(&page.Items[i].ObjectMeta)
		}
	})
}

func (r *round) eachPod(ctx context.Context, q client.Query, visit func(*corev1.Pod)) error {
	q.As = client.Protobuf
	return client.EachPage(ctx, r.client, q, func(page *corev1.PodList) {
		for i := range page.Items {
			visit(&page.Items[i])
		}
	})
}
