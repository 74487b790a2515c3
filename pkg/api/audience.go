package api

import (
	"context"
	"net/http"
	"slices"
	"strings"
)

type interactiveKey struct{}

// WithAudience notes in each request's context whether a person is asking.
// This is presentation, not access control: anyone may claim to be kubectl.
func (a *API) WithAudience(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		product := productOf(r.UserAgent())
		if slices.ContainsFunc(a.config.InteractiveClients, func(c string) bool { return strings.EqualFold(c, product) }) {
			r = r.WithContext(context.WithValue(r.Context(), interactiveKey{}, true))
		}
		next.ServeHTTP(w, r)
	})
}

// productOf returns a User-Agent's first product. client-go uses the file's
// name there, so kubectl on Windows is "kubectl.exe".
func productOf(userAgent string) string {
	if end := strings.IndexAny(userAgent, "/ "); end >= 0 {
		userAgent = userAgent[:end]
	}
	return strings.TrimSuffix(userAgent, ".exe")
}

// interactive reports whether a person is asking. An unknown client gets a controller's cautious view.
func interactive(ctx context.Context) bool {
	return ctx.Value(interactiveKey{}) != nil
}
