package top

import (
	"time"

	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	metricsv1 "k8s.io/metrics/pkg/apis/metrics/v1"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
)

// row is a node, a pod, a container, or a total of pods.
type row struct {
	names
	figures figures
	marks
	// owner is a pod's controller, or the pod itself. It is zero unless the Pod was listed.
	owner client.Owner
	// containers are a pod's own rows, if they were asked for. members are a total's pods.
	containers, members []*row
}

// names say what a row is about. They are part of the JSON output.
type names struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	Container string `json:"container,omitempty"`
	Node      string `json:"node,omitempty"`
	Pods      *tally `json:"pods,omitempty"`
}

// marks say how far a value can be trusted. A container has its pod's. They are part of the JSON output.
type marks struct {
	State  holdfast.State `json:"state"`
	Status string         `json:"status"`
	// NodeInTrouble is set if a value is fresh only because something stands in for the kubelet's own stats.
	NodeInTrouble bool              `json:"nodeInTrouble,omitempty"`
	Problem       string            `json:"problem,omitempty"`
	Source        string            `json:"source,omitempty"`
	AgeSeconds    figure            `json:"ageSeconds"`
	Timestamp     time.Time         `json:"timestamp,omitzero"`
	Annotations   map[string]string `json:"annotations,omitempty"`
	// age is holdfast's own, such as 2d3h. The timestamp cannot give it, because that is on the kubelet's clock.
	age string
}

// metrics is a NodeMetrics or a PodMetrics.
type metrics struct {
	Metadata   metav1.ObjectMeta            `json:"metadata"`
	Timestamp  time.Time                    `json:"timestamp"`
	Usage      corev1.ResourceList          `json:"usage"`
	Containers []metricsv1.ContainerMetrics `json:"containers"`
}

func (o *Options) rowOf(m *metrics, cells client.Cells) *row {
	r := &row{names: names{Namespace: m.Metadata.Namespace, Name: m.Metadata.Name}, figures: usageIn(m.Usage), marks: marksOf(m, cells)}
	if o.Resource == client.Pods {
		r.Node = cells.Text(holdfast.ColumnNode)
	}
	for _, c := range m.Containers {
		container := row{names: r.names, figures: usageIn(c.Usage), marks: r.marks}
		container.Container = holdfast.Printable(c.Name) // It may come from a kubelet.
		r.figures.add(&container.figures)
		if o.Containers {
			r.containers = append(r.containers, new(container))
		}
	}
	return r
}

func marksOf(value *metrics, cells client.Cells) marks {
	m := marks{
		State: holdfast.StateFresh, Timestamp: value.Timestamp, Annotations: value.Metadata.Annotations,
		Status: cells.Text(holdfast.ColumnStatus), Problem: cells.Text(holdfast.ColumnProblem),
		Source: cells.Text(holdfast.ColumnSource), age: cells.Text(holdfast.ColumnAge),
	}
	if age, err := model.ParseDuration(m.age); err == nil { // Unlike time's, it knows days and years.
		m.AgeSeconds = exactly(time.Duration(age).Seconds())
	}
	switch {
	case m.Annotations[holdfast.AnnotationStale] != "":
		m.State = holdfast.StateStale
	case m.Source != "" && m.Source != holdfast.SourceResource && m.Source != holdfast.SourceSummary:
		m.NodeInTrouble, m.Status = true, "Live, but the node is in trouble"
		if m.Problem != "" {
			m.Status += " (" + m.Problem + ")"
		}
	}
	return m
}

func missing(name types.NamespacedName) *row {
	return &row{names: names{Namespace: name.Namespace, Name: name.Name}, marks: marks{State: holdfast.StateMissing, Status: string(holdfast.StateMissing)}}
}

// parts returns a total's pods, or else the row itself.
func (r *row) parts() []*row {
	if r.members != nil {
		return r.members
	}
	return []*row{r}
}

// percent compares usage with another amount. It counts only the parts that have both, so that a missing pod does not make a total look idle.
func (r *row) percent(id resourceID, of amount) figure {
	var used, whole float64
	for _, part := range r.parts() {
		if f := &part.figures[id]; f[usage].known && f[of].value != 0 {
			used, whole = used+f[usage].value, whole+f[of].value
		}
	}
	if whole == 0 {
		return figure{}
	}
	return exactly(100 * id.rounded(used) / whole)
}
