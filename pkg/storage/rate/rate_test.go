package rate

import (
	"fmt"
	"testing"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage/verdict"
)

func at(second int) time.Time { return time.Unix(1_800_000_000+int64(second), 0) }

// step is a sample, the verdict on it, and what Apply must make of that.
type step struct {
	sample  Sample
	verdict *verdict.Verdict
	// want is the rate that the sample confirms, or "pending" if a second sample would give one, or "".
	want string
}

// counter returns a sample of a container that started at second 0, taken and received at the given second.
func counter(second int, cpuSeconds float64) Sample {
	return Sample{
		Point:  source.Point{Time: at(second), Start: at(0), CPUSeconds: source.Reported(cpuSeconds)},
		Source: source.Of(source.Resource), Asked: at(second), Received: at(second),
	}
}

func (s Sample) stamped(second int) Sample    { s.Time = at(second); return s }
func (s Sample) started(second int) Sample    { s.Start = at(second); return s }
func (s Sample) asked(second int) Sample      { s.Asked = at(second); return s }
func (s Sample) statusSays(second int) Sample { s.StatusSince = at(second); return s }
func (s Sample) withoutCounter() Sample       { s.CPUSeconds = source.Number{}; return s }

func (s Sample) withGauge(cores float64) Sample {
	s.CPUCores, s.Source = source.Reported(cores), source.Of(source.Summary)
	return s
}

func follow(t *testing.T, classify func(*Baseline, *Sample, Limits) *verdict.Verdict, stories map[string][]step) {
	limits := Limits{UsualCores: 8, MaxCores: 64, BaselineLife: 5 * time.Minute, YoungAge: 30 * time.Second}
	for name, steps := range stories {
		t.Run(name, func(t *testing.T) {
			var b Baseline
			for i, step := range steps {
				v := classify(&b, &step.sample, limits)
				b = Apply(b, &step.sample, v, limits)
				got := ""
				if b.Confirms(v) {
					got = fmt.Sprintf("%.0fm over %s", 1000*b.Cores, b.Window)
				} else if b.AwaitsSecondSample(v) {
					got = "pending"
				}
				if v != step.verdict || got != step.want {
					t.Fatalf("step %d gives %q because %q, want %q because %q", i, got, v, step.want, step.verdict)
				}
			}
		})
	}
}

