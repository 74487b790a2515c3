package scraper

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

func testPolicy() storage.Policy {
	return storage.Policy{Resolution: 15 * time.Second, RequestTimeout: 10 * time.Second, StaleHold: time.Hour}
}

// reply is how a source answers: after a delay, with a failure or with a reading that storage makes the outcome of.
type reply struct {
	after   time.Duration
	cause   holdfast.Cause
	outcome storage.Outcome
}

// replies says how each source answers. One that is not listed answers in full, at once.
type replies map[source.ID]reply

// play runs a plan for 59 s. Its sources are healthy until second 20, and then give the replies. It
// returns the requests from then on, as "second source", with a star on those that are rate-limited.
func play(t *testing.T, node *cluster.Node, parallel bool, spoiled replies) (requests []string) {
	start := time.Unix(1_800_000_000, 0)
	p := newPlan(node, testPolicy(), parallel, start)
	inFlight := map[source.ID]reply{}
	for second := range 60 {
		now := start.Add(time.Duration(second) * time.Second)
		p.beginRoundIfDue(now)
		for range 4 { // an answer at once can call for another request at once
			for _, id := range p.sources {
				if r, ok := inFlight[id]; ok && p.status.Of(id).Overdue(now, r.after) {
					delete(inFlight, id)
					p.requestEnded(id, r.failure(), r.outcome, now)
				}
			}
			before, due := *p, p.due(now)
			if p.round != before.round || p.status != before.status || p.schedule != before.schedule {
				t.Fatal("deciding changed the plan")
			}
			for _, r := range due {
				p.requestStarted(r.id, now)
				inFlight[r.id] = reply{}
				if second >= 20 {
					inFlight[r.id] = spoiled[r.id]
					requests = append(requests, fmt.Sprint(second, " ", r.id, map[bool]string{true: "*"}[r.rateLimited]))
				}
			}
		}
	}
	return requests
}

func (r reply) failure() *source.Failure {
	if r.cause == "" {
		return nil
	}
	return &source.Failure{Cause: r.cause}
}

