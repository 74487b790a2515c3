package storage

import "time"

// OutageSince returns when the node's present outage began, as TrackOutage recorded it. It is zero outside one.
func (s *Snapshot) OutageSince() time.Time { return s.record.OngoingSince() }
