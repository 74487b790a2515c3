package faults

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/scraper"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	sim "github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

func status(code int, endpoints ...sim.Endpoint) sim.ReplyFault {
	return sim.ReplyFault{On: endpoints, Status: code}
}

func forbid(endpoints ...sim.Endpoint) sim.ReplyFault {
	return status(http.StatusForbidden, endpoints...)
}

func TestLinuxWithFewerSources(t *testing.T) {
	for name, faults := range map[string][]sim.ReplyFault{
		"summary forbidden":       {forbid(sim.Summary)},
		"only the summary exists": {status(http.StatusNotFound, sim.Resource, sim.Cadvisor)},
		"only cAdvisor exists":    {status(http.StatusNotFound, sim.Resource, sim.Summary)},
		"only cAdvisor, and it refuses once": {
			status(http.StatusNotFound, sim.Resource, sim.Summary),
			{On: []sim.Endpoint{sim.Cadvisor}, Status: http.StatusForbidden, When: func(r sim.Request) bool { return r.Number == 0 }},
		},
		"a gauge but no counter": {{Edit: sim.DropCounters}},
		"resource always fails":  {{On: []sim.Endpoint{sim.Resource}, RuntimeError: true}},
	} {
		run(t, name, func(r *rig) {
			r.wait(2 * round)
			r.expect(10*time.Minute, nodeFresh, podFresh)
		}, fromStart(faults...))
	}
}

func TestWindowsWithoutItsSummary(t *testing.T) {
	for name, fault := range map[string]sim.ReplyFault{
		"every other round":   everyOtherRound(status(http.StatusInternalServerError, sim.Summary)),
		"every other request": {On: []sim.Endpoint{sim.Summary}, When: sim.EveryOtherRequest, RuntimeError: true},
		"with the runtime":    everyOtherRound(sim.ReplyFault{RuntimeError: true}),
	} {
		run(t, "failing "+name, func(r *rig) {
			r.warmUp()
			r.spoil(fault)
			r.expect(5*time.Minute, nodeRight, podRight)
		}, windows)
	}

	run(t, "failing for good", func(r *rig) {
		r.warmUp()
		r.spoil(status(http.StatusInternalServerError, sim.Summary))
		r.expect(staleAfter, nodeRight, podFresh)
		r.expect(5*time.Minute, nodeStale(holdfast.ReasonKubeletError), podFresh)
	}, windows)

	// A kube-apiserver that starts denies everything until it has read the roles, and a kubelet remembers a denial of each path for 30 s.
	for name, forResource := range map[string]time.Duration{"alone": 0, "for longer than the resource endpoint": round} {
		run(t, "forbidden for a while, "+name, func(r *rig) {
			r.warmUp()
			for range 2 {
				r.spoil(status(http.StatusUnauthorized))
				r.expect(2*time.Minute, nodeRight)
				r.spoil(sim.ReplyFault{Status: http.StatusForbidden, When: func(request sim.Request) bool {
					return request.Elapsed < forResource || request.Endpoint == sim.Summary && request.Elapsed < 45*time.Second
				}})
				r.expect(45*time.Second+round, nodeRight)
				r.expect(time.Minute, nodeFresh, podFresh, diagnosed(""))
			}
		}, windows)
	}

	run(t, "forbidden for good", func(r *rig) {
		r.warmUp()
		r.spoil(forbid(sim.Summary))
		r.expect(4*round, nodeRight, podFresh)
		r.wait(round)
		before := r.Counts().Requests[sim.Summary]
		r.expect(2*time.Minute, podFresh, diagnosed(holdfast.CauseCPUUnreliable))
		if asked := r.Counts().Requests[sim.Summary] - before; asked > 0 {
			r.Errorf("the summary is asked %d more times", asked)
		}
	}, windows)

	run(t, "forbidden, and then granted", func(r *rig) {
		r.wait(2 * round)
		r.expect(5*time.Minute, podFresh, diagnosed(holdfast.CauseCPUUnreliable), func(r *rig) error {
			if view := r.nodeView(); view.State != holdfast.StateFresh || !view.Value.CPUUnreliable {
				return fmt.Errorf("node is %+v, want it fresh and marked unreliable", view)
			}
			return nil
		})
		if fix := r.diagnose().Fix; !strings.Contains(fix, "nodes/stats") {
			r.Errorf("the fix does not name the rule: %s", fix)
		}
		r.Heal()
		r.wait(3*time.Minute + round)
		r.expect(time.Minute, nodeFresh, podFresh)
	}, windows, fromStart(forbid(sim.Summary)))
}

