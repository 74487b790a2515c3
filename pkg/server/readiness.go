package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/health"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

const (
	firstPassPoll = 100 * time.Millisecond
	// discoveryPoll is how often, and for how long, discovery is asked who else answers.
	discoveryPoll = 2 * time.Second
	// missesUntilGone is how many polls in a row another server must miss to count as gone.
	// A stalled rollout polls for hours, and one blip must not let it through.
	missesUntilGone = 5

	// instanceHeader tells our own answer to discovery from another server's.
	instanceHeader = "Holdfast-Instance"
)

// readiness is the check behind /readyz. Once it has passed it always passes,
// whatever kubelets do: an unavailable APIService blocks namespace deletion in
// the whole cluster.
type readiness struct {
	instance string
	// waiting is why we are not ready, or nil.
	waiting atomic.Pointer[error]
}

func newReadiness() *readiness {
	r := &readiness{instance: rand.Text()}
	r.waiting.Store(new(errors.New("waiting for the lists of nodes and pods")))
	return r
}

func (r *readiness) Name() string { return "metric-storage-ready" }

func (r *readiness) Check(*http.Request) error {
	if err := r.waiting.Load(); err != nil {
		return *err
	}
	return nil
}

func (r *readiness) withInstance(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if path := request.URL.Path; path == holdfast.Path(holdfast.Standard) || path == holdfast.Path(holdfast.Own) {
			w.Header().Set(instanceHeader, r.instance)
		}
		next.ServeHTTP(w, request)
	})
}

// await reports whether the process became ready before ctx ended. With no fresh
// value at all it waits for as long as another server serves the API, so that a
// rollout with a wrong CA or RBAC stalls instead of replacing a good one.
func (r *readiness) await(ctx context.Context, tracker *health.Tracker, settled func() bool, findOtherServer func(context.Context) presence) bool {
	logger := klog.FromContext(ctx)
	r.waiting.Store(new(errors.New("waiting for the first answers of the kubelets")))
	if wait.PollUntilContextCancel(ctx, firstPassPoll, true, func(context.Context) (bool, error) { return settled(), nil }) != nil {
		return false
	}

	missesLeft := 1
	mayServe := func(ctx context.Context) (bool, error) {
		problem, cause := nothingFresh(tracker, time.Now())
		if problem == "" {
			return true, nil
		}
		switch findOtherServer(ctx) {
		case present:
			missesLeft = missesUntilGone
		case absent:
			if missesLeft--; missesLeft == 0 {
				return true, nil
			}
		}
		err := fmt.Errorf("another server answers for the API, and this one has no fresh value: %s", problem)
		if previous := r.waiting.Swap(&err); (*previous).Error() != err.Error() {
			logger.Error(err, "Staying unready", "cause", cause) // doctor reads the cause
		}
		return false, nil
	}
	if wait.PollUntilContextCancel(ctx, discoveryPoll, true, mayServe) != nil || ctx.Err() != nil {
		return false
	}
	r.waiting.Store(nil)
	logger.Info("Ready")
	return true
}

// nothingFresh says why no node has a fresh value, or returns "" if one has.
func nothingFresh(tracker *health.Tracker, now time.Time) (problem string, cause holdfast.Cause) {
	var first *storage.Snapshot
	for _, snapshot := range tracker.Store.All() {
		// An exporter takes no credentials, so its values say nothing of whether ours are right.
		if view := snapshot.NodeView(now); view.State == holdfast.StateFresh && view.Value.Exporter() == "" {
			return "", ""
		}
		if first == nil || snapshot.Node.Name < first.Node.Name {
			first = snapshot
		}
	}
	if first == nil {
		return "there are no nodes, or none matches --node-selector", ""
	}
	d := tracker.Assess(first, now).Diagnose(nil)
	return fmt.Sprintf("node %s, for one (%s): %s %s", d.Node, d.Cause, d.Explanation, d.Fix), d.Cause
}

// presence is whether another server answers for the API.
type presence uint8

const (
	unknown presence = iota // kube-apiserver itself did not answer
	absent
	present
)

// findOtherServer asks kube-apiserver for the API's discovery, which it proxies to whoever serves it.
// Where holdfast's own group is registered, holdfast runs beside the standard group's server, and will not replace it.
func (r *readiness) findOtherServer(client *http.Client, urlOf func(path string) string) func(context.Context) presence {
	return func(ctx context.Context) presence {
		ctx, cancel := context.WithTimeout(ctx, discoveryPoll)
		defer cancel()
		status, instance := discover(ctx, client, urlOf(holdfast.Path(holdfast.Own)))
		if status == http.StatusNotFound {
			status, instance = discover(ctx, client, urlOf(holdfast.Path(holdfast.Standard)))
		}
		switch {
		case status == 0 || status == http.StatusTooManyRequests:
			return unknown
		case status == http.StatusOK && instance != r.instance:
			return present
		default:
			return absent
		}
	}
}

// discover returns the answer's status, or 0 if there is none, and which holdfast gave it, if any.
func discover(ctx context.Context, client *http.Client, url string) (status int, instance string) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return 0, ""
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	return response.StatusCode, response.Header.Get(instanceHeader)
}
