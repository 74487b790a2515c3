package sample

import "time"

// Status is how the scraping of one node stands. Times are on holdfast's clock.
type Status struct {
	// Address is the host and port in use, or else the last one tried.
	Address string
	// Primary is the endpoint that a round asks first.
	Primary   Endpoint
	Endpoints [EndpointCount]EndpointStatus
	NextRound time.Time
}

// EndpointStatus is how one endpoint of one node stands.
type EndpointStatus struct {
	// Asked and Ended bound the last request that ended; Failure is nil if it gave a reading.
	Asked, Ended time.Time
	Failure      *Failure
	// WaitingSince is the start of the request in flight, or zero.
	WaitingSince time.Time
	// RestingUntil is when an endpoint that refused us is next worth asking.
	RestingUntil time.Time
}

// Refused reports whether the endpoint was last found forbidden or absent.
func (s *EndpointStatus) Refused() bool {
	return s.Failure != nil && (s.Failure.Cause == CauseForbidden || s.Failure.Cause == CauseNotFound)
}

// Overdue reports whether the request in flight has gone unanswered for patience.
func (s *EndpointStatus) Overdue(now time.Time, patience time.Duration) bool {
	return !s.WaitingSince.IsZero() && now.Sub(s.WaitingSince) >= patience
}
