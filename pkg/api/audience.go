package api

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// Audience is how a client is answered. A person is shown a stale pod, with its mark, for as long as it is held.
// A controller ignores marks, and would act on the old value, so it soon loses the pod. That is the zero value.
//
// This is presentation, not access control: anyone may claim to be kubectl.
type Audience struct {
	// Interactive clients show marks, and so get stale pods for longer.
	Interactive bool
	// Warned clients get a Warning header about what is stale or missing.
	Warned bool
	// HPA is set for the HPA, whose queries package autoscaler answers. Explained is set too for a client that asks as it does.
	HPA, Explained bool
}

// sees reports whether the audience is served the view's value.
func (a Audience) sees(view storage.View) bool {
	return view.Value != nil && (a.Interactive || view.State != holdfast.StateWithheld)
}

// audienceOf tells audiences apart by their User-Agent. The HPA gets no warnings, since it would log one for each HPA every 15 s.
func (c *Config) audienceOf(userAgent string) Audience {
	is := func(product string) bool { return opensWith(userAgent, product) }
	switch {
	case is(holdfast.AsHPA):
		return Audience{HPA: true, Explained: true}
	case is("kube-controller-manager"), strings.HasSuffix(userAgent, "horizontal-pod-autoscaler"): // k3s builds it into a program of another name
		return Audience{HPA: true}
	default:
		return Audience{Interactive: slices.ContainsFunc(c.InteractiveClients, is), Warned: c.Warnings}
	}
}

// opensWith reports whether a User-Agent's first product is the given one.
// client-go puts the file's name there, such as "kubectl.exe", or "kubectl.1.34" under a version manager.
func opensWith(userAgent, product string) bool {
	if end := strings.IndexAny(userAgent, "/ "); end >= 0 {
		userAgent = userAgent[:end]
	}
	if len(userAgent) < len(product) || !strings.EqualFold(userAgent[:len(product)], product) {
		return false
	}
	return strings.Trim(strings.TrimSuffix(userAgent[len(product):], ".exe"), "-_v.0123456789") == ""
}

type audienceKey struct{}

// WithAudience notes in each request's context what kind of client is asking, and what it wants a list as.
func (a *API) WithAudience(next http.Handler) http.Handler {
	next = withShape(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), audienceKey{}, a.config.audienceOf(r.UserAgent()))))
	})
}

// AudienceOf returns the audience of a request.
func AudienceOf(ctx context.Context) Audience {
	asking, _ := ctx.Value(audienceKey{}).(Audience)
	return asking
}
