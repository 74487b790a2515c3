package testbed

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	"k8s.io/apiserver/pkg/authentication/authenticatorfactory"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/client-go/kubernetes"

	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

// KubeletAuth is a kubelet's webhook authentication and authorization, built
// from the same libraries: a TokenReview, then a SubjectAccessReview.
type KubeletAuth struct {
	// CacheTTL replaces all of the real cache times: 2 minutes for a token,
	// 5 minutes for a permission and 30 s for a refusal.
	CacheTTL time.Duration
}

func (a *KubeletAuth) guard(kubelet *kubeletsim.Kubelet, client kubernetes.Interface) (http.Handler, error) {
	backoff := webhook.DefaultRetryBackoffWithInitialDelay(500 * time.Millisecond)
	tokens, _, err := authenticatorfactory.DelegatingAuthenticatorConfig{
		TokenAccessReviewClient: client.AuthenticationV1(),
		CacheTTL:                cmp.Or(a.CacheTTL, 2*time.Minute),
		WebhookRetryBackoff:     &backoff,
	}.New()
	if err != nil {
		return nil, err
	}
	permissions, err := authorizerfactory.DelegatingAuthorizerConfig{
		SubjectAccessReviewClient: client.AuthorizationV1(),
		AllowCacheTTL:             cmp.Or(a.CacheTTL, 5*time.Minute),
		DenyCacheTTL:              cmp.Or(a.CacheTTL, 30*time.Second),
		WebhookRetryBackoff:       &backoff,
	}.New()
	if err != nil {
		return nil, err
	}

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A token that cannot be checked gets the same answer as a bad one.
		caller, known, err := tokens.AuthenticateRequest(r)
		if err != nil || !known {
			http.Error(w, "Unauthorized", http.StatusUnauthorized)
			return
		}
		subresource := "metrics"
		if strings.HasPrefix(r.URL.Path, "/stats/") {
			subresource = "stats"
		}
		decision, _, err := permissions.Authorize(r.Context(), authorizer.AttributesRecord{
			User: caller.User, Verb: "get", ResourceRequest: true,
			APIVersion: "v1", Resource: "nodes", Subresource: subresource, Name: kubelet.Name(),
		})
		subject := fmt.Sprintf("(user=%s, verb=get, resource=nodes, subresource(s)=[%s])", caller.User.GetName(), subresource)
		switch {
		case err != nil:
			http.Error(w, "Authorization error "+subject, http.StatusInternalServerError)
		case decision != authorizer.DecisionAllow:
			http.Error(w, "Forbidden "+subject, http.StatusForbidden)
		default:
			kubelet.ServeHTTP(w, r)
		}
	}), nil
}
