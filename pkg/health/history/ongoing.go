package history

import "time"

// OngoingSince returns the start of the outage that has not ended, or zero if there is none.
func (r Record) OngoingSince() time.Time {
	if r.OngoingCause() == "" {
		return time.Time{}
	}
	return unpackTime(r.outages[len(r.outages)-1].start)
}
