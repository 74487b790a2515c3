package custom

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/holdfast-metrics/holdfast/test/golden"
)

// Clients rely on every name in these files.
func TestWireFormat(t *testing.T) {
	for name, query := range map[string]string{
		"estimated.json": "holdfast_cpu_utilization?pretty=true&labelSelector=app%3Dweb&metricLabelSelector=container%3Dapp",
		"stale.json":     "holdfast_memory_usage?pretty=true&labelSelector=",
	} {
		synctest.Test(t, func(t *testing.T) {
			lostOn := map[string]string{"estimated.json": wedged, "stale.json": blip}[name]
			a := newAPI(pod{node: healthy, percent: 90}, pod{node: lostOn, percent: 20})
			r := httptest.NewRequest(http.MethodGet, "/apis/custom.metrics.k8s.io/v1beta2/namespaces/ns/pods/*/"+query, nil)
			info, err := (&request.RequestInfoFactory{APIPrefixes: sets.NewString("apis")}).NewRequestInfo(r)
			if err != nil {
				t.Fatal(err)
			}
			w := httptest.NewRecorder()
			a.handler(newCodecs())(w, r.WithContext(request.WithRequestInfo(t.Context(), info)))
			golden.Expect(t, name, w.Body.String())
		})
	}
}
