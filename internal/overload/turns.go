package overload

import (
	"context"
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

// Take waits for a turn, which lasts until the request's context ends. Its error is a 429 for the client.
func (t *Turns) Take(ctx context.Context) error {
	wait := longestWait
	if deadline, ok := ctx.Deadline(); ok {
		wait = min(wait, time.Until(deadline)/2)
	}
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()

	if leaveQueue := t.accepted.tryEnter(ctx); leaveQueue != nil {
		context.AfterFunc(ctx, leaveQueue)
		if endTurn := t.running.enter(waiting); endTurn != nil {
			context.AfterFunc(ctx, endTurn)
			return nil
		}
	}
	return apierrors.NewTooManyRequests("too many large lists are being served: try again, or ask for pages with limit=500", retryAfterSeconds)
}
