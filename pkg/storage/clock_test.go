package storage

import (
	"testing"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/source"
)

func TestAFrozenSampleDoesNotPassForAClockSetBack(t *testing.T) {
	began := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	frozen := &source.Reading{Node: source.Point{Time: began}}
	var clock clockOffset
	now := began
	for range 6 {
		clock, now = clock.updatedBy(frozen, now, now), now.Add(15*time.Second)
	}
	const late = 110 * time.Second
	if age := clock.ageOnArrival(now, now, now.Add(late)); age != late {
		t.Errorf("a sample that came %s late is taken to be %s old", late, age)
	}
}
