package exportersim

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

// series is one line of an answer. Its name includes its labels.
type series struct {
	name  string
	value float64
}

// SeriesFault spoils the series whose name and labels match.
type SeriesFault struct {
	Match *regexp.Regexp
	Kind  Kind
	// Factor is for Scaled and Added.
	Factor float64
	// Once limits the fault to the first answer to each query.
	Once bool
}

// Kind is what happens to a series.
type Kind string

// The kinds of series fault.
const (
	Zeroed  Kind = "zeroed"
	Dropped Kind = "dropped"
	// Frozen keeps the value of the last answer, and Stuck that of the moment at which the fault was set.
	Frozen Kind = "frozen"
	Stuck  Kind = "stuck"
	Scaled Kind = "scaled"
	// Added follows the series with a scaled copy that has one more label.
	Added Kind = "added"
)

// Cache stands between the exporter and its clients. The zero value is none.
type Cache struct {
	// For is how long it repeats an answer.
	For time.Duration
	// Behind is how many answers it lags. With Alternates it does so for every other request only, as one of two replicas.
	Behind     int
	Alternates bool
}

// historyLength is how many answers a Cache can lag.
const historyLength = 4

// Answer is the account of one answer with figures.
type Answer struct {
	// Made is when its figures were read. Behind a Cache that is before it was Asked for.
	Asked, Made, Sent time.Time
	// Query is that of the request.
	Query string
	// Truth is the machine as it was then.
	Truth kubeletsim.Machine
	// Spoiled says, by name and labels, what has happened to series.
	Spoiled map[string]Kind
	series  []series
}

// Counter returns the name and the value of the series with a container's CPU counter. The name is empty if there is none.
func (a *Answer) Counter(containerID string) (name string, seconds float64) {
	for _, s := range a.series {
		if strings.HasPrefix(s.name, "windows_container_cpu") && strings.Contains(s.name, containerID) {
			return s.name, s.value
		}
	}
	return "", 0
}

// history is what one query has been answered with.
type history struct {
	// made has the exporter's last answers, oldest first.
	made []Answer
	// sinceFaults counts the requests since the faults were set.
	sinceFaults int
}

// serve returns what the client gets, given the true answer. atFaults has the series as they were when the faults were set.
func (h *history) serve(answer Answer, faults Faults, atFaults []series) Answer {
	request := h.sinceFaults
	h.sinceFaults++
	if time.Since(h.back(0).Made) < faults.Cache.For {
		return h.back(0)
	}
	for _, fault := range faults.Series {
		if fault.Once && request > 0 {
			continue
		}
		for _, s := range answer.series {
			if fault.Match.MatchString(s.name) {
				answer.Spoiled[s.name] = fault.Kind
			}
		}
		answer.series = fault.spoil(answer.series, map[Kind][]series{Frozen: h.back(0).series, Stuck: atFaults}[fault.Kind])
	}
	h.made = append(h.made[max(len(h.made)-historyLength, 0):], answer)
	if faults.Cache.Alternates && request%2 == 1 {
		return answer
	}
	return h.back(faults.Cache.Behind)
}

// back returns the answer from so many before the newest, or the oldest that there is.
func (h *history) back(answers int) Answer {
	if len(h.made) == 0 {
		return Answer{}
	}
	return h.made[max(len(h.made)-1-answers, 0)]
}

func (f SeriesFault) spoil(answer, last []series) (spoiled []series) {
	for _, s := range answer {
		if !f.Match.MatchString(s.name) {
			spoiled = append(spoiled, s)
			continue
		}
		switch f.Kind {
		case Dropped:
		case Zeroed:
			spoiled = append(spoiled, series{s.name, 0})
		case Scaled:
			spoiled = append(spoiled, series{s.name, s.value * f.Factor})
		case Added:
			name, labels, _ := strings.Cut(strings.TrimSuffix(s.name, "}"), "{")
			spoiled = append(spoiled, s, series{name + `{copy="1",` + labels + "}", s.value * f.Factor})
		case Frozen, Stuck:
			if i := slices.IndexFunc(last, func(l series) bool { return l.name == s.name }); i >= 0 {
				s = last[i]
			}
			spoiled = append(spoiled, s)
		}
	}
	return spoiled
}
