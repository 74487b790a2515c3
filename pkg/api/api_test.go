package api

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/warning"

	"github.com/holdfast-metrics/holdfast/pkg/api/encoding"
	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/health"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

const (
	kubectl    = "kubectl/v1.34.3 (linux/amd64)"
	controller = "kube-controller-manager/v1.34.3 (linux/amd64) kubernetes/abc/horizontal-pod-autoscaler"
)

// newAPI serves nodes that last answered the given time ago, or never if that is
// negative. Each has one pod in namespace a and one in b, named after the node.
func newAPI(silentFor map[string]time.Duration) *API {
	objects := cluster.New()
	store := storage.NewStore(storage.Policy{
		Resolution: 15 * time.Second, RequestTimeout: 10 * time.Second, StaleHold: time.Hour, ControllerHold: 90 * time.Second,
	})
	var allNodes []*cluster.Node
	var allPods []*cluster.Pod
	for name, silence := range silentFor {
		then := time.Now().Add(-silence)
		point := source.Point{Time: then, CPUCores: source.Reported(0.1865), Memory: source.Reported(2051.9 * (1 << 20))}
		node, reading := &cluster.Node{Meta: cluster.Meta{Name: name}}, &source.Reading{Endpoint: source.Summary, Node: point}
		var pods []*cluster.Pod
		for _, namespace := range []string{"a", "b"} {
			pods = append(pods, &cluster.Pod{Ready: true, Meta: cluster.Meta{Namespace: namespace, Name: name}, Node: name})
			reading.Instances = append(reading.Instances, source.Instance{Namespace: namespace, Pod: name, Container: "app", Point: point})
		}
		slot := store.Open(node)
		snapshot, _ := slot.Load().Merge(reading, source.Status{}, pods, then)
		if silence < 0 {
			var status source.Status
			status.Endpoints[source.Resource].Failure = source.NewFailure(holdfast.CauseUntrustedCertificate, "the kubelet's own words")
			snapshot = slot.Load().WithStatus(status)
		}
		slot.Update(func(*storage.Snapshot) *storage.Snapshot { return snapshot })
		allNodes, allPods = append(allNodes, node), append(allPods, pods...)
	}
	objects.Load(allNodes, allPods)
	a := New(Config{InteractiveClients: []string{"kubectl", "Mozilla"}, Warnings: true}, objects, health.NewTracker(store), prometheus.NewRegistry())
	a.Open()
	return a
}

func mixedAPI() *API {
	return newAPI(map[string]time.Duration{"fresh": 0, "blip": time.Minute, "wedged": 10 * time.Minute, "never": -1})
}

type warnings []string

func (w *warnings) AddWarning(_, text string) {
	if text != "" {
		*w = append(*w, text)
	}
}

// asking returns the context of a request in a namespace from that User-Agent.
func asking(a *API, userAgent, namespace string) (ctx context.Context, _ *warnings) {
	r, recorded := httptest.NewRequest(http.MethodGet, "/", nil), &warnings{}
	r.Header.Set("User-Agent", userAgent)
	a.WithAudience(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { ctx = r.Context() })).ServeHTTP(nil, r)
	return warning.WithWarningRecorder(request.WithNamespace(ctx, namespace), recorded), recorded
}

func listed(ctx context.Context, t *testing.T, lister rest.Lister, options metainternalversion.ListOptions) (names string, _ *encoding.List) {
	t.Helper()
	object, err := lister.List(ctx, &options)
	if err != nil {
		t.Fatal(err)
	}
	for _, it := range object.(*encoding.List).Items {
		names += " " + strings.TrimPrefix(it.Meta().Namespace+"/"+it.Meta().Name, "/")
	}
	return strings.TrimSpace(names), object.(*encoding.List)
}

func TestWhoSeesWhat(t *testing.T) {
	const told = "stale metrics from blip (60s old, Timeout), wedged (10m old, Timeout); no metrics from never (TLS); see holdfast doctor"
	const toldOfWithheld = "stale metrics from blip (60s old, Timeout); no metrics from never (TLS); no metrics for some pods on wedged (Timeout); see holdfast doctor"
	for userAgent, isInteractive := range map[string]bool{
		kubectl: true, "kubectl.exe/v1.34.3": true, "mozilla/5.0": true, "kubectl": true, "kubectl.1.34/v1.34.3": true, "kubectl-v1.30/v1": true,
		controller: false, "": false, "kubectl-operator/v1": false, "kubectl-view_allocations/v1": false, "Go-http-client/2.0 kubectl/v1": false,
	} {
		synctest.Test(t, func(t *testing.T) {
			a := mixedAPI()
			wantPods, wantWarnings := "a/blip a/fresh", warnings{told, toldOfWithheld}
			switch {
			case isInteractive:
				wantPods, wantWarnings = "a/blip a/fresh a/wedged", warnings{told, told}
			case userAgent == controller:
				wantWarnings = warnings{}
			}
			nodeCtx, nodeWarnings := asking(a, userAgent, "")
			podCtx, podWarnings := asking(a, userAgent, "a")
			gotNodes, _ := listed(nodeCtx, t, &nodes{api: a}, metainternalversion.ListOptions{})
			gotPods, _ := listed(podCtx, t, &pods{api: a}, metainternalversion.ListOptions{})
			if gotNodes != "blip fresh wedged" || gotPods != wantPods {
				t.Errorf("%q is served nodes %q and pods %q", userAgent, gotNodes, gotPods)
			}
			if diff := cmp.Diff(wantWarnings, append(*nodeWarnings, *podWarnings...)); diff != "" {
				t.Errorf("%q: %s", userAgent, diff)
			}
			if _, err := (&pods{api: a}).Get(podCtx, "wedged", nil); apierrors.IsNotFound(err) == isInteractive {
				t.Errorf("%q gets the wedged pod with error %v", userAgent, err)
			}
		})
	}
}

