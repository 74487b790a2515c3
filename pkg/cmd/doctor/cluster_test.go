package doctor

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

const (
	pathV1beta1     = "/apis/apiregistration.k8s.io/v1/apiservices/v1beta1.metrics.k8s.io"
	pathV1          = "/apis/apiregistration.k8s.io/v1/apiservices/v1.metrics.k8s.io"
	pathService     = "/api/v1/namespaces/kube-system/services/holdfast"
	pathEndpoints   = "/apis/discovery.k8s.io/v1/namespaces/kube-system/endpointslices"
	pathPods        = "/api/v1/namespaces/kube-system/pods"
	pathNodes       = "/api/v1/nodes"
	pathDiscovery   = "/apis/metrics.k8s.io/v1beta1"
	pathV1Discovery = "/apis/metrics.k8s.io/v1"
	pathNodeMetrics = pathDiscovery + "/nodes"
	pathPodMetrics  = pathDiscovery + "/pods"
)

func pathDiagnosis(node string) string { return pathNodeMetrics + "/" + node + "/diagnosis" }

// cluster is a kube-apiserver, as a handler for each path. Any other path is not found.
type cluster map[string]http.HandlerFunc

// healthyCluster has two fresh nodes, a and b.
func healthyCluster() cluster {
	return cluster{
		pathV1beta1:        registration("holdfast", ""),
		pathService:        text(`{"spec":{"selector":{"app":"holdfast"}}}`),
		pathEndpoints:      endpoints(`{"addresses":["192.0.2.1"]}`),
		pathDiscovery:      text(`{"resources":[{"name":"nodes"},{"name":"nodes/diagnosis"}]}`),
		pathNodes:          items("a", "b"),
		pathNodeMetrics:    table(entry{name: "a"}, entry{name: "b"}),
		pathPodMetrics:     table(entry{name: "web", node: "a"}),
		pathDiagnosis("a"): diagnosed(holdfast.StateFresh, "", ""),
	}
}

func (c cluster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	if handler := c[r.URL.Path]; handler != nil {
		handler(w, r)
		return
	}
	refusal(http.StatusNotFound)(w, r)
}

// examine runs the doctor on the cluster with some of its paths replaced.
func examine(t *testing.T, node string, changes cluster) *Report {
	t.Helper()
	return examineAt(t, serve(t, changes), node)
}

func serve(t *testing.T, changes cluster) *rest.Config {
	t.Helper()
	c := healthyCluster()
	for path, handler := range changes {
		c[path] = handler
	}
	server := httptest.NewServer(c)
	t.Cleanup(server.Close)
	return &rest.Config{Host: server.URL}
}

func examineAt(t *testing.T, config *rest.Config, node string) *Report {
	t.Helper()
	return judge(gather(t.Context(), connect(t, config), Subject{Node: node}))
}

func connect(t *testing.T, config *rest.Config) *client.Client {
	t.Helper()
	c, err := client.New(config, "doctor", nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func (r *Report) printed(format string) string {
	var out strings.Builder
	_ = r.print(&out, format) // A strings.Builder does not fail.
	return out.String()
}

func (r *Report) Text() string { return r.printed("text") }

func expectReport(t *testing.T, report *Report, verdict Verdict, phrases ...string) {
	t.Helper()
	if report.Verdict != verdict {
		t.Errorf("verdict is %s, want %s:\n%s", report.Verdict, verdict, report.Text())
	}
	for _, phrase := range phrases {
		if !strings.Contains(report.Text(), phrase) {
			t.Errorf("the report lacks %q:\n%s", phrase, report.Text())
		}
	}
}

func expectSilence(t *testing.T, report *Report, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(report.Text(), phrase) {
			t.Errorf("the report has %q:\n%s", phrase, report.Text())
		}
	}
}

func expectEqual[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func text(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, body) }
}

func encoded[T any](body T) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(body) }
}

func refusal(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(code)
		_, _ = fmt.Fprintf(w, `{"kind":"Status","apiVersion":"v1","status":"Failure","code":%d,"message":"refused with %[1]d"}`, code)
	}
}

// selecting fails a request with any other label selector.
func selecting(selector string, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("labelSelector") != selector {
			refusal(http.StatusBadRequest)(w, r)
			return
		}
		next(w, r)
	}
}

// registration is an APIService, which is available unless a reason is given.
func registration(service, reason string) http.HandlerFunc {
	status := "True"
	if reason != "" {
		status = "False"
	}
	return text(fmt.Sprintf(`{"spec":{"service":{"namespace":"kube-system","name":%q}},`+
		`"status":{"conditions":[{"type":"Available","status":%q,"reason":%q,"message":"words"}]}}`, service, status, reason))
}

// endpoints gives each endpoint a slice of its own.
func endpoints(each ...string) http.HandlerFunc {
	for i := range each {
		each[i] = `{"endpoints":[` + each[i] + `]}`
	}
	return selecting("kubernetes.io/service-name=holdfast", text(`{"items":[`+strings.Join(each, ",")+`]}`))
}

func pods(each ...corev1.Pod) http.HandlerFunc {
	return selecting("app=holdfast", encoded(corev1.PodList{Items: each}))
}

func items(names ...string) http.HandlerFunc {
	var list metav1.PartialObjectMetadataList
	for _, name := range names {
		list.Items = append(list.Items, metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	return encoded(list)
}

type entry struct {
	namespace, name, node, problem, os, exporter string
	annotations                                  map[string]string
}

func stale() map[string]string {
	return map[string]string{holdfast.AnnotationStale: "true", holdfast.AnnotationStaleReason: "Timeout"}
}

// table serves one row a page, and only to an interactive client. One that asks for no table gets the names.
func table(entries ...entry) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.UserAgent(), "holdfast/") {
			refusal(http.StatusNotAcceptable)(w, r)
			return
		}
		at, _ := strconv.Atoi(r.FormValue("continue"))
		if at >= len(entries) {
			items()(w, r)
			return
		}
		e := entries[at]
		if !strings.Contains(r.Header.Get("Accept"), "as=Table") {
			items(e.name)(w, r)
			return
		}
		answer := metav1.Table{ColumnDefinitions: []metav1.TableColumnDefinition{{Name: "Name"}, {Name: "Node"}, {Name: "Problem"}, {Name: "Exporter"}}}
		object := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
			Namespace: e.namespace, Name: e.name, Annotations: e.annotations, Labels: map[string]string{corev1.LabelOSStable: e.os},
		}}
		answer.Rows = []metav1.TableRow{{Cells: []any{e.name, e.node, e.problem, e.exporter}, Object: runtime.RawExtension{Object: object}}}
		if at+1 < len(entries) {
			answer.Continue = strconv.Itoa(at + 1)
		}
		encoded(answer)(w, r)
	}
}
