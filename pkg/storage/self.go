package storage

import (
	"sync/atomic"
	"time"
)

// While holdfast is paused, as by a VM freeze, every value ages and every request looks overdue.
// The values are then stale, but no node is to blame. A gap between two heartbeats shows such a pause.

// self is how holdfast itself stands. A store shares it with its snapshots, which blame no node for it.
type self struct {
	last       atomic.Pointer[beat] // nil before the first
	viewLost   atomic.Pointer[time.Time]
	overloaded atomic.Bool
}

// NoteOverload records whether holdfast has lately been so slow that a timeout says nothing of a node.
func (s *Store) NoteOverload(overloaded bool) { s.self.overloaded.Store(overloaded) }

func (h *self) isOverloaded() bool { return h != nil && h.overloaded.Load() }

// NoteClusterView records since when the watch of nodes or pods has been down. That is zero while both work.
func (s *Store) NoteClusterView(lostSince time.Time) { s.self.viewLost.Store(&lostSince) }

// ClusterViewLostSince returns what NoteClusterView was last told.
func (s *Store) ClusterViewLostSince() time.Time { return s.self.clusterViewLostSince() }

func (h *self) clusterViewLostSince() time.Time {
	if h == nil || h.viewLost.Load() == nil {
		return time.Time{}
	}
	return *h.viewLost.Load()
}

// beat is immutable. pausedAt and resumedAt bound the last pause, and are zero if there has been none.
type beat struct {
	at, pausedAt, resumedAt time.Time
}

// asOf returns the beat that would be recorded now. So a reader sees a pause even before the next heartbeat does.
func (h *self) asOf(now time.Time, policy *Policy) beat {
	if h == nil || h.last.Load() == nil {
		return beat{at: now}
	}
	b := *h.last.Load()
	if now.Sub(b.at) >= policy.shortestPause() {
		if !b.pausedLately(b.at, policy) { // pauses that follow each other closely count as one
			b.pausedAt = b.at
		}
		b.resumedAt = now
	}
	b.at = now
	return b
}

// pausedLately holds until every node has had the usual time to answer since the pause.
func (b beat) pausedLately(now time.Time, policy *Policy) bool {
	return !b.resumedAt.IsZero() && now.Sub(b.resumedAt) < policy.staleAfter()
}

// Heartbeat records that the process runs, and should be called every second.
// If the process has been paused since the last call, it returns for how long.
func (s *Store) Heartbeat(now time.Time) (paused time.Duration) {
	next := s.self.asOf(now, &s.policy)
	previous := s.self.last.Swap(&next)
	if previous != nil && next.resumedAt.Equal(now) {
		return now.Sub(previous.at)
	}
	return 0
}

// PausedLately reports whether holdfast was paused so lately that a stale value says nothing of its node.
func (s *Store) PausedLately(now time.Time) bool {
	return s.self.asOf(now, &s.policy).pausedLately(now, &s.policy)
}

// pauseExplains reports whether trouble that began at the given time may be only the effect of a recent pause.
func (s *Snapshot) pauseExplains(began, now time.Time) bool {
	b := s.self.asOf(now, s.policy)
	return b.pausedLately(now, s.policy) && !began.Before(b.pausedAt)
}
