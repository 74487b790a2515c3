package client

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/holdfast-metrics/holdfast/pkg/api/overload"
)

func connect(t *testing.T, handler http.HandlerFunc) *Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	c, err := New(&rest.Config{Host: server.URL}, "test", nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func TestEveryPageIsReadAndNoneIsALargeList(t *testing.T) {
	pages := map[string]string{
		"":  `{"metadata":{"continue":"b"},"columnDefinitions":[{"name":"Node"}],"rows":[{"cells":["n"],"object":{"metadata":{"name":"a"}}}]}`,
		"b": `{"metadata":{"continue":"c"},"columnDefinitions":[{"name":"Node"}],"rows":[{"cells":["<none>"],"object":{"metadata":{"name":"b"}}}]}`,
		"c": `{"items":[{"metadata":{"name":"c"}}]}`,
	}
	c := connect(t, func(w http.ResponseWriter, r *http.Request) {
		if limit, _ := strconv.Atoi(r.FormValue("limit")); limit < 1 || limit > overload.LargeList || r.FormValue("labelSelector") != "app" {
			t.Errorf("asked for %s", r.URL)
		}
		fmt.Fprint(w, pages[r.FormValue("continue")])
	})
	var got []string
	err := Each(t.Context(), c, Query{Version: "v1", Resource: "pods", Labels: "app", As: Table}, func(pod *metav1.PartialObjectMetadata, cells Cells) {
		got = append(got, pod.Name+":"+cells.Text("node"))
	})
	if diff := cmp.Diff([]string{"a:n", "b:", "c:"}, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestBuiltInListsAreReadAsProtobuf(t *testing.T) {
	c := connect(t, func(w http.ResponseWriter, r *http.Request) {
		preferred, _, _ := strings.Cut(r.Header.Get("Accept"), ",")
		w.Header().Set("Content-Type", preferred)
		encoder := scheme.Codecs.EncoderForVersion(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), corev1.SchemeGroupVersion)
		fmt.Fprint(w, runtime.EncodeOrDie(encoder, &corev1.PodList{Items: make([]corev1.Pod, 2)}))
	})
	pods := 0
	err := EachPage(t.Context(), c, Query{Version: "v1", Resource: "pods", As: Protobuf}, func(page *corev1.PodList) { pods += len(page.Items) })
	if err != nil || pods != 2 {
		t.Errorf("got %d pods and %v", pods, err)
	}
}

func TestARefusalNamesThePermission(t *testing.T) {
	c := connect(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no\x1b[2J", http.StatusForbidden) })
	_, err := List[corev1.Pod](t.Context(), c, Query{Group: "apps", Version: "v1", Namespace: "shop", Resource: "replicasets"})
	if want := "You lack list on replicasets in the API group apps in the namespace shop."; Fix(err) != want || strings.Contains(err.Error(), "\x1b") {
		t.Errorf("got %q and %q, want %q", err, Fix(err), want)
	}
}

func TestFindGroup(t *testing.T) {
	const beta, v1, own = "metrics.k8s.io/v1beta1", "metrics.k8s.io/v1", "holdfast-metrics.github.io/v1"
	for _, test := range []struct {
		servers map[string]string
		want    string
		answers bool
	}{
		{map[string]string{beta: "holdfast", v1: "holdfast", own: "holdfast"}, beta, true},
		{map[string]string{beta: "other", own: "holdfast"}, own, true},
		{map[string]string{beta: "other", v1: "holdfast", own: "holdfast"}, own, true},
		{map[string]string{beta: "other", v1: "holdfast"}, v1, true},
		{map[string]string{beta: "other", v1: "holdfast", own: "down"}, v1, true},
		{map[string]string{beta: "other", v1: "down", own: "down"}, own, false},
		{map[string]string{beta: "other", v1: "other"}, beta, false},
		{nil, beta, false},
	} {
		c := connect(t, func(w http.ResponseWriter, r *http.Request) {
			switch test.servers[strings.TrimPrefix(r.URL.Path, "/apis/")] {
			case "holdfast":
				fmt.Fprint(w, `{"resources":[{"name":"nodes"},{"name":"nodes/diagnosis"}]}`)
			case "other":
				fmt.Fprint(w, `{"resources":[{"name":"nodes"}]}`)
			case "down":
				w.WriteHeader(http.StatusServiceUnavailable)
			default:
				w.WriteHeader(http.StatusNotFound)
			}
		})
		if got, err := c.FindGroup(t.Context()); got.String() != test.want || (err == nil) != test.answers {
			t.Errorf("with %v: got %s, %v; want %s, %t", test.servers, got, err, test.want, test.answers)
		}
	}
}
