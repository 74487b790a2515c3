package overload

import (
	"context"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const (
	// LargeList is the most items that a list may have without taking a turn. It is two of kubectl's pages.
	LargeList = 1000

	// A list holds its items and a compressor until its client has read it, which a slow client takes a while to do.
	listsAtOnce, listsAtOncePerUser = 8, 4
	// These count the lists that wait too. They leave most of --max-requests-inflight to small queries.
	listsAccepted, listsAcceptedPerUser = 128, 48
	// longestWait leaves a list half of the default request timeout for itself.
	longestWait = 30 * time.Second

	retryAfterSeconds = 2
)

// Turns makes large lists wait for each other.
type Turns struct {
	accepted, running *gate
}

// NewTurns returns turns of which none is taken.
func NewTurns() *Turns {
	return &Turns{accepted: newGate(listsAccepted, listsAcceptedPerUser), running: newGate(listsAtOnce, listsAtOncePerUser)}
}

type answeredKey struct{}

// WithTurns makes a request's turn last until its handler returns. The request's own context would not do: a client
// can end that early with a short timeout, while its list stays in memory.
func WithTurns(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answered, done := context.WithCancel(context.WithoutCancel(r.Context()))
		defer done()
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), answeredKey{}, answered)))
	})
}

// Take waits for a turn. Outside WithTurns, the turn ends with ctx. The error is a 429 for the client.
func (t *Turns) Take(ctx context.Context) error {
	wait := longestWait
	if deadline, ok := ctx.Deadline(); ok {
		wait = min(wait, time.Until(deadline)/2)
	}
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()

	answered, ok := ctx.Value(answeredKey{}).(context.Context)
	if !ok {
		answered = ctx
	}
	if leaveQueue := t.accepted.tryEnter(ctx); leaveQueue != nil {
		context.AfterFunc(answered, leaveQueue)
		if endTurn := t.running.enter(waiting); endTurn != nil {
			context.AfterFunc(answered, endTurn)
			return nil
		}
	}
	return apierrors.NewTooManyRequests("too many large lists are being served: try again, or ask for pages with limit=500", retryAfterSeconds)
}
