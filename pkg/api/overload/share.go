package overload

import (
	"math"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	genericapiserver "k8s.io/apiserver/pkg/server"
)

// ExemptProbes keeps the probes out of --max-requests-inflight, so that a busy holdfast is not taken for a dead one.
// The library makes that exception for whatever its configuration calls long-running.
func ExemptProbes(config *genericapiserver.Config) {
	isLongRunning := config.LongRunningFunc
	config.LongRunningFunc = func(r *http.Request, info *request.RequestInfo) bool { return isProbe(r) || isLongRunning(r, info) }
}

func isProbe(r *http.Request) bool {
	first, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	return slices.Contains([]string{"livez", "readyz", "healthz"}, first)
}

// WithUserShare keeps any one user to half of --max-requests-inflight. It must come after authentication.
func WithUserShare(next http.Handler, config *genericapiserver.Config) http.Handler {
	if config.MaxRequestsInFlight == 0 {
		return next
	}
	users := newGate(math.MaxInt64, int64(config.MaxRequestsInFlight+1)/2)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !isProbe(r) {
			leave := users.tryEnter(r.Context())
			if leave == nil {
				err := apierrors.NewTooManyRequests("you have too many requests in flight: try again", retryAfterSeconds)
				responsewriters.ErrorNegotiated(err, config.Serializer, schema.GroupVersion{}, w, r)
				return
			}
			defer leave()
		}
		next.ServeHTTP(w, r)
	})
}
