//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/metadata"
	metricsv1 "k8s.io/metrics/pkg/apis/metrics/v1"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
	"k8s.io/metrics/pkg/client/clientset/versioned/scheme"

	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
	"github.com/holdfast-metrics/holdfast/test/testbed"
)

// addShop adds node a with the pods db and web-1, and node b with web-2, and waits for their values.
// Node a and the pod db use swap.
func (f *fixture) addShop() (a, b *testbed.Node) {
	f.t.Helper()
	pod := func(name, app string) kubeletsim.Pod {
		p := f.pod(name)
		p.Labels = map[string]string{"app": app, "test": f.id}
		return p
	}
	db := pod("db", "db")
	db.Containers[0].Load.Swap = 16 * kubeletsim.MiB
	a = f.addNode(kubeletsim.Node{
		Name: "a", Labels: map[string]string{"zone": "east"}, Pods: []kubeletsim.Pod{db, pod("web-1", "web")},
		Load: kubeletsim.Load{Cores: 1, Memory: 2 * kubeletsim.GiB, Swap: 48 * kubeletsim.MiB},
	})
	b = f.addNode(kubeletsim.Node{Name: "b", Labels: map[string]string{"zone": "west"}, Pods: []kubeletsim.Pod{pod("web-2", "web")}})
	f.eventually(fresh(f.interactive.node(a), f.interactive.node(b), f.interactive.pod("db"), f.interactive.pod("web-1"), f.interactive.pod("web-2")))
	return a, b
}

// gist reduces a reply to its kind, names and memory, which unlike CPU and times are the same in every reply.
func gist(object runtime.Object) string {
	switch o := object.(type) {
	case *metricsv1beta1.NodeMetrics:
		return fmt.Sprint("v1beta1 ", o.Name, " ", o.Labels["zone"], " ", o.Usage.Memory())
	case *metricsv1.NodeMetrics:
		return fmt.Sprint("v1 ", o.Name, " ", o.Labels["zone"], " ", o.Usage.Memory())
	case *metricsv1beta1.PodMetrics:
		return fmt.Sprint("v1beta1 ", o.Name, " ", o.Labels["app"], " ", o.Containers[0].Name, " ", o.Containers[0].Usage.Memory())
	case *metricsv1.PodMetrics:
		return fmt.Sprint("v1 ", o.Name, " ", o.Labels["app"], " ", o.Containers[0].Name, " ", o.Containers[0].Usage.Memory())
	}
	var items []string
	if err := meta.EachListItem(object, func(item runtime.Object) error {
		items = append(items, gist(item))
		return nil
	}); err != nil {
		return err.Error()
	}
	return "[" + strings.Join(items, ", ") + "]"
}

func TestVersionsAndEncodings(t *testing.T) {
	f := newFixture(t)
	a, b := f.addShop()
	for _, version := range []string{"v1beta1", "v1"} {
		nodeA, nodeB := version+" "+a.Name()+" east 2Gi", version+" "+b.Name()+" west 2Gi"
		db, web1, web2 := version+" db db app 64Mi", version+" web-1 web app 64Mi", version+" web-2 web app 64Mi"
		for path, want := range map[string]string{
			"/nodes/" + a.Name():                   nodeA,
			"/nodes?labelSelector=" + f.selector(): "[" + nodeA + ", " + nodeB + "]",
			"/namespaces/" + f.id + "/pods/db":     db,
			"/namespaces/" + f.id + "/pods":        "[" + db + ", " + web1 + ", " + web2 + "]",
			"/pods?labelSelector=" + f.selector():  "[" + db + ", " + web1 + ", " + web2 + "]",
		} {
			path = "/apis/metrics.k8s.io/" + version + path
			for _, mediaType := range []string{runtime.ContentTypeJSON, runtime.ContentTypeYAML, runtime.ContentTypeProtobuf} {
				got, err := f.controller.raw(t.Context(), path, mediaType)
				must(t, err)
				if got.status != http.StatusOK || got.header.Get("Content-Type") != mediaType {
					t.Fatalf("%s as %s: status %d, type %s: %s", path, mediaType, got.status, got.header.Get("Content-Type"), got.body)
				}
				info, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), mediaType)
				object, err := runtime.Decode(info.StrictSerializer, got.body)
				must(t, err)
				if gist(object) != want {
					t.Errorf("%s as %s is %s, want %s", path, mediaType, gist(object), want)
				}
			}
		}
	}
}

