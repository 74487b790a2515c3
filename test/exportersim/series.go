package exportersim

import (
	"regexp"
	"slices"
	"strings"
	"time"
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
	// Frozen keeps the value of the last answer.
	Frozen Kind = "frozen"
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

// history is what one query has been answered with.
type history struct {
	// made has the exporter's last answers, oldest first. The newest is from madeAt.
	made   [][]series
	madeAt time.Time
	// sinceFaults counts the requests since the faults were set.
	sinceFaults int
}

// serve returns what the client gets, given the true series.
func (h *history) serve(answer []series, faults Faults) []series {
	request := h.sinceFaults
	h.sinceFaults++
	if len(h.made) > 0 && time.Since(h.madeAt) < faults.Cache.For {
		return h.back(0)
	}
	for _, fault := range faults.Series {
		if !fault.Once || request == 0 {
			answer = fault.spoil(answer, h.back(0))
		}
	}
	h.made, h.madeAt = append(h.made[max(len(h.made)-historyLength, 0):], answer), time.Now()
	if faults.Cache.Alternates && request%2 == 1 {
		return answer
	}
	return h.back(faults.Cache.Behind)
}

// back returns the answer from so many before the newest, or the oldest that there is.
func (h *history) back(answers int) []series {
	if len(h.made) == 0 {
		return nil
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
		case Frozen:
			if i := slices.IndexFunc(last, func(l series) bool { return l.name == s.name }); i >= 0 {
				s = last[i]
			}
			spoiled = append(spoiled, s)
		}
	}
	return spoiled
}
