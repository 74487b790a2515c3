package faults

import (
	"fmt"
	"testing"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/scraper"
	sim "github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

func TestKubeletClock(t *testing.T) {
	for _, offset := range []time.Duration{20 * time.Minute, -20 * time.Minute} {
		onBoth(t, fmt.Sprintf("off by %s", offset), func(r *rig) {
			r.wait(6 * time.Second)
			r.expect(3*time.Minute, nodeFresh, podFresh)
			value := r.nodeView().Value
			if skew := time.Until(value.Timestamp); (skew - offset).Abs() > time.Minute {
				r.Errorf("timestamp is %s from now: it must stay on the kubelet's clock", skew)
			}
			if age := value.Age(time.Now()); age < 0 || age > time.Minute {
				r.Errorf("age is %s: it must be on our clock", age)
			}
		}, func(node *sim.Node, _ *scraper.Config) { node.Faults.ClockOffset = offset })

		for name, replies := range map[string][]sim.ReplyFault{"": nil, ", summary forbidden": {forbid(sim.Summary)}} {
			test := func(r *rig) {
				r.warmUp()
				r.SetFaults(sim.Faults{ClockOffset: offset, Replies: replies})
				r.expect(4*round, nodeRight, podRight)
				r.expect(2*time.Minute, nodeFresh, podFresh)
				r.Restart("default", "web", "app")
				r.report()
				r.expect(2*round, podRight)
				r.expect(time.Minute, podFresh)
			}
			run(t, fmt.Sprintf("stepping by %s%s/linux", offset, name), test)
			if replies == nil {
				run(t, fmt.Sprintf("stepping by %s/windows", offset), test, windows)
			}
		}
	}

	onBoth(t, "stepping back by 40 s", func(r *rig) {
		r.warmUp()
		r.SetFaults(sim.Faults{ClockOffset: -40 * time.Second})
		r.expect(4*round, nodeRight, podRight)
		r.expect(2*time.Minute, nodeFresh, podFresh)
	})

	run(t, "set back before holdfast starts, so that an old container looks young", func(r *rig) {
		r.Restart("default", "web", "app")
		r.Restart("default", "web", "proxy")
		r.report()
		r.wait(2 * time.Minute)
		r.SetFaults(sim.Faults{ClockOffset: -2 * time.Minute, Replies: []sim.ReplyFault{forbid(sim.Summary)}})
		r.restartHoldfast(20 * time.Second)
		r.expect(2*round, func(r *rig) error {
			if r.podView().Value == nil {
				return nil
			}
			return podRight(r)
		})
		r.expect(time.Minute, podFresh)
	})
}

func TestOneRoundOfOldSamples(t *testing.T) {
	onBoth(t, "is ignored", func(r *rig) {
		r.warmUp()
		r.spoil(editAll(func(s *sim.Sample) {
			s.Time, s.CPUSeconds, s.CPUCores = s.Time.Add(-10*time.Minute), s.CPUSeconds/2, 3
		}))
		for before := r.Counts().Requests; r.Counts().Requests == before; {
			r.expect(time.Second, nodeRight, podRight)
		}
		r.Heal()
		r.expect(time.Minute, nodeRight, podRight)
	})
}

func TestFrozenSamples(t *testing.T) {
	onBoth(t, "the whole kubelet", func(r *rig) {
		r.warmUp()
		r.SetFaults(sim.Faults{Frozen: true})
		r.expect(time.Minute+round, nodeRight, podRight)
		timestamp := r.nodeView().Value.Timestamp
		// Ten minutes is past the life of a baseline, which must not make the old sample new.
		r.expect(10*time.Minute, nodeStale(holdfast.ReasonFrozen), podStale(holdfast.ReasonFrozen), diagnosed(holdfast.CauseFrozen))
		if got := r.nodeView().Value.Timestamp; !got.Equal(timestamp) {
			r.Errorf("timestamp moved from %s to %s", timestamp, got)
		}
		r.Heal()
		r.wait(2 * round)
		r.expect(time.Minute, nodeFresh, podFresh)
	})

	onBoth(t, "one container", func(r *rig) {
		r.warmUp()
		var frozen sim.Sample
		r.spoil(editApp(func(s *sim.Sample) {
			if frozen.Time.IsZero() {
				frozen = *s
			}
			*s = frozen
		}))
		r.wait(time.Minute + round)
		r.expect(2*time.Minute, nodeFresh, podStale(holdfast.ReasonFrozen))
	})

	run(t, "an idle kubelet's 30 s between samples is not frozen", func(r *rig) {
		r.wait(time.Millisecond)
		r.expect(10*time.Minute, nodeFresh, podFresh)
	}, func(node *sim.Node, _ *scraper.Config) { node.Refresh = round })
}

func TestSlowKubelet(t *testing.T) {
	for _, delay := range []time.Duration{12 * time.Second, 40 * time.Second} {
		onBoth(t, fmt.Sprintf("every answer takes %s", delay), func(r *rig) {
			r.wait(3 * time.Minute)
			r.expect(5*time.Minute, nodeRight, podRight, func(r *rig) error {
				if age := time.Since(r.podView().Value.Timestamp); age > 2*delay+2*round {
					return fmt.Errorf("values have stopped coming: the pod's is %s old", age)
				}
				return nil
			})
			if peak := r.Counts().PeakWaiting; peak > 2 {
				r.Errorf("%d calls waited in the runtime", peak)
			}
		}, fromStart(sim.ReplyFault{Delay: delay}))
	}
}
