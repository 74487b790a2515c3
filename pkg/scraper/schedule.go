package scraper

import "time"

// retryDelay is the wait before an extra round. It is the shortest window that gives a rate.
const retryDelay = 5 * time.Second

// schedule says when a node's rounds begin: once in each resolution, and sooner for a retry.
type schedule struct {
	resolution time.Duration
	// phase is any past moment at which a regular round would have begun.
	phase time.Time

	// began is when this round began, and next when the next does. Both are zero before the first, which is due at once.
	began, next time.Time
	// retryAt is when an extra round begins, or zero.
	retryAt time.Time
	// retried is whether retryOnce has been used since the last complete answer.
	retried bool
}

func (s *schedule) isDue(now time.Time) bool { return !now.Before(s.next) }

// beginRound moves the schedule on to the round after the one that begins now.
func (s *schedule) beginRound(now time.Time) {
	if !now.Before(s.retryAt) {
		s.retryAt = time.Time{}
	}
	s.began, s.next = now, s.roundAfter(now)
}

// putOff has the next round begin as late as it ever may: a whole resolution after this one. Those after it keep their phase.
func (s *schedule) putOff() { s.next = s.began.Add(s.resolution) }

// retry arranges an extra round, unless one is already arranged.
func (s *schedule) retry(now time.Time) {
	if s.retryAt.IsZero() {
		s.setRetry(now.Add(retryDelay), now)
	}
}

// retryAnew is retry, but one that was arranged while a request was under way counts from its end, so that it is not too soon for that sample.
func (s *schedule) retryAnew(asked, now time.Time) {
	if s.retryAt.IsZero() || s.retryAt.Sub(asked) >= retryDelay {
		s.setRetry(now.Add(retryDelay), now)
	}
}

// retryOnce gives a brief fault a second chance, and leaves a lasting one to the regular rounds.
func (s *schedule) retryOnce(now time.Time) {
	if !s.retried {
		s.retried = true
		s.retry(now)
	}
}

// cancelRetry is for a complete answer. It also gives the next fault a retry of its own.
func (s *schedule) cancelRetry(now time.Time) {
	s.retried = false
	s.setRetry(time.Time{}, now)
}

func (s *schedule) setRetry(at, now time.Time) {
	s.retryAt = at
	if !s.isDue(now) { // a round that is already due must still begin
		s.next = s.roundAfter(now)
	}
}

// roundAfter returns the time of the next regular round, or of a retry that comes before it.
func (s *schedule) roundAfter(now time.Time) time.Time {
	regular := now.Add(s.resolution - now.Sub(s.phase)%s.resolution)
	if !s.retryAt.IsZero() && s.retryAt.Before(regular) {
		return s.retryAt
	}
	return regular
}
