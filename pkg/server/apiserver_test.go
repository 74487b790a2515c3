package server

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	genericapiserver "k8s.io/apiserver/pkg/server"
	utilfeature "k8s.io/apiserver/pkg/util/feature"

	"github.com/holdfast-metrics/holdfast/pkg/api"
	"github.com/holdfast-metrics/holdfast/pkg/api/overload"
)

func TestOneUserGetsHalfOfTheRequestsInFlight(t *testing.T) {
	config := genericapiserver.NewConfig(serializer.NewCodecFactory(api.NewScheme()))
	config.MaxRequestsInFlight = 6
	config.FeatureGate, config.RequestInfoResolver = utilfeature.DefaultFeatureGate, genericapiserver.NewRequestInfoResolver(config)
	config.Authorization.Authorizer = authorizerfactory.NewAlwaysAllowAuthorizer()
	config.Authentication.Authenticator = authenticator.RequestFunc(func(r *http.Request) (*authenticator.Response, bool, error) {
		return &authenticator.Response{User: &user.DefaultInfo{Name: r.UserAgent()}}, true, nil
	})
	overload.ExemptProbes(config)

	outcome, finish := make(chan string, 1), make(chan struct{})
	metrics := api.New(api.Config{}, nil, nil, prometheus.NewRegistry())
	chain := handlerChain(metrics, newReadiness())(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		outcome <- "served"
		<-finish
	}), config)

	// ask returns once its request is being served, or has been refused.
	var inFlight sync.WaitGroup
	outcomes := map[string]int{}
	ask := func(name, path string) {
		inFlight.Go(func() {
			r, w := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
			r.Header.Set("User-Agent", name)
			chain.ServeHTTP(w, r)
			if w.Code != http.StatusOK {
				outcome <- strings.TrimSpace(http.StatusText(w.Code) + " " + w.Header().Get("Retry-After"))
			}
		})
		outcomes[name+": "+<-outcome]++
	}
	const pods = "/apis/metrics.k8s.io/v1beta1/pods"
	for range config.MaxRequestsInFlight {
		ask("greedy", pods)
	}
	ask("modest", pods)
	ask("greedy", "/livez")
	close(finish)
	inFlight.Wait()
	ask("greedy", pods)
	inFlight.Wait()

	// greedy is served its half, the health check, and one more once the others have ended.
	if want := map[string]int{"greedy: served": 3 + 1 + 1, "greedy: Too Many Requests 2": 3, "modest: served": 1}; !maps.Equal(outcomes, want) {
		t.Errorf("the outcomes are %v, want %v", outcomes, want)
	}
}
