package source

import "time"

// Status is how the scraping of one node stands. Times are on holdfast's clock.
type Status struct {
	// Address is the host and port in use, or else the last one tried.
	Address string
	// Primary is the endpoint that a round asks first.
	Primary   ID
	Endpoints [Count]EndpointStatus
	NextRound time.Time
	// HasExporter is set if the exporter for the node's operating system is turned on.
	HasExporter bool
	// LastStats is when a source that needs the container runtime last gave a reading.
	LastStats time.Time
	// PingedSince is the start of the span in which the kubelet has answered every ping, and
	// each request for stats has hung or told of a runtime error. It is zero outside such a span.
	PingedSince time.Time
	// PingFailed is when a ping last failed. A request from before then may have been lost on the same way.
	PingFailed time.Time
}

// Of returns the status of any source.
func (s *Status) Of(id ID) *EndpointStatus { return &s.Endpoints[id] }

// EndpointStatus is how one endpoint of one node stands.
type EndpointStatus struct {
	// Asked and Ended bound the last request that ended; Failure is nil if it gave a reading.
	Asked, Ended time.Time
	Failure      *Failure
	// WaitingSince is the start of the request in flight, or zero.
	WaitingSince time.Time
	// Stage is how far that request had got when the node's loop last looked.
	Stage Stage
	// BackedOffUntil is the end of the back-off that follows a refusal, or zero.
	BackedOffUntil time.Time
}

// WasRefused reports whether the endpoint was last found forbidden or absent.
func (s *EndpointStatus) WasRefused() bool {
	return s.Failure != nil && s.Failure.Cause.Info().Kubelet.BackOff > 0
}

// WasLate reports whether the last request took at least wait.
func (s *EndpointStatus) WasLate(wait time.Duration) bool { return s.Ended.Sub(s.Asked) >= wait }

// Overdue reports whether the request in flight has gone unanswered for wait.
func (s *EndpointStatus) Overdue(now time.Time, wait time.Duration) bool {
	return !s.WaitingSince.IsZero() && now.Sub(s.WaitingSince) >= wait
}
