package sample

import (
	"time"

	"github.com/holdfast-metrics/holdfast/internal/source"
)

// Status is how the scraping of one node stands. Times are on holdfast's clock.
type Status struct {
	// Address is the host and port in use, or else the last one tried.
	Address string
	// Primary is the endpoint that a round asks first.
	Primary   Endpoint
	Endpoints [EndpointCount]EndpointStatus
	// added continues Endpoints, whose length is part of the API, for any sources past EndpointCount.
	added     [source.Count - EndpointCount]EndpointStatus
	NextRound time.Time
	// HasExporter is set if the exporter for the node's operating system is turned on.
	HasExporter bool
}

// Of returns the status of any source.
func (s *Status) Of(endpoint Endpoint) *EndpointStatus {
	if endpoint < EndpointCount {
		return &s.Endpoints[endpoint]
	}
	return &s.added[endpoint-EndpointCount]
}

// EndpointStatus is how one endpoint of one node stands.
type EndpointStatus struct {
	// Asked and Ended bound the last request that ended; Failure is nil if it gave a reading.
	Asked, Ended time.Time
	Failure      *Failure
	// WaitingSince is the start of the request in flight, or zero.
	WaitingSince time.Time
	// RestingUntil is the end of the back-off that follows a refusal, or zero.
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