func TestRules(t *testing.T) {
	const resource, summary, cadvisor = source.Resource, source.Summary, source.Cadvisor
	var (
		linux, windows, ownPath = &cluster.Node{}, &cluster.Node{Windows: true}, &cluster.Node{ResourcePath: "/usage"}

		hangs       = reply{after: time.Hour}
		errs        = reply{cause: holdfast.CauseKubeletError}
		forbidden   = reply{cause: holdfast.CauseForbidden}
		unreachable = reply{cause: holdfast.CauseUnreachable}
		lacks       = reply{outcome: storage.Outcome{Incomplete: true}}
		pending     = reply{outcome: storage.Outcome{Incomplete: true, Pending: true}}
	)
	// Regular rounds are at seconds 30 and 45.
	for name, test := range map[string]struct {
		node     *cluster.Node
		parallel bool
		replies  replies
		want     string
	}{
		"healthy Linux":   {linux, false, nil, "30 resource, 45 resource"},
		"healthy Windows": {windows, false, nil, "30 summary, 45 summary"},
		"parallel mode":   {linux, true, nil, "30 resource, 30 summary, 45 resource, 45 summary"},

		"the secondary fills in for a failure, and then no retry is needed": {
			linux, false, replies{resource: errs}, "30 resource, 30 summary, 45 resource, 45 summary",
		},
		"it fills in for an incomplete answer too": {
			linux, false, replies{resource: lacks}, "30 resource, 30 summary, 45 resource, 45 summary",
		},
		"a lasting gap gets one retry": {
			windows, false, replies{summary: lacks, resource: lacks}, "30 summary, 30 resource, 35 summary, 35 resource, 45 summary, 45 resource",
		},
		"a pending rate is looked for in the gauges": {
			linux, false, replies{resource: pending}, "30 resource, 30 summary, 45 resource, 45 summary",
		},
		"or in the finer times": {
			windows, false, replies{summary: pending}, "30 summary, 30 resource, 45 summary, 45 resource",
		},
		"and else it is waited for": {
			ownPath, false, replies{resource: pending}, "30 resource, 35 resource, 40 resource, 45 resource, 50 resource, 55 resource",
		},

		"a hung Linux runtime": {
			linux, false, replies{resource: hangs, summary: hangs}, "30 resource, 35 cadvisor*, 35 ping*, 40 summary*, 45 cadvisor*, 45 ping*",
		},
		"a hung Windows runtime": {windows, false, replies{resource: hangs, summary: hangs}, "30 summary, 35 ping*, 40 resource*, 45 ping*"},
		"cAdvisor stops once the secondary answers": {
			linux, false, replies{resource: hangs}, "30 resource, 35 cadvisor*, 35 ping*, 40 summary*, 45 summary*",
		},
		"a crashed runtime": {
			linux, false, replies{resource: errs, summary: errs}, "30 resource, 30 summary, 30 cadvisor, 30 ping*, 45 resource, 45 cadvisor, 45 summary, 45 ping*",
		},
		"an unreachable node may only be slow": {
			linux, false, replies{resource: unreachable, summary: unreachable, cadvisor: unreachable},
			"30 resource, 30 summary, 30 cadvisor*, 35 resource, 35 cadvisor*, 35 summary, 45 resource, 45 cadvisor*, 45 summary",
		},
		"a request from the last round counts as this round's": {
			windows, false, replies{summary: {after: 16 * time.Second}}, "30 summary, 35 ping*, 40 resource*, 45 resource*",
		},

		"a virtual node is not pinged": {
			&cluster.Node{Windows: true, Virtual: true}, false, replies{resource: hangs, summary: hangs}, "30 summary, 40 resource*",
		},

		"a primary that has worked outlasts a denial": {linux, false, replies{resource: forbidden}, "30 resource, 30 summary, 45 resource, 45 summary"},
		"the last sources are not backed off": {
			windows, false, replies{resource: forbidden, summary: forbidden}, "30 summary, 30 resource, 45 summary, 45 resource",
		},
		"a node with its own path has no other source": {ownPath, true, replies{resource: errs}, "30 resource, 35 resource, 45 resource"},
		"and that path is never backed off":            {ownPath, false, replies{resource: forbidden}, "30 resource, 45 resource"},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(strings.Split(test.want, ", "), play(t, test.node, test.parallel, test.replies)); diff != "" {
				t.Errorf("requests (-want +got):\n%s", diff)
			}
		})
	}
}

func TestDeadlinesOfAHungRequest(t *testing.T) {
	start := time.Now()
	p := newPlan(&cluster.Node{}, testPolicy(), false, start)
	p.beginRoundIfDue(start)
	p.requestStarted(source.Resource, start)
	now := start
	for _, want := range []time.Duration{500 * time.Millisecond, 5 * time.Second, 10 * time.Second, 15 * time.Second} {
		if now = p.nextDeadline(now); now.Sub(start) != want {
			t.Errorf("a deadline is at %s, want %s", now.Sub(start), want)
		}
	}
}

func TestALateErrorIsAHang(t *testing.T) {
	start := time.Now()
	for after, want := range map[time.Duration]holdfast.Cause{time.Second: holdfast.CauseKubeletError, 2 * time.Minute: holdfast.CauseHung} {
		p := newPlan(&cluster.Node{}, testPolicy(), false, start)
		p.requestStarted(source.Resource, start)
		p.requestEnded(source.Resource, &source.Failure{Cause: holdfast.CauseKubeletError, Status: 200, Detail: "the error gauge is 1"}, storage.Outcome{}, start.Add(after))
		if got := p.status.Of(source.Resource).Failure; got.Cause != want || got.Detail != "the error gauge is 1" {
			t.Errorf("an error after %s is %+v, want %s", after, got, want)
		}
	}
}
