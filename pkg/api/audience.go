package api

import (
	"context"
	"net/http"
	"slices"
	"strings"
)

// audience is what a client's User-Agent says about how to answer it. The zero value is a controller's cautious view.
type audience struct {
	// interactive clients show marks, and so get stale pods for longer.
	interactive bool
	// quiet is set for kube-controller-manager, which would log a warning for each HPA every 15 s.
	quiet bool
}

type audienceKey struct{}

// WithAudience notes in each request's context what kind of client is asking, and what it wants a list as.
// This is presentation, not access control: anyone may claim to be kubectl.
func (a *API) WithAudience(next http.Handler) http.Handler {
	next = withShape(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		is := func(product string) bool { return opensWith(r.UserAgent(), product) }
		asking := audience{interactive: slices.ContainsFunc(a.config.InteractiveClients, is), quiet: is("kube-controller-manager")}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), audienceKey{}, asking)))
	})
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

func audienceOf(ctx context.Context) audience {
	asking, _ := ctx.Value(audienceKey{}).(audience)
	return asking
}
