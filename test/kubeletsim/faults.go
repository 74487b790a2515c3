package kubeletsim

import (
	"slices"
	"time"
)

// Endpoint is one of the kubelet's paths.
type Endpoint uint8

// The endpoints.
const (
	Resource Endpoint = iota
	Summary
	Cadvisor
	// Probes has no usage, and needs no runtime.
	Probes

	endpointCount
)

// Path is the endpoint's usual URL path.
func (e Endpoint) Path() string {
	return [...]string{"/metrics/resource", "/stats/summary", "/metrics/cadvisor", "/metrics/probes"}[e]
}

// Faults is all that is wrong with a kubelet. The zero value is a healthy one.
type Faults struct {
	Runtime Runtime
	// Frozen repeats the samples of the moment at which it was set, times included.
	Frozen bool
	// ClockOffset is how far the kubelet's clock is ahead. A change is a step:
	// times that were already recorded keep their value.
	ClockOffset time.Duration
	// Replies spoil single replies. All that match a request apply to it.
	Replies []ReplyFault
}

// Runtime is the state of the container runtime, which Resource and Summary
// depend on and the other endpoints do not.
type Runtime uint8

const (
	// Healthy answers at once.
	Healthy Runtime = iota
	// Hung makes calls wait until the state changes, or fail after Node.RuntimeTimeout.
	Hung
	// Crashed makes calls fail at once.
	Crashed
)

// ReplyFault spoils the replies to some requests.
type ReplyFault struct {
	// On lists the endpoints affected. Empty means all, though Probes takes only Delay and Status.
	On []Endpoint
	// When picks the requests affected. Nil means all.
	When Schedule

	// Delay is spent before the stats are read. On Resource and Summary it is spent in the runtime.
	Delay time.Duration
	// Lag is spent after the stats are read, so they are that old when they arrive.
	Lag time.Duration
	// Status is sent in place of the stats.
	Status int
	// NoBody leaves the body of that status empty, as some proxies do.
	NoBody bool
	// NeedsWildcard gives status 406 unless the Accept header has */*, as kwok does.
	NeedsWildcard bool
	// RuntimeError fails as a runtime error does: Summary with status 500, and
	// the Prometheus endpoints with status 200 and only the error gauge.
	RuntimeError bool
	// Edit changes the stats before they are encoded. It may run concurrently with itself.
	Edit func(*Stats)
	// ExtraLines is appended as it is to a Prometheus text body.
	ExtraLines string
	Body       BodyFault
}

// BodyFault is a way to deliver a body badly.
type BodyFault uint8

const (
	// Whole delivers the body as it should be.
	Whole BodyFault = iota
	// CutOff sends the first half of the lines, then aborts the response.
	CutOff
	// Stalled sends all of the body, and then never ends the response.
	Stalled
	// Endless sends well-formed filler until the client hangs up.
	Endless
	// GzipBomb sends 256 MiB of well-formed filler in under 2 MiB, even if gzip was not offered.
	GzipBomb
	// Redirect points at another path of the same kubelet. Counts.Strays shows whether it was followed.
	Redirect
)

// Request is what a Schedule knows of a request.
type Request struct {
	Endpoint Endpoint
	// Number counts the endpoint's requests from 0, and Elapsed is the time,
	// both since the faults were set.
	Number  int
	Elapsed time.Duration
}

// Schedule reports whether a fault applies to a request.
type Schedule func(Request) bool

// EveryOtherRequest picks each endpoint's first request, its third, and so on.
func EveryOtherRequest(r Request) bool { return r.Number%2 == 0 }

// EveryOther picks the requests of the first period, the third, and so on.
// With the scraper's resolution, that is every other round, retries included.
func EveryOther(period time.Duration) Schedule {
	return func(r Request) bool { return r.Elapsed/period%2 == 0 }
}

// DropCounters is an Edit that leaves only the CPU gauges, as some virtual kubelets do.
func DropCounters(stats *Stats) {
	stats.EachSample(func(s *Sample) { s.Omit |= Counter })
}

// combine folds the faults that match a request into one. Delays, edits and
// lines add up; otherwise the later fault wins.
func combine(faults []ReplyFault, request Request) ReplyFault {
	var sum ReplyFault
	var edits []func(*Stats)
	for _, fault := range faults {
		if len(fault.On) > 0 && !slices.Contains(fault.On, request.Endpoint) || fault.When != nil && !fault.When(request) {
			continue
		}
		sum.Delay += fault.Delay
		sum.Lag += fault.Lag
		sum.RuntimeError = sum.RuntimeError || fault.RuntimeError
		sum.NeedsWildcard = sum.NeedsWildcard || fault.NeedsWildcard
		sum.ExtraLines += fault.ExtraLines
		if fault.Status != 0 {
			sum.Status, sum.NoBody = fault.Status, fault.NoBody
		}
		if fault.Body != Whole {
			sum.Body = fault.Body
		}
		if fault.Edit != nil {
			edits = append(edits, fault.Edit)
		}
	}
	sum.Edit = func(stats *Stats) {
		for _, edit := range edits {
			edit(stats)
		}
	}
	return sum
}
