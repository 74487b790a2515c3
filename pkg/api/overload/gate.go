// Package overload keeps clients of the API from taking all of holdfast's memory or attention.
//
// Kubernetes' own answer is priority and fairness, but that needs permissions which metrics-server's
// RBAC lacks. docs/limits.md states each limit.
package overload

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
	"k8s.io/apiserver/pkg/endpoints/request"
)

// gate lets in a limited number of requests at once, both in all and for each user.
type gate struct {
	all     *semaphore.Weighted
	perUser int64

	mu sync.Mutex
	// shares has only the users who are inside or waiting.
	shares map[string]*share
}

type share struct {
	*semaphore.Weighted
	requests int // inside or waiting
}

func newGate(all, perUser int64) *gate {
	return &gate{all: semaphore.NewWeighted(all), perUser: perUser, shares: map[string]*share{}}
}

// tryEnter lets the request in if there is room now. Otherwise leave is nil.
func (g *gate) tryEnter(ctx context.Context) (leave func()) {
	return g.pass(ctx, func(s *semaphore.Weighted) bool { return s.TryAcquire(1) })
}

// enter is tryEnter, but waits for room until ctx ends.
func (g *gate) enter(ctx context.Context) (leave func()) {
	return g.pass(ctx, func(s *semaphore.Weighted) bool { return s.Acquire(ctx, 1) == nil })
}

// pass takes the user's own place first. So one user's backlog never stands in the queue that all users share.
func (g *gate) pass(ctx context.Context, acquire func(*semaphore.Weighted) bool) (leave func()) {
	var user string
	if info, ok := request.UserFrom(ctx); ok {
		user = info.GetName()
	}
	own := g.count(user, 1)
	if acquire(own) {
		if acquire(g.all) {
			return func() {
				g.all.Release(1)
				own.Release(1)
				g.count(user, -1)
			}
		}
		own.Release(1)
	}
	g.count(user, -1)
	return nil
}

// count adds to the number of a user's requests, and returns that user's places.
func (g *gate) count(user string, by int) *semaphore.Weighted {
	g.mu.Lock()
	defer g.mu.Unlock()
	s := g.shares[user]
	if s == nil {
		s = &share{Weighted: semaphore.NewWeighted(g.perUser)}
		g.shares[user] = s
	}
	s.requests += by
	if s.requests == 0 {
		delete(g.shares, user)
	}
	return s.Weighted
}
