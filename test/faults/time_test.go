package faults

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/scraper"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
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

// The summary's times are whole seconds, and a Windows runtime is read at some moment of a request that takes a while.
func TestWholeSecondsOnWindows(t *testing.T) {
	const nodes, longestDelay = 40, 1500 * time.Millisecond
	for name, delayed := range map[string]func(time.Duration) sim.ReplyFault{
		"read late":  func(d time.Duration) sim.ReplyFault { return sim.ReplyFault{Delay: d} },
		"read early": func(d time.Duration) sim.ReplyFault { return sim.ReplyFault{Lag: d} },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var bias, worst float64
			var wait time.Duration
			for seed := range uint64(nodes) {
				random := rand.New(rand.NewPCG(seed, 0))
				var delays []sim.ReplyFault
				for number := range 40 {
					fault := delayed(time.Duration(random.Int64N(int64(longestDelay))))
					fault.When = func(r sim.Request) bool { return r.Number == number }
					delays = append(delays, fault)
				}
				synctest.Test(t, func(t *testing.T) {
					time.Sleep(time.Duration(random.Int64N(int64(time.Second))))
					r, began := start(t, []setup{windows, fromStart(delays...)}), time.Now()
					appError := func() float64 { return float64(r.podView().Value.Usage[0].NanoCores)/0.2e9 - 1 }
					for r.podView().Value == nil && time.Since(began) < time.Minute {
						r.wait(250 * time.Millisecond)
					}
					bias, wait = bias+appError()/nodes, max(wait, time.Since(began))
					before := r.Counts().Requests
					r.expect(20*round, podFresh, func(r *rig) error {
						worst = max(worst, math.Abs(appError()))
						if age := time.Since(r.podView().Value.Timestamp); time.Since(began) > time.Minute && age > round+2*longestDelay {
							return fmt.Errorf("the value is %s old, so a round has given none", age)
						}
						return nil
					})
					if after := r.Counts().Requests; after[sim.Summary]-before[sim.Summary] > 21 || after[sim.Resource] > before[sim.Resource] {
						t.Errorf("20 rounds took the requests from %v to %v", before, after)
					}
				})
			}
			t.Logf("values are at most %.1f%% off; the first are %+.2f%% off on average, and come within %s", 100*worst, 100*bias, wait)
			if worst > 0.05 || math.Abs(bias) > 0.01 || wait > round+longestDelay { // which is when metrics-server has its second sample
				t.Errorf("want at most 5%%, 1%% and %s", round+longestDelay)
			}
		})
	}
}

// By whole seconds, a sample from just before a request looks like one that was measured for it.
func TestAWindowsKubeletFreezesJustBeforeARequest(t *testing.T) {
	for name, after := range map[string]time.Duration{"first values": 0, "later ones": 4 * round} {
		for _, lasts := range []time.Duration{3 * time.Second, 2 * round} {
			for into := time.Duration(0); into < round; into += 350 * time.Millisecond {
				t.Run(fmt.Sprintf("%s/%s into the round, for %s", name, into, lasts), func(t *testing.T) {
					t.Parallel()
					synctest.Test(t, func(t *testing.T) {
						time.Sleep(400 * time.Millisecond) // so that requests come late in a second
						r := start(t, []setup{windows})
						isRight := func(r *rig) error {
							if value := r.podView().Value; value != nil && math.Abs(float64(value.Usage[0].NanoCores)/0.2e9-1) > tolerance {
								return fmt.Errorf("200m is served as %+v", *value)
							}
							return nil
						}
						r.wait(after + into)
						r.SetFaults(sim.Faults{Frozen: true})
						r.expect(lasts, isRight)
						r.Heal()
						r.expect(4*round, isRight)
						r.expect(time.Second, podFresh)
					})
				})
			}
		}
	}
}

// A window that reaches back over two rounds must not hide a change for longer than metrics-server's one round does.
func TestAChangeOfLoadOnWindowsShowsInOneRound(t *testing.T) {
	for _, cores := range []float64{0.05, 0.23, 0.8} {
		run(t, fmt.Sprint(cores, " cores"), func(r *rig) {
			r.warmUp()
			r.wait(time.Until(r.snapshot().Status.NextRound))
			r.SetLoad("default", "web", "app", sim.Load{Cores: cores, Memory: 200 * sim.MiB})
			r.wait(round)
			if got := float64(r.podView().Value.Usage[0].NanoCores) / 1e9; math.Abs(got/cores-1) > 0.02 {
				r.Errorf("got %.3f cores", got)
			}
		}, windows)
	}
}

