package kubeletsim_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

func replies(faults ...kubeletsim.ReplyFault) kubeletsim.Node {
	return kubeletsim.Node{Faults: kubeletsim.Faults{Replies: faults}}
}

func TestRuntimeFailures(t *testing.T) {
	type answer struct {
		After  time.Duration
		Status int
		Says   bool
	}
	for name, test := range map[string]struct {
		runtime  kubeletsim.Runtime
		endpoint kubeletsim.Endpoint
		text     string
		want     answer
	}{
		"hung resource":    {kubeletsim.Hung, kubeletsim.Resource, "\nresource_scrape_error 1\n", answer{2 * time.Minute, 200, true}},
		"hung summary":     {kubeletsim.Hung, kubeletsim.Summary, "failed to list pod stats", answer{2 * time.Minute, 500, true}},
		"hung cAdvisor":    {kubeletsim.Hung, kubeletsim.Cadvisor, `container="app"`, answer{0, 200, true}},
		"crashed resource": {kubeletsim.Crashed, kubeletsim.Resource, "\nresource_scrape_error 1\n", answer{0, 200, true}},
		"crashed summary":  {kubeletsim.Crashed, kubeletsim.Summary, "failed to list pod stats", answer{0, 500, true}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				w := get(start(kubeletsim.Node{Faults: kubeletsim.Faults{Runtime: test.runtime}}), test.endpoint)
				got := answer{time.Since(began), w.Code, strings.Contains(w.Body.String(), test.text)}
				if diff := cmp.Diff(test.want, got); diff != "" {
					t.Errorf("(-want +got):\n%s\n%s", diff, w.Body)
				}
			})
		})
	}
}

func TestOnlyTheSummaryPassesAHangUpOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := start(kubeletsim.Node{Faults: kubeletsim.Faults{Runtime: kubeletsim.Hung}})
		ctx, hangUp := context.WithCancel(t.Context())
		for _, endpoint := range []kubeletsim.Endpoint{kubeletsim.Resource, kubeletsim.Resource, kubeletsim.Summary} {
			go k.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodGet, endpoint.Path(), nil))
		}
		var waiting []int
		for _, step := range []func(){func() {}, hangUp, k.Heal} {
			step()
			synctest.Wait()
			waiting = append(waiting, k.Counts().Waiting)
		}
		if diff := cmp.Diff([]int{3, 2, 0}, waiting); diff != "" {
			t.Errorf("calls waiting at first, after the hang-up, and once healed (-want +got):\n%s", diff)
		}
		if diff := cmp.Diff(kubeletsim.Counts{Requests: [3]int{2, 1, 0}, PeakWaiting: 3}, k.Counts()); diff != "" {
			t.Errorf("counts (-want +got):\n%s", diff)
		}
	})
}

func TestSchedules(t *testing.T) {
	for name, test := range map[string]struct {
		fault kubeletsim.ReplyFault
		want  []int
	}{
		"always":              {kubeletsim.ReplyFault{}, []int{403, 403, 403, 403, 403}},
		"another endpoint":    {kubeletsim.ReplyFault{On: []kubeletsim.Endpoint{kubeletsim.Resource}}, []int{200, 200, 200, 200, 200}},
		"every other request": {kubeletsim.ReplyFault{When: kubeletsim.EveryOtherRequest}, []int{403, 200, 403, 200, 403}},
		"every other period":  {kubeletsim.ReplyFault{When: kubeletsim.EveryOther(2 * time.Second)}, []int{403, 403, 200, 200, 403}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				test.fault.Status = http.StatusForbidden
				k := start(replies(test.fault))
				var got []int
				for range test.want {
					got = append(got, get(k, kubeletsim.Summary).Code)
					time.Sleep(time.Second)
				}
				if diff := cmp.Diff(test.want, got); diff != "" {
					t.Errorf("status each second (-want +got):\n%s", diff)
				}
			})
		})
	}
}

func TestFrozenSamplesDoNotMove(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := start(kubeletsim.Node{Windows: true, Faults: kubeletsim.Faults{Frozen: true}})
		first := get(k, kubeletsim.Summary).Body.String()
		time.Sleep(time.Minute)
		if diff := cmp.Diff(first, get(k, kubeletsim.Summary).Body.String()); diff != "" {
			t.Errorf("the body changed while frozen:\n%s", diff)
		}
		k.Heal()
		if get(k, kubeletsim.Summary).Body.String() == first {
			t.Error("the body is the same once healed")
		}
	})
}

func TestEditsReachEveryEndpoint(t *testing.T) {
	k := start(replies(
		kubeletsim.ReplyFault{Edit: func(s *kubeletsim.Stats) { s.Pod("web").Container("app").Sample = kubeletsim.Sample{Memory: 12345} }},
		kubeletsim.ReplyFault{Edit: kubeletsim.DropCounters, ExtraLines: "extra 1\n"},
	))
	for endpoint, texts := range map[kubeletsim.Endpoint][]string{
		kubeletsim.Resource: {"} 12345 -62135596800000\n", "} -6.7953645788713455e+09\n", "\nextra 1\n"},
		kubeletsim.Summary:  {`"workingSetBytes": 12345`, `"time": null`},
		kubeletsim.Cadvisor: {"} 12345 -62135596800000\n", "\nextra 1\n"},
	} {
		body := get(k, endpoint).Body.String()
		for _, text := range texts {
			if !strings.Contains(body, text) {
				t.Errorf("%s lacks %q:\n%s", endpoint.Path(), text, body)
			}
		}
		if strings.Contains(body, "usageCoreNanoSeconds") || strings.Contains(body, "node_cpu_usage_seconds_total") {
			t.Errorf("%s still has a counter:\n%s", endpoint.Path(), body)
		}
	}
}

func TestBodiesOnTheWire(t *testing.T) {
	const limit = 32 * kubeletsim.MiB
	type delivery struct {
		Status                     int
		Gzipped, CutOff, PastLimit bool
	}
	for name, test := range map[string]struct {
		body     kubeletsim.BodyFault
		endpoint kubeletsim.Endpoint
		want     delivery
	}{
		"resource":         {kubeletsim.Whole, kubeletsim.Resource, delivery{Status: 200, Gzipped: true}},
		"summary":          {kubeletsim.Whole, kubeletsim.Summary, delivery{Status: 200}},
		"cut-off resource": {kubeletsim.CutOff, kubeletsim.Resource, delivery{Status: 200, Gzipped: true, CutOff: true}},
		"cut-off summary":  {kubeletsim.CutOff, kubeletsim.Summary, delivery{Status: 200, CutOff: true}},
		"endless summary":  {kubeletsim.Endless, kubeletsim.Summary, delivery{Status: 200, PastLimit: true}},
		"gzip bomb":        {kubeletsim.GzipBomb, kubeletsim.Summary, delivery{Status: 200, Gzipped: true, PastLimit: true}},
		"redirect":         {kubeletsim.Redirect, kubeletsim.Resource, delivery{Status: 302}},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(start(replies(kubeletsim.ReplyFault{Body: test.body})))
			defer server.Close()
			request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL+test.endpoint.Path(), nil)
			if err != nil {
				t.Fatal(err)
			}
			response, err := server.Client().Transport.RoundTrip(request)
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			size, err := io.CopyN(io.Discard, response.Body, limit)
			got := delivery{response.StatusCode, response.Uncompressed, errors.Is(err, io.ErrUnexpectedEOF), size == limit}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
