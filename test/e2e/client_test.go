//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	metricsclient "k8s.io/metrics/pkg/client/clientset/versioned/typed/metrics/v1beta1"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/test/testbed"
)

const (
	interactiveAgent = "kubectl/v1.34.3 (linux/amd64)"
	controllerAgent  = "kube-controller-manager/v1.34.3 (linux/amd64) kubernetes/horizontal-pod-autoscaler"

	apiPath = "/apis/metrics.k8s.io/v1beta1"
)

// client reads metrics under one User-Agent. Tests poll with it, since
// starting kubectl ten times a second would starve a small machine.
type client struct {
	metrics   metricsclient.MetricsV1beta1Interface
	http      *http.Client
	host      string
	namespace string
}

func (f *fixture) client(config *rest.Config, userAgent string) client {
	f.t.Helper()
	config = rest.CopyConfig(config)
	config.UserAgent, config.WarningHandler, config.ContentType = userAgent, rest.NoWarnings{}, runtime.ContentTypeProtobuf
	httpClient, err := rest.HTTPClientFor(config)
	must(f.t, err)
	metrics, err := metricsclient.NewForConfigAndClient(config, httpClient)
	must(f.t, err)
	return client{metrics: metrics, http: httpClient, host: config.Host, namespace: f.id}
}

// direct returns an interactive client for one replica.
func (f *fixture) direct(server *testbed.Server) client {
	f.t.Helper()
	return f.client(server.Config, interactiveAgent)
}

// value is what is served for a node or a pod.
type value struct {
	MilliCores  int64
	Timestamp   time.Time
	Annotations map[string]string
}

// subject is a node or a pod, as one client sees it.
type subject struct {
	name string
	// milliCores is its true load.
	milliCores int64
	get        func(context.Context) (value, error)
}

func (c client) node(node *testbed.Node) subject {
	return subject{"node " + node.Name(), nodeMilliCores, func(ctx context.Context) (value, error) {
		m, err := c.metrics.NodeMetricses().Get(ctx, node.Name(), metav1.GetOptions{})
		if err != nil {
			return value{}, err
		}
		return value{m.Usage.Cpu().MilliValue(), m.Timestamp.Time, m.Annotations}, nil
	}}
}

func (c client) pod(name string) subject {
	return subject{"pod " + name, podMilliCores, func(ctx context.Context) (value, error) {
		m, err := c.metrics.PodMetricses(c.namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return value{}, err
		}
		v := value{Timestamp: m.Timestamp.Time, Annotations: m.Annotations}
		for _, container := range m.Containers {
			v.MilliCores += container.Usage.Name(corev1.ResourceCPU, "").MilliValue()
		}
		return v, nil
	}}
}

// read returns what is served now, and ends the test if nothing is.
func (f *fixture) read(s subject) value {
	f.t.Helper()
	v, err := s.get(f.t.Context())
	must(f.t, err)
	return v
}

// reply is an HTTP response with its body read.
type reply struct {
	status int
	header http.Header
	body   []byte
}

func (c client) raw(ctx context.Context, path, accept string) (reply, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.host+path, nil)
	if err != nil {
		return reply{}, err
	}
	request.Header.Set("Accept", accept)
	response, err := c.http.Do(request)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, body}, err
}

func getJSON[T any](ctx context.Context, c client, path, accept string) (T, error) {
	var decoded T
	r, err := c.raw(ctx, path, accept)
	if err != nil {
		return decoded, err
	}
	if r.status != http.StatusOK {
		return decoded, fmt.Errorf("%s gave status %d: %s", path, r.status, r.body)
	}
	return decoded, json.Unmarshal(r.body, &decoded)
}

func diagnosisPath(node *testbed.Node) string {
	return apiPath + "/nodes/" + node.Name() + "/diagnosis"
}

func (c client) diagnosis(ctx context.Context, node *testbed.Node) (holdfast.Diagnosis, error) {
	return getJSON[holdfast.Diagnosis](ctx, c, diagnosisPath(node), runtime.ContentTypeJSON)
}

// rows splits kubectl's table into cells, by the first of them. The heading is under "NAME".
func rows(table string) map[string][]string {
	cells := map[string][]string{}
	for line := range strings.Lines(table) {
		if fields := strings.Fields(line); len(fields) > 0 {
			cells[fields[0]] = fields[1:]
		}
	}
	return cells
}