func TestALateAnswerReplacesNoNewerValue(t *testing.T) {
	fails := sim.ReplyFault{RuntimeError: true}
	for _, lag := range []time.Duration{12 * time.Second, 22 * time.Second, 28 * time.Second, 45 * time.Second, 53 * time.Second, 110 * time.Second} {
		late := sim.ReplyFault{Lag: lag}
		for name, test := range map[string]struct {
			faults       []sim.ReplyFault
			os, exporter setup
			// podIsLive is set if some prompt source has the pod.
			podIsLive bool
		}{
			"cAdvisor":                         {[]sim.ReplyFault{on(late, sim.Resource, sim.Summary)}, linux, linux, true},
			"cAdvisor, and no summary":         {[]sim.ReplyFault{on(late, sim.Resource), on(fails, sim.Summary)}, linux, linux, true},
			"cAdvisor, and no resource":        {[]sim.ReplyFault{on(fails, sim.Resource), on(late, sim.Summary)}, linux, linux, true},
			"the summary":                      {[]sim.ReplyFault{on(late, sim.Resource), on(fails, sim.Cadvisor)}, linux, linux, true},
			"node_exporter":                    {[]sim.ReplyFault{late}, linux, goodExporter, false},
			"node_exporter, and only cAdvisor": {[]sim.ReplyFault{on(fails, sim.Resource, sim.Summary), on(late, sim.Cadvisor)}, linux, goodExporter, false},
			"windows_exporter":                 {[]sim.ReplyFault{late}, windows, goodExporter, true},
			"windows_exporter, and no summary": {[]sim.ReplyFault{on(late, sim.Resource), on(fails, sim.Summary)}, windows, goodExporter, true},
		} {
			run(t, fmt.Sprintf("%s late, beside %s", lag, name), func(r *rig) {
				var newest [2]time.Time
				staysLive := func(r *rig) error {
					for i, view := range []storage.View{r.nodeView(), r.podView()} {
						if view.Value.Timestamp.Before(newest[i]) || view.State != holdfast.StateFresh && (i == 0 || test.podIsLive) {
							return fmt.Errorf("after a sample of %s comes %+v, which is %s", newest[i], *view.Value, view.State)
						}
						newest[i] = view.Value.Timestamp
					}
					return nil
				}
				r.warmUp()
				r.spoil(test.faults...)
				r.expect(40*time.Second, staysLive)
				node, pod := r.triple()
				r.expect(4*round, staysLive)
				r.expect(6*time.Minute, staysLive, node)
				r.Heal()
				r.expect(lag+2*round, staysLive, node)
				r.expect(time.Minute, node, pod, from("", ""))
			}, test.os, test.exporter)
		}
	}
}

func TestASlowKubeletTakesOverFromAnExporterThatHasDied(t *testing.T) {
	run(t, "45 s late, with no summary", func(r *rig) {
		r.warmUp()
		r.spoil(on(sim.ReplyFault{Lag: 45 * time.Second}, sim.Resource), on(sim.ReplyFault{RuntimeError: true}, sim.Summary))
		r.wait(3 * time.Minute)
		r.unplugExporter()
		r.wait(4 * time.Minute)
		r.expect(3*time.Minute, podRight, func(r *rig) error {
			if age := r.podView().Value.Age(time.Now()); age > 2*time.Minute {
				return fmt.Errorf("the pod's value is %s old", age)
			}
			return nil
		})
	}, windows, goodExporter)
}

// The clock's offset shows in one thing that a test can see: a new container's first value waits while the clock seems to have been set back.
func TestATimeFarInTheFutureSaysNothingOfTheClock(t *testing.T) {
	inTheFuture := func(s *sim.Sample) { s.Time = s.Time.AddDate(50, 0, 0) }
	for name, test := range map[string]struct {
		fault sim.ReplyFault
		lasts time.Duration
	}{
		"in every sample for a round": {editAll(inTheFuture), round},
		"in one container for long":   {editApp(inTheFuture), 3 * time.Minute},
	} {
		run(t, name, func(r *rig) {
			r.warmUp()
			r.spoil(test.fault, forbid(sim.Summary))
			r.expect(test.lasts, nodeRight)
			r.spoil(forbid(sim.Summary))
			r.wait(4 * round)
			r.expect(round, nodeFresh, podFresh)

			for before := r.Counts().Requests; r.Counts().Requests == before; {
				r.wait(time.Second)
			}
			r.wait(round - 2*time.Second)
			young := web()
			young.Age = 21 * time.Second // so that it has been sampled twice
			r.AddPod(young)
			r.report()
			r.wait(2 * time.Second)
			r.expect(time.Second, podFresh)
		})
	}
}
