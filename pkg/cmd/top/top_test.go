package top

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
)

const (
	discoveryPath = "/apis/metrics.k8s.io/v1beta1"
	tableColumns  = `"columnDefinitions":[{"name":"Age"},{"name":"Status"},{"name":"Node"},{"name":"Source"},{"name":"Problem"}]`
)

// answers is a cluster with what the end-to-end tests have no cheap way to get: an exporter, a hostile name, and a value that is days old.
func answers() map[string]string {
	return map[string]string{
		discoveryPath: `{"resources":[{"name":"nodes/diagnosis"}]}`,
		discoveryPath + "/nodes": `{` + tableColumns + `,"rows":[
			{"cells":["5s","Fresh","a","resource","<none>"],"object":{"metadata":{"name":"a"},"usage":{"cpu":"290m","memory":"1Gi"}}},
			{"cells":["5s","Fresh","b","windows-exporter","RuntimeHung"],"object":{"metadata":{"name":"b"},"usage":{"cpu":"1n","memory":"1Gi"}}}]}`,
		"/api/v1/nodes": `{"items":[{"metadata":{"name":"a"},"status":{"allocatable":{"cpu":"1","memory":"4Gi"},"capacity":{"cpu":"2","memory":"8Gi"}}}]}`,
		discoveryPath + "/namespaces/n/pods": `{` + tableColumns + `,"rows":[
			{"cells":["2d3h","Stale (Timeout)","a","resource"],"object":{"metadata":{"namespace":"n","name":"old","annotations":{"holdfast/stale":"true"}},
				"containers":[{"name":"x\u001b[2J","usage":{"cpu":"100m","memory":"10Mi"}}]}},
			{"cells":["9m5s","Fresh","b","windows-exporter"],"object":{"metadata":{"namespace":"n","name":"vague"},
				"containers":[{"name":"app","usage":{"cpu":"200m"}}]}}]}`,
		"/api/v1/namespaces/n/pods": `{"items":[
			{"metadata":{"namespace":"n","name":"old"},"spec":{"nodeName":"a","containers":[{"resources":{"requests":{"cpu":"200m"},"limits":{"cpu":"1"}}}]}},
			{"metadata":{"namespace":"n","name":"lost"},"spec":{"nodeName":"a","containers":[{"resources":{"requests":{"cpu":"1e12"}}}]}},
			{"metadata":{"namespace":"n","name":"leaving","deletionTimestamp":"2026-01-01T00:00:00Z"}}]}`,
	}
}

func serve(t *testing.T, handler http.HandlerFunc) *rest.Config {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return &rest.Config{Host: server.URL}
}

func answer(w http.ResponseWriter, r *http.Request) {
	fmt.Fprint(w, cmp.Or(answers()[r.URL.Path], "{}"))
}

func TestAWatchOutlivesAnOutage(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var rounds atomic.Int32
	config := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == discoveryPath+"/nodes" {
			switch rounds.Add(1) {
			case 2:
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			case 4:
				interrupt()
			}
			w.Header().Set("Warning", `299 - "take care"`)
		}
		answer(w, r)
	})
	var out, notes strings.Builder
	err := Run(ctx, config, Options{Kind: Nodes, Watch: true, Output: outputYAML}, &out, &notes)
	if err != nil || strings.Count(out.String(), "name: a\n") != 2 || strings.Count(out.String(), "---\n") != 1 ||
		strings.Count(notes.String(), "Error:") != 1 || strings.Count(notes.String(), "Warning: take care") != 2 {
		t.Errorf("got %v,\n%s\n%s", err, &out, &notes)
	}
}