func TestSelectors(t *testing.T) {
	f := newFixture(t)
	a, b := f.addShop()
	for _, test := range []struct{ args, want string }{
		{"nodemetrics --selector=zone=west," + f.selector(), b.Name()},
		{"nodemetrics --field-selector=metadata.name=" + a.Name(), a.Name()},
		{"podmetrics --selector=app=web", "web-1 web-2"},
		{"podmetrics --selector=app!=web", "db"},
		{"podmetrics --selector=app=none", ""},
		{"podmetrics --field-selector=metadata.name!=db", "web-1 web-2"},
		{"podmetrics --field-selector=spec.nodeName=" + a.Name(), "db web-1"},
		{"podmetrics.v1beta1.metrics.k8s.io --selector=app=web --field-selector=spec.nodeName=" + b.Name(), "web-2"},
		{"podmetrics --all-namespaces --field-selector=metadata.namespace=" + f.id, "db web-1 web-2"},
		{"podmetrics --field-selector=metadata.namespace=elsewhere", ""},
	} {
		if got := f.kubectl(strings.Fields("get --output=jsonpath={.items[*].metadata.name} " + test.args)...).Stdout; got != test.want {
			t.Errorf("kubectl get %s gives %q, want %q", test.args, got, test.want)
		}
	}
}

func TestBadRequests(t *testing.T) {
	f := newFixture(t)
	for path, want := range map[string]int{
		"/pods?labelSelector=app%20in%20(":          http.StatusBadRequest,
		"/nodes?labelSelector=%3D%3D":               http.StatusBadRequest,
		"/pods?fieldSelector=metadata.name":         http.StatusBadRequest,
		"/pods?fieldSelector=status.phase%3DFailed": http.StatusBadRequest,
		"/nodes?fieldSelector=spec.nodeName%3Da":    http.StatusBadRequest,
		"/pods?limit=1&continue=rubbish":            http.StatusBadRequest,
		"/nodes/no-such-node":                       http.StatusNotFound,
		"/nodes/no-such-node/diagnosis":             http.StatusNotFound,
		"/namespaces/default/pods/no-such-pod":      http.StatusNotFound,
		"/pods?watch=true":                          http.StatusMethodNotAllowed,
	} {
		got, err := f.interactive.raw(t.Context(), apiPath+path, runtime.ContentTypeJSON)
		must(t, err)
		if got.status != want {
			t.Errorf("%s gives %d, want %d: %s", path, got.status, want, got.body)
		}
	}
	out, _ := f.tryKubectl(t.Context(), "get", "podmetrics", "--field-selector=status.phase=Running")
	f.mentions(out.Stderr, "BadRequest", "status.phase")
}

func TestTables(t *testing.T) {
	f := newFixture(t)
	a, _ := f.addShop()
	for args, want := range map[string]string{
		"get nodemetrics " + a.Name():          `NAME CPU MEMORY WINDOW AGE STATUS ` + a.Name() + ` (9|10)\d\dm 2048Mi \d+s \d+s Fresh`,
		"get podmetrics db":                    `NAME CPU MEMORY WINDOW AGE STATUS db [23]\d\dm 96Mi \d+s \d+s Fresh`,
		"get podmetrics db --output=wide":      `NAME CPU MEMORY WINDOW AGE STATUS NODE SOURCE db [23]\d\dm 96Mi \d+s \d+s Fresh ` + a.Name() + ` (resource|summary)`,
		"get podmetrics db --show-labels":      `NAME .* LABELS db .* app=db,` + f.selector(),
		"top node --no-headers " + a.Name():    a.Name() + ` (9|10)\d\dm 2\d% 2048Mi 12%`,
		"top pod db --no-headers --containers": `db app [12]\d\dm 64Mi db proxy (9|1\d)\dm 32Mi`,
		"top pod db --no-headers --show-swap":  `db [23]\d\dm 96Mi 16Mi`,
		"top node --show-swap " + a.Name():     `NAME .* SWAP\(bytes\) .* 2048Mi 12% 48Mi 4%`,
	} {
		got := strings.Join(strings.Fields(f.kubectl(strings.Fields(args)...).Stdout), " ")
		if !regexp.MustCompile("^" + want + "$").MatchString(got) {
			t.Errorf("kubectl %s prints %q, want %q", args, got, want)
		}
	}
}

func TestPartialObjectMetadata(t *testing.T) {
	f := newFixture(t)
	a, _ := f.addShop()
	client, err := metadata.NewForConfig(f.bed.Config)
	must(t, err)

	node, err := client.Resource(metricsv1.SchemeGroupVersion.WithResource("nodes")).Get(t.Context(), a.Name(), metav1.GetOptions{})
	must(t, err)
	if diff := cmp.Diff(a.Node().Labels, node.Labels); diff != "" {
		t.Errorf("the node's labels, over protobuf (-want +got):\n%s", diff)
	}

	list, err := getJSON[metav1.PartialObjectMetadataList](t.Context(), f.controller,
		apiPath+"/namespaces/"+f.id+"/pods", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1")
	must(t, err)
	got := []string{list.Kind}
	for _, item := range list.Items {
		got = append(got, item.Kind+" "+item.Name)
	}
	want := []string{"PartialObjectMetadataList", "PartialObjectMetadata db", "PartialObjectMetadata web-1", "PartialObjectMetadata web-2"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the list of pods (-want +got):\n%s", diff)
	}
}
