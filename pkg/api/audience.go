package api

import (
	"context"
	"net/http"
	"slices"
	"strings"
)

type interactiveKey struct{}

// WithAudience notes in each request's context whether the client is an interactive one.
// This is presentation, not access control: anyone may claim to be kubectl.
func (a *API) WithAudience(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if slices.ContainsFunc(a.config.InteractiveClients, func(product string) bool { return opensWith(r.UserAgent(), product) }) {
			r = r.WithContext(context.WithValue(r.Context(), interactiveKey{}, true))
		}
		next.ServeHTTP(w, r)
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

// interactive reports whether the client is an interactive one. An unknown client gets a controller's cautious view.
func interactive(ctx context.Context) bool {
	return ctx.Value(interactiveKey{}) != nil
}