func TestRuntimeOutage(t *testing.T) {
	for name, outage := range map[string]sim.Faults{
		"hangs":                                {Runtime: sim.Hung},
		"crashes":                              {Runtime: sim.Crashed},
		"hangs, under metrics-server's RBAC":   {Runtime: sim.Hung, Replies: []sim.ReplyFault{forbid(sim.Summary)}},
		"crashes, under metrics-server's RBAC": {Runtime: sim.Crashed, Replies: []sim.ReplyFault{forbid(sim.Summary)}},
	} {
		run(t, "linux stays live when it "+name, func(r *rig) {
			r.warmUp()
			r.SetFaults(outage)
			r.expect(5*time.Minute, nodeFresh, podFresh)
			r.SetNodeLoad(sim.Load{Cores: 2, Memory: sim.GiB})
			r.SetLoad("default", "web", "app", sim.Load{Cores: 0.6, Memory: sim.MiB})
			r.wait(4 * round)
			changed := []check{podUses(use{600, sim.MiB}, proxyUse), func(r *rig) error { return fresh("node", r.nodeView(), use{2000, sim.GiB}) }}
			r.expect(3*time.Minute, changed...)
			if from, cause := r.podView().Value.Source, r.diagnose().Cause; from != source.Cadvisor || cause == "" {
				r.Errorf("source is %s and cause %q, want cAdvisor and the outage", from, cause)
			}

			r.Heal()
			r.expect(2*round, changed...)
			before := r.Counts()
			r.expect(2*time.Minute, append(changed, diagnosed(""))...)
			if after := r.Counts(); after.Requests[sim.Cadvisor] != before.Requests[sim.Cadvisor] || after.PeakWaiting > 2 {
				r.Errorf("counts went from %+v to %+v: want no more cAdvisor, and two waiting calls at most", before, after)
			}
		})
	}

	run(t, "linux stays live when the summary answers once more before it hangs too", func(r *rig) {
		r.warmUp()
		r.spoil(sim.ReplyFault{Delay: 2 * time.Minute, RuntimeError: true, When: func(request sim.Request) bool {
			return request.Endpoint == sim.Resource || request.Endpoint == sim.Summary && request.Number > 0
		}})
		r.expect(4*time.Minute, nodeFresh, podFresh)
	})

	run(t, "linux is held when cAdvisor reads 0, as for gVisor", func(r *rig) {
		r.warmUp()
		r.SetFaults(sim.Faults{Runtime: sim.Hung, Replies: []sim.ReplyFault{editApp((*sim.Sample).Zero)}})
		r.wait(staleAfter)
		r.expect(3*time.Minute, nodeFresh, podStale(holdfast.ReasonTimeout))
	})

	run(t, "windows is held when it hangs", func(r *rig) {
		r.warmUp()
		timestamp := r.nodeView().Value.Timestamp
		r.SetFaults(sim.Faults{Runtime: sim.Hung})
		r.expect(staleAfter, nodeRight, podRight)
		r.expect(20*time.Minute, nodeStale(holdfast.ReasonTimeout), podStale(holdfast.ReasonTimeout), diagnosed(holdfast.CauseHung))
		if got := r.nodeView().Value.Timestamp; !got.Equal(timestamp) {
			r.Errorf("timestamp moved from %s to %s", timestamp, got)
		}
		if counts := r.Counts(); counts.PeakWaiting != 2 || counts.Requests[sim.Cadvisor] != 0 {
			r.Errorf("counts are %+v: want two calls waiting at the peak, and no cAdvisor", counts)
		}
		r.Heal()
		r.wait(round)
		r.expect(time.Minute, nodeFresh, podFresh)
	}, windows)
}