func TestMarksAndTable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := mixedAPI()
		a.config.Warnings = false
		ctx, recorded := asking(a, kubectl, "")
		_, l := listed(ctx, t, &nodes{api: a}, metainternalversion.ListOptions{})
		want := map[string]string{"holdfast/stale": "true", "holdfast/stale-reason": "Timeout", "holdfast/stale-since": "1999-12-31T23:59:25Z"}
		if diff := cmp.Diff(want, l.Items[0].GetObjectMeta().GetAnnotations()); diff != "" {
			t.Error(diff)
		}
		if marks := l.Items[1].GetObjectMeta().GetAnnotations(); marks != nil || len(*recorded) != 0 {
			t.Errorf("a fresh node has marks %v, and warnings that are off give %v", marks, *recorded)
		}

		table, err := eitherKind{}.ConvertToTable(ctx, l, nil)
		if err != nil {
			t.Fatal(err)
		}
		const rows = "[blip 187m 2051Mi 10s 60s Stale (Timeout) blip summary NoAnswer <none>] [fresh 187m 2051Mi 10s 0s Fresh fresh summary <none> <none>]"
		if got := fmt.Sprint(table.Rows[0].Cells, table.Rows[1].Cells); got != rows {
			t.Errorf("the rows are %s", got)
		}

		_, l = listed(ctx, t, &pods{api: a}, metainternalversion.ListOptions{})
		if table, err = (eitherKind{}).ConvertToTable(ctx, l, nil); err != nil {
			t.Fatal(err)
		}
		const status = 5
		if blip, wedged := table.Rows[0].Cells[status], table.Rows[2].Cells[status]; blip != "Stale (Timeout)" || wedged != "Stale (Timeout), withheld from autoscalers" {
			t.Errorf("a pod within the controllers' hold is %q, and one past it %q", blip, wedged)
		}
	})
}

func TestFieldSelectors(t *testing.T) {
	a := mixedAPI()
	for _, test := range []struct{ namespace, selector, want string }{
		{"", "spec.nodeName=blip", "a/blip b/blip"},
		{"", "spec.nodeName!=blip,metadata.namespace==b", "b/fresh b/wedged"},
		{"", "metadata.name=fresh", "a/fresh b/fresh"},
		{"", "metadata.name=fresh,metadata.name=blip", ""},
		{"", "spec.nodeName=", ""},
		{"a", "metadata.namespace=b", ""},
		{"a", "metadata.namespace!=a", ""},
	} {
		ctx, _ := asking(a, kubectl, test.namespace)
		if got, _ := listed(ctx, t, &pods{api: a}, metainternalversion.ListOptions{FieldSelector: fields.ParseSelectorOrDie(test.selector)}); got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

func TestPages(t *testing.T) {
	options := metainternalversion.ListOptions{Limit: 2}
	var got []string
	var tokens []string
	for range 5 {
		a := mixedAPI() // each page comes from another replica
		ctx, _ := asking(a, controller, "")
		names, page := listed(ctx, t, &pods{api: a}, options)
		got, options.Continue = append(got, names), page.Continue
		if page.Continue == "" {
			break
		}
		tokens = append(tokens, page.Continue)
	}
	if diff := cmp.Diff([]string{"a/blip a/fresh", "b/blip b/fresh"}, got); diff != "" {
		t.Fatal(diff)
	}

	a := mixedAPI()
	for name, test := range map[string]struct {
		lister           rest.Lister
		namespace, token string
	}{
		"not base64":        {&pods{api: a}, "", "%%%"},
		"not a token":       {&pods{api: a}, "", "aGVsbG8"},
		"another resource":  {&nodes{api: a}, "", tokens[0]},
		"another namespace": {&pods{api: a}, "b", tokens[0]},
	} {
		ctx, _ := asking(a, controller, test.namespace)
		if _, err := test.lister.List(ctx, &metainternalversion.ListOptions{Continue: test.token}); !apierrors.IsBadRequest(err) {
			t.Errorf("%s: error %v, want 400", name, err)
		}
	}
}

func TestTheWarningStaysShort(t *testing.T) {
	for _, nameLength := range []int{5, 45, 253} {
		silence := map[string]time.Duration{}
		for i := range 40 {
			silence[fmt.Sprintf("%02d%s", i, strings.Repeat("x", nameLength-2))] = time.Duration(i%2)*time.Minute - 1
		}
		a := newAPI(silence)
		ctx, recorded := asking(a, kubectl, "")
		listed(ctx, t, &pods{api: a}, metainternalversion.ListOptions{})
		if len(*recorded) != 1 {
			t.Fatalf("got warnings %q, want one", *recorded)
		}
		if text := (*recorded)[0]; len(text) > 255 || !strings.HasPrefix(text, "stale metrics from 01xxx") || !strings.Contains(text, " more; no metrics from ") {
			t.Errorf("with names of %d characters the warning has %d: %s", nameLength, len(text), text)
		}
	}
}

func TestNothingIsServedBeforeTheClusterIsKnown(t *testing.T) {
	a := mixedAPI()
	a.open.Store(false)
	if _, err := (&nodes{api: a}).List(t.Context(), &metainternalversion.ListOptions{}); !apierrors.IsServiceUnavailable(err) {
		t.Errorf("error %v, want 503", err)
	}
}
