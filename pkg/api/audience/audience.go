// Package audience decides who is served what. A person is shown a stale pod, with its mark, for as
// long as it is held. A controller ignores marks, and would act on the old value, so it soon loses the pod.
//
// This is presentation, not access control: anyone may claim to be kubectl.
package audience

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// Audience is how a client is answered. The zero value is a controller's cautious view.
type Audience struct {
	// Interactive clients show marks, and so get stale pods for longer.
	Interactive bool
	// Warned clients get a Warning header about what is stale or missing.
	Warned bool
}

// Sees reports whether the audience is served the view's value.
func (a Audience) Sees(view storage.View) bool {
	return view.Value != nil && (a.Interactive || view.State != holdfast.StateWithheld)
}

// Policy tells audiences apart by their User-Agent.
type Policy struct {
	// InteractiveClients are User-Agent products, in any letter case.
	InteractiveClients []string
	// Warnings is for every client but kube-controller-manager, which would log one for each HPA every 15 s.
	Warnings bool
}

// For returns the audience that a User-Agent belongs to.
func (p Policy) For(userAgent string) Audience {
	is := func(product string) bool { return opensWith(userAgent, product) }
	return Audience{Interactive: slices.ContainsFunc(p.InteractiveClients, is), Warned: p.Warnings && !is("kube-controller-manager")}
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

type contextKey struct{}

// Note puts each request's audience into its context, where From finds it.
func (p Policy) Note(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), contextKey{}, p.For(r.UserAgent()))))
	})
}

// From returns the audience of a request.
func From(ctx context.Context) Audience {
	asking, _ := ctx.Value(contextKey{}).(Audience)
	return asking
}