// TestBudget counts the requests to each endpoint over ten minutes, which is 40 rounds.
func TestBudget(t *testing.T) {
	parallel := func(_ *sim.Node, config *scraper.Config) { config.Parallel = true }
	moved := func(node *sim.Node, _ *scraper.Config) { node.ResourcePath = "/custom/usage" }
	for name, test := range map[string]struct {
		setups                      []setup
		faults                      sim.Faults
		resource, summary, cadvisor int
	}{
		"healthy linux":        {setups: []setup{linux}, resource: 40},
		"healthy windows":      {setups: []setup{windows}, summary: 40},
		"parallel linux":       {setups: []setup{parallel}, resource: 40, summary: 40},
		"parallel windows":     {setups: []setup{parallel, windows}, resource: 40, summary: 40},
		"a path of its own":    {setups: []setup{moved}, resource: 40},
		"its own path failing": {setups: []setup{moved}, faults: sim.Faults{Runtime: sim.Crashed}, resource: 41},
		"one retry, then every round": {
			setups: []setup{windows}, faults: sim.Faults{Runtime: sim.Crashed}, resource: 41, summary: 41,
		},
		"a rate that cannot come is not waited for": {
			setups: []setup{windows}, faults: sim.Faults{Replies: []sim.ReplyFault{editApp(func(s *sim.Sample) { s.Omit |= sim.Counter })}},
			resource: 41, summary: 41,
		},
		"a hang is waited out": {
			setups: []setup{linux}, faults: sim.Faults{Runtime: sim.Hung}, resource: 5, summary: 5, cadvisor: 40,
		},
		"a forbidden secondary is backed off after five denials": {
			setups: []setup{parallel}, faults: sim.Faults{Replies: []sim.ReplyFault{forbid(sim.Summary)}}, resource: 40, summary: 5 + 3,
		},
		"and so is a forbidden primary": {faults: sim.Faults{Replies: []sim.ReplyFault{forbid(sim.Resource)}}, resource: 5 + 3, summary: 40},
		"one that is not found is backed off at once": {
			setups: []setup{parallel}, faults: sim.Faults{Replies: []sim.ReplyFault{status(http.StatusNotFound, sim.Summary)}}, resource: 40, summary: 4,
		},
		"the last usable ones are not": {
			setups: []setup{windows}, faults: sim.Faults{Replies: []sim.ReplyFault{forbid()}}, resource: 40, summary: 40,
		},
	} {
		run(t, name, func(r *rig) {
			r.warmUp()
			r.SetFaults(test.faults)
			before := r.Counts()
			r.wait(40 * round)
			got := r.Counts().Requests
			for endpoint := range got {
				got[endpoint] -= before.Requests[endpoint]
			}
			if want := [...]int{test.resource, test.summary, test.cadvisor}; got != want || r.Counts().Strays != 0 {
				r.Errorf("resource, summary and cAdvisor were asked %v times with %d strays, want %v", got, r.Counts().Strays, want)
			}
		}, test.setups...)
	}

	for _, delay := range []time.Duration{0, 3 * time.Second} { // the second round begins within 3 s
		run(t, fmt.Sprint("first values on linux take one request of ", delay), func(r *rig) {
			r.wait(delay)
			if got := r.Counts().Requests; got != [...]int{0, 1, 0} {
				r.Errorf("resource, summary and cAdvisor were asked %v times", got)
			}
			r.expect(time.Second, nodeFresh, podFresh)
		}, fromStart(sim.ReplyFault{Delay: delay}))
	}

	run(t, "a request is abandoned after three minutes", func(r *rig) {
		r.wait(3*time.Minute - time.Second)
		before := r.Counts().Requests[sim.Summary]
		r.wait(round + time.Second)
		if after := r.Counts().Requests[sim.Summary]; before != 1 || after != 2 {
			r.Errorf("the summary was asked %d times before and %d after, want 1 and 2", before, after)
		}
	}, windows, fromStart(sim.ReplyFault{Delay: time.Hour}))
}

func TestFirstPass(t *testing.T) {
	for name, test := range map[string]struct {
		setups []setup
		want   time.Duration
	}{
		"is over once all values are in":     {nil, 0},
		"waits for Windows pods' first rate": {[]setup{windows}, 5 * time.Second},
		"which is due 5 s after the finer sample": {
			[]setup{windows, fromStart(sim.ReplyFault{Delay: time.Second, On: []sim.Endpoint{sim.Resource}, When: func(r sim.Request) bool { return r.Number == 0 }})}, 6 * time.Second,
		},
		"does not wait for a failed node": {[]setup{fromStart(forbid())}, 0},
		"waits 10 s for a slow one":       {[]setup{fromStart(sim.ReplyFault{Delay: time.Minute})}, 10 * time.Second},
	} {
		run(t, name, func(r *rig) {
			began := time.Now()
			for r.wait(0); !r.scraper.Settled() && time.Since(began) < time.Minute; {
				r.wait(time.Second)
			}
			if took := time.Since(began); took != test.want {
				r.Errorf("it took %s, want %s", took, test.want)
			}
		}, test.setups...)
	}
}

// A node's name sets the phase of its rounds, and one of those may begin between its first two answers.
func TestWindowsPodsGetTheirFirstRateAtAnyPhase(t *testing.T) {
	const delay = 700 * time.Millisecond
	for i := range 60 {
		named := func(node *sim.Node, _ *scraper.Config) { node.Name = fmt.Sprint("node-", i) }
		run(t, fmt.Sprint("node-", i), func(r *rig) {
			r.wait(5*time.Second + 4*delay)
			r.expect(time.Second, podFresh)
		}, windows, named, fromStart(sim.ReplyFault{Delay: delay, When: func(r sim.Request) bool { return r.Number == 0 }}))
	}
}
