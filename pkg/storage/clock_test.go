package storage

import (
	"testing"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/source"
)

func TestAFrozenSampleDoesNotPassForAClockSetBack(t *testing.T) {
	began := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for name, readAfter := range map[string][]time.Duration{"read in each round": {0, 15, 30, 45, 60, 75, 90, 105}, "first read when it is old": {75}} {
		var clock clockOffset
		var now time.Time
		for i, seconds := range readAfter {
			now = began.Add(seconds * time.Second)
			// Not every answer lists the same containers, and those were sampled a moment apart.
			frozen := &source.Reading{Node: source.Point{Time: began.Add(time.Duration(i%2) * 2 * time.Second)}}
			clock = clock.updatedBy(frozen, now, now)
		}
		const late = 110 * time.Second
		if age := clock.ageOnArrival(now, now, now.Add(late)); age != late {
			t.Errorf("%s: a sample that then comes %s late is taken to be %s old", name, late, age)
		}
	}
}
