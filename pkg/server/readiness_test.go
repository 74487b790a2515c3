package server

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/health"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

func TestReadiness(t *testing.T) {
	const never = time.Hour
	for name, test := range map[string]struct {
		// Each is a time from the start.
		settled, fresh, otherUntil, want time.Duration
	}{
		"once the first pass is in":                     {settled: time.Second, otherUntil: never, want: time.Second},
		"with no value, when nobody else answers":       {fresh: never},
		"beside another server, at the first value":     {fresh: 59 * time.Second, otherUntil: never, want: time.Minute},
		"with no value, once the other server has gone": {fresh: never, otherUntil: 51 * time.Second, want: time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			began, r := time.Now(), newReadiness()
			store := storage.NewStore(storage.Policy{Resolution: time.Minute})
			slot := store.Open(&cluster.Node{Meta: cluster.Meta{Name: "node-1"}})
			var status source.Status
			status.Endpoints[status.Primary].Failure = &source.Failure{Cause: holdfast.CauseUntrustedCertificate}
			slot.Update(func(*storage.Snapshot) *storage.Snapshot { return slot.Load().WithStatus(status) })
			defer time.AfterFunc(test.fresh, func() {
				point := source.Point{Time: time.Now(), CPUCores: source.Reported(1), Memory: source.Reported(1)}
				next, _ := slot.Load().Merge(&source.Reading{Node: point}, source.Status{}, nil, time.Now())
				slot.Update(func(*storage.Snapshot) *storage.Snapshot { return next })
			}).Stop()

			r.await(t.Context(), health.NewTracker(store), func() bool { return time.Since(began) >= test.settled }, func(context.Context) presence {
				if err := r.Check(nil); err == nil || time.Since(began) > 0 && !strings.Contains(err.Error(), "node-1, for one (UntrustedCertificate)") {
					t.Errorf("%s: while waiting, the check gives %v", name, err)
				}
				switch elapsed := time.Since(began); {
				case elapsed >= test.otherUntil, elapsed == 4*time.Second: // the second is a blip
					return absent
				case elapsed > 10*time.Second && elapsed < 40*time.Second: // kube-apiserver restarts
					return unknown
				default:
					return present
				}
			})
			if took := time.Since(began); took != test.want || r.Check(nil) != nil {
				t.Errorf("%s: after %s the check gives %v, want ready after %s", name, took, r.Check(nil), test.want)
			}
		})
	}
}

func serving(standard, own http.Handler) http.Handler {
	groups := http.NewServeMux()
	groups.Handle(holdfast.Path(holdfast.Standard), standard)
	groups.Handle(holdfast.Path(holdfast.Own), own)
	return groups
}

func TestOurOwnAnswerIsNotAnotherServers(t *testing.T) {
	us, discovery := newReadiness(), http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	for name, test := range map[string]struct {
		handler http.Handler
		want    presence
	}{
		"this process":    {us.withInstance(discovery), absent},
		"another replica": {newReadiness().withInstance(discovery), present},
		"metrics-server":  {serving(discovery, http.NotFoundHandler()), present},
		"metrics-server, with this process beside it": {serving(discovery, us.withInstance(discovery)), absent},
		"nobody":                {http.NotFoundHandler(), absent},
		"a busy kube-apiserver": {http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) }), unknown},
	} {
		server := httptest.NewServer(test.handler)
		if got := us.findOtherServer(server.Client(), func(path string) string { return server.URL + path })(t.Context()); got != test.want {
			t.Errorf("%s gives presence %d, want %d", name, got, test.want)
		}
		server.Close()
	}
}