func TestVerdicts(t *testing.T) {
	first := step{counter(100, 50), verdict.First, "pending"}
	second := step{counter(115, 53), verdict.Advanced, "200m over 15s"}
	leap := step{counter(130, 9000), verdict.Implausible, ""}
	jump := step{counter(145, 9003), verdict.CounterJumped, "pending"}
	follow(t, Classify, map[string][]step{
		"a repeat":                               {first, second, {counter(130, 53).stamped(115), verdict.Repeated, second.want}},
		"too soon":                               {first, {counter(104, 51), verdict.TooSoon, "pending"}, second, {counter(119, 99), verdict.TooSoon, second.want}},
		"one from before the clock was set back": {first, second, {counter(116, 51).stamped(700).asked(105), verdict.Overtaken, ""}},
		"an overtaken reply":                     {first, second, {counter(116, 51).stamped(105).asked(105), verdict.Overtaken, ""}},

		"a restart that the counter shows": {first, second, {counter(130, 9).started(120), verdict.Restarted, "900m over 10s"}},
		"a restart that the status shows":  {first, second, {counter(130, 60).started(120).statusSays(120), verdict.Restarted, "6000m over 10s"}},
		"a restart a moment ago":           {first, second, {counter(130, 1).started(128), verdict.Restarted, "pending"}},
		"a restart with a gauge":           {first, second, {counter(130, 9).started(120).withGauge(0.7), verdict.Restarted, "700m over 10s"}},
		"only the start time moves":        {first, second, {counter(130, 56).started(120), verdict.StartMoved, "pending"}},
		"the dead instance is listed":      {first, second, {counter(130, 900).started(-500), verdict.EarlierInstance, ""}},

		"the clock goes back a little": {
			first, second, {counter(130, 56).stamped(90), verdict.OutOfOrder, ""}, {counter(145, 59).stamped(105), verdict.ClockStepped, "pending"},
		},
		"the clock goes back a lot": {first, second, {counter(130, 56).stamped(20), verdict.ClockStepped, "pending"}},
		"the clock goes forward":    {first, second, {counter(130, 56).stamped(330), verdict.ClockStepped, "pending"}},
		"a long silence":            {first, second, {counter(416, 99), verdict.BaselineExpired, "pending"}},
		"no counter":                {first, {counter(115, 0).withoutCounter().withGauge(0.7), verdict.GaugeOnly, "700m over 10s"}},

		"the counter dips": {
			first, second, {counter(130, 40), verdict.CounterReset, "pending"}, {counter(145, 59), verdict.CounterReturned, "pending"},
			{counter(160, 62), verdict.Advanced, "200m over 15s"},
		},
		"long after a dip, it gets back there by counting": {
			first, second, {counter(130, 40), verdict.CounterReset, "pending"},
			{counter(3700, 50), verdict.BaselineExpired, "pending"}, {counter(3735, 52), verdict.Advanced, "57m over 35s"},
			{counter(3750, 55), verdict.Advanced, "200m over 15s"},
		},
		"the counter leaps once":    {first, second, leap, {counter(145, 59), verdict.Advanced, "200m over 30s"}},
		"it leaps and counts on":    {first, second, leap, jump, {counter(160, 9006), verdict.Advanced, "200m over 15s"}},
		"it leaps and stands still": {first, second, leap, jump, {counter(160, 9003), verdict.CounterStuck, ""}},
		"it leaps and comes back":   {first, second, leap, jump, {counter(160, 62), verdict.JumpUndone, "pending"}},
	})
}

func TestWindowsNodeVerdicts(t *testing.T) {
	busy := step{counter(100, 50).withGauge(1), verdict.GaugeOnly, "1000m over 10s"}
	zero := step{counter(115, 51).withGauge(0), verdict.ZeroGauge, "pending"}
	onFourCores := func(b *Baseline, s *Sample, l Limits) *verdict.Verdict { return ClassifyWindowsNode(b, s, 4, l) }
	follow(t, onFourCores, map[string][]step{
		"the gauge beats the counter": {busy, {counter(115, 51.5).withGauge(2), verdict.GaugeOnly, "2000m over 10s"}},
		"a repeat":                    {busy, {counter(115, 50).stamped(100).withGauge(3), verdict.Repeated, busy.want}},
		"an old sample":               {busy, {counter(115, 40).stamped(50).withGauge(3), verdict.OutOfOrder, ""}},
		"an overtaken one":            {busy, {counter(115, 40).stamped(700).asked(90).withGauge(3), verdict.Overtaken, ""}},
		"a zero is repeated":          {busy, zero, {zero.sample, verdict.Placeholder, ""}},
		"a zero on a busy node":       {busy, zero, {counter(130, 52).withGauge(0), verdict.ZeroGaugeDisproved, ""}},
		"a zero on an idle node":      {busy, zero, {counter(130, 51.01).withGauge(0), verdict.Idle, "0m over 10s"}},
	})
}

func TestAStandInsCounterIsComparedWithEverySampleSinceTheBaseline(t *testing.T) {
	read := func(after time.Duration, cpuSeconds float64) Sample {
		s := counter(100, cpuSeconds)
		s.Time = s.Time.Add(after)
		s.Source, s.Untimed, s.Asked, s.Received = source.Of(source.WindowsExporterContainers), true, s.Time, s.Time
		return s
	}
	for _, soon := range []time.Duration{500 * time.Millisecond, 3 * time.Second} {
		follow(t, Classify, map[string][]step{soon.String(): {
			{read(0, 50), verdict.First, "pending"}, {read(soon, 50.1), verdict.TooSoon, "pending"}, {read(15*time.Second, 50.1), verdict.StoodStill, ""},
		}})
	}
}
