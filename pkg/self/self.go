// Package self notices trouble with holdfast itself, so that no node is blamed for it.
package self

import (
	"sync/atomic"
	"time"
)

// Trouble is what is wrong with holdfast at one moment. The zero value is nothing.
type Trouble struct {
	// PausedAt is when a pause began, as by a VM freeze, after which every value looks old and every request
	// overdue. It is zero again once every node has had the usual time to answer.
	PausedAt time.Time
	// Overloaded is set if holdfast has lately been so slow that a timeout says nothing of a node.
	Overloaded bool
	// WatchLostSince is set while the watch of nodes or pods is down.
	WatchLostSince time.Time
}

// PauseExplains reports whether what began at that time may be only the effect of a pause.
func (t Trouble) PauseExplains(began time.Time) bool {
	return !t.PausedAt.IsZero() && !began.Before(t.PausedAt)
}

// Status is how holdfast itself stands. It has one writer, and any number of readers.
type Status struct {
	// shortestPause is the shortest gap between heartbeats that counts, since a shorter one makes
	// no value stale. timeToAnswer is how long a pause goes on counting after its end.
	shortestPause, timeToAnswer time.Duration
	last                        atomic.Pointer[Beat]
}

// Beat is one sign of life, with what was found at the time.
type Beat struct {
	At             time.Time
	Overloaded     bool
	WatchLostSince time.Time
	// pausedAt and resumedAt bound the last pause, and are zero if there has been none.
	pausedAt, resumedAt time.Time
}

// NewStatus takes the timings of scraping. Nothing is wrong before the first heartbeat.
func NewStatus(resolution, requestTimeout time.Duration) *Status {
	s := &Status{shortestPause: max(requestTimeout/2, 3*time.Second), timeToAnswer: resolution + requestTimeout}
	s.last.Store(&Beat{})
	return s
}

// Record takes a heartbeat, which is due every second. If the process has been paused since the last one, it returns for how long.
func (s *Status) Record(beat Beat) (paused time.Duration) {
	last := s.last.Load()
	beat.pausedAt, beat.resumedAt = s.lastPause(last, beat.At)
	s.last.Store(&beat)
	if beat.resumedAt.Equal(last.resumedAt) {
		return 0
	}
	return beat.At.Sub(last.At)
}

// At returns what is wrong now. It shows a pause even before the next heartbeat does.
func (s *Status) At(now time.Time) Trouble {
	last := s.last.Load()
	trouble := Trouble{Overloaded: last.Overloaded, WatchLostSince: last.WatchLostSince}
	if pausedAt, resumedAt := s.lastPause(last, now); now.Before(resumedAt.Add(s.timeToAnswer)) {
		trouble.PausedAt = pausedAt
	}
	return trouble
}

// PausedLately reports whether holdfast was paused so lately that a stale value says nothing of its node.
func (s *Status) PausedLately(now time.Time) bool { return !s.At(now).PausedAt.IsZero() }

func (s *Status) lastPause(last *Beat, now time.Time) (pausedAt, resumedAt time.Time) {
	switch {
	case last.At.IsZero() || now.Sub(last.At) < s.shortestPause:
		return last.pausedAt, last.resumedAt
	case last.At.Before(last.resumedAt.Add(s.timeToAnswer)): // pauses that follow each other closely count as one
		return last.pausedAt, now
	default:
		return last.At, now
	}
}
