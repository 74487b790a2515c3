package storage

import (
	"fmt"
	"testing"

	"github.com/holdfast-metrics/holdfast/pkg/source"
)

func TestRates(t *testing.T) {
	// step is one answer about one container, and what must then be served for it.
	type step struct {
		endpoint        source.ID
		asked, received float64
		point           source.Point
		want            string
	}
	resource := func(now float64, p source.Point, want string) step { return step{source.Resource, now, now, p, want} }
	summary := func(now float64, p source.Point, want string) step { return step{source.Summary, now, now, p, want} }
	started := func(second float64, p source.Point) source.Point {
		p.Start = at(second)
		return p
	}
	first := resource(100, counter(100, 50), "nothing")
	second := resource(115, counter(115, 53), "200m over 15s at 115")

	for name, steps := range map[string][]step{
		"two readings": {first, second},
		"a window under 5 s waits": {
			first, resource(104, counter(104, 52), "nothing"), resource(105, counter(105, 51), "200m over 5s at 105"),
		},
		"whole-second times need 20 s, and then reach back over two rounds": {
			summary(100, counter(100, 50), "nothing"), summary(119, counter(119, 52), "nothing"), summary(120, counter(120, 54), "200m over 20s at 120"),
			summary(135, counter(135, 57.175), "205m over 35s at 135"), summary(150, counter(150, 60.3), "210m over 30s at 150"),
		},
		"they follow a change that the last round proves": {
			summary(100, counter(100, 50), "nothing"), summary(120, counter(120, 54), "200m over 20s at 120"),
			summary(135, counter(135, 70), "1050m over 35s at 135"), summary(150, counter(150, 71.4), "95m over 30s at 150"),
		},
		"a first sample in whole seconds gives way to one with milliseconds": {
			summary(100, counter(100, 50), "nothing"), resource(100.5, counter(100.5, 50.1), "nothing"), resource(105.5, counter(105.5, 51.1), "200m over 5s at 105.5"),
		},
		"also in the next second": {
			summary(100, counter(100, 50), "nothing"), resource(101.5, counter(101.5, 50.1), "nothing"), resource(106.5, counter(106.5, 51.1), "200m over 5s at 106.5"),
		},
		"one whole-second time needs 10 s, from the middle of its second": {
			summary(100, counter(100, 50), "nothing"), resource(110, counter(110, 51), "nothing"), resource(110.5, counter(110.5, 52), "200m over 10s at 110.5"),
		},
		"the gauge gives the first values, and the counter the next": {
			summary(100, withGauge(counter(100, 50), 0.7), "700m over 10s at 100"), summary(115, withGauge(counter(115, 53), 0.6), "600m over 10s at 115"),
			summary(130, withGauge(counter(130, 56), 0.7), "200m over 30s at 130"),
		},
		"one instant at two precisions": {
			resource(101, counter(100.9, 50), "nothing"), summary(101, withGauge(counter(100, 50), 0.7), "700m over 10s at 100.9"),
		},
		"the finer time of the two anchors the next rate": {
			summary(101, withGauge(counter(100, 50), 0.7), "700m over 10s at 100"), resource(101, counter(100.5, 50), "700m over 10s at 100.5"),
			resource(116, counter(110.5, 52), "200m over 10s at 110.5"),
		},
		"a young container counts from its start": {resource(20, counter(20, 6), "300m over 20s at 20")},
		"nor is an absurd count reached back to":  {summary(10, counter(10, 5e5), "nothing"), summary(25, counter(25, 5e5+3), "nothing"), summary(40, counter(40, 5e5+6), "200m over 30s at 40")},
		"one older than two rounds does not":      {resource(30, counter(30, 6), "nothing")},
		"nor does one that started under 5 s ago": {resource(4, counter(4, 6), "nothing")},
		"a repeat keeps its rate":                 {first, second, resource(130, counter(115, 53), second.want)},
		"a baseline outlasts failed rounds":       {first, resource(400, counter(400, 80), "100m over 5m0s at 400")},
		"but not five minutes":                    {first, resource(401, counter(401, 80), "nothing")},
		"one baseline serves all endpoints":       {first, {source.Cadvisor, 115, 115, started(2, counter(115, 53)), second.want}},
		"a lower counter starts a new series":     {first, second, resource(130, counter(130, 1), second.want), resource(145, counter(145, 7), "400m over 15s at 145")},
		"a restart counts from its start":         {first, second, resource(130, started(120, counter(130, 9)), "900m over 10s at 130")},
		"a new start alone does not divide a lifetime's counter": {
			first, second, resource(130, started(120, counter(130, 56)), second.want), resource(145, started(120, counter(145, 62)), "400m over 15s at 145"),
		},
		"the climb out of a dip is no work": {
			first, second, resource(130, counter(130, 40), second.want), resource(145, counter(145, 59), second.want),
			resource(160, counter(160, 65), "400m over 15s at 160"),
		},
		"an idle counter is accepted after a dip": {
			resource(100, counter(100, 5000), "nothing"), resource(115, counter(115, 1), "nothing"),
			resource(130, counter(130, 5000), "nothing"), resource(145, counter(145, 5000), "0m over 15s at 145"),
		},
		"one old sample through two endpoints is still one": {
			first, second, resource(130, counter(40, 20), second.want), summary(130, withGauge(counter(40, 20), 3), second.want),
		},
		"a step forward is not averaged over":         {first, second, resource(130, counter(330, 56), second.want), resource(145, counter(345, 62), "400m over 15s at 345")},
		"a step back does not make a container young": {first, second, resource(130, counter(20, 56), second.want)},
		"one sample from the past is ignored": {
			first, second, resource(130, counter(105, 51), second.want), resource(145, counter(145, 62), "300m over 30s at 145"),
		},
		"two are a clock step": {
			first, second, resource(130, counter(90, 56), second.want), resource(145, counter(105, 59), second.want),
			resource(160, counter(120, 65), "400m over 15s at 120"),
		},
		"overtaken answers are no clock step": {
			first, second,
			{source.Summary, 20, 116, withGauge(counter(20, 10), 3), second.want},
			{source.Cadvisor, 25, 117, counter(25, 11), second.want},
			resource(130, counter(130, 59), "400m over 15s at 130"),
		},
		"a late answer is no clock step": {
			{source.Resource, 100, 270, counter(100, 50), "nothing"}, resource(271, counter(270, 67), "100m over 2m50s at 270"),
		},
		"a rate of twice capacity is accepted": {first, resource(110, counter(110, 130), "8000m over 10s at 110")},
		"one above it is not":                  {first, resource(110, counter(110, 131), "nothing")},
	} {
		t.Run(name, func(t *testing.T) {
			snapshot, pod := emptySnapshot(testNode()), testPod("app")
			for i, step := range steps {
				reading := source.Reading{Endpoint: step.endpoint, Instances: []source.Instance{instance("app", step.point)}}
				snapshot = answer(snapshot, reading, step.asked, step.received, pod)
				got := "nothing"
				if v := snapshot.PodView(pod, at(step.received)).Value; v != nil {
					got = fmt.Sprintf("%dm over %s at %.4g", v.Usage[0].NanoCores/1e6, v.Window, v.Timestamp.Sub(at(0)).Seconds())
				}
				if got != step.want {
					t.Fatalf("step %d serves %s, want %s", i, got, step.want)
				}
			}
		})
	}
}
