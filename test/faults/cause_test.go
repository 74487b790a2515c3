package faults

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/scraper"
	"github.com/holdfast-metrics/holdfast/pkg/self"
	sim "github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

// allSay passes if the diagnosis, the record of outages, the gauge and the latest Event give this cause.
func (l *eventLog) allSay(cause holdfast.Cause) check {
	return func(r *rig) error {
		l.mu.Lock()
		defer l.mu.Unlock()
		d := r.diagnose()
		if d.Cause != cause || len(d.Outages) != 1 || d.Outages[0].Cause != cause || r.causeInGauge() != cause ||
			len(l.messages) == 0 || !strings.Contains(l.messages[len(l.messages)-1], d.Explanation) {
			return fmt.Errorf("the gauge has %s and the Events are %q, want %s everywhere", r.causeInGauge(), l.messages, cause)
		}
		return nil
	}
}

func (l *eventLog) noneAdviseAReboot(*rig) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if slices.ContainsFunc(l.messages, func(m string) bool { return strings.Contains(m, "reboot") }) {
		return fmt.Errorf("the Events are %q", l.messages)
	}
	return nil
}

func (r *rig) causeInGauge() holdfast.Cause {
	families, _ := r.registry.Gather()
	for _, family := range families {
		if family.GetName() == "holdfast_node_problem_info" {
			return holdfast.Cause(family.Metric[0].Label[0].GetValue()) // labels are sorted by name
		}
	}
	return ""
}

// dropPackets is a firewall before the kubelet's port: open connections go dead, and new ones time out.
func (r *rig) dropPackets() {
	for _, address := range r.Node().Status.Addresses {
		r.network.Route(net.JoinHostPort(address.Address, "10250"), func(ctx context.Context) (net.Conn, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		})
	}
	r.network.CutSilently(tcpTimeout)
}

func TestAFirewallIsUnreachableEverywhere(t *testing.T) {
	manyAddresses := func(node *sim.Node, _ *scraper.Config) {
		node.Addresses = internalIPs("127.0.0.5", "127.0.0.4", "127.0.0.3", "127.0.0.2", "127.0.0.1")
	}
	for name, setups := range map[string][]setup{
		"alone": nil, "with an exporter": {goodExporter}, "with addresses that take longer than the timeout": {manyAddresses},
	} {
		onBoth(t, name, func(r *rig) {
			told := r.watchEvents()
			r.warmUp()
			r.dropPackets()
			r.wait(staleAfter + 2*time.Second)
			r.expect(5*time.Minute, told.allSay(holdfast.CauseUnreachable), told.noneAdviseAReboot)
		}, setups...)
	}
}

func TestOnlyEvidenceBlamesTheRuntime(t *testing.T) {
	stats := []sim.Endpoint{sim.Resource, sim.Summary}
	for name, test := range map[string]struct {
		faults sim.Faults
		want   holdfast.Cause
	}{
		"a hung runtime":             {sim.Faults{Runtime: sim.Hung}, holdfast.CauseHung},
		"a proxy that never answers": {sim.Faults{Replies: []sim.ReplyFault{{Delay: time.Hour}}}, holdfast.CauseNoAnswer},
		"a proxy's empty 500":        {sim.Faults{Replies: []sim.ReplyFault{{On: stats, Status: 500, NoBody: true}}}, holdfast.CauseUnexpectedStatus},
		"a body that stalls":         {sim.Faults{Replies: []sim.ReplyFault{{On: stats, Body: sim.Stalled}}}, holdfast.CauseStalled},
	} {
		onBoth(t, name, func(r *rig) {
			told := r.watchEvents()
			r.warmUp()
			r.SetFaults(test.faults)
			r.wait(staleAfter + 2*time.Second)
			r.expect(7*time.Minute, told.allSay(test.want))
		})
	}
}

func TestACauseThatIsLearntLaterCorrectsWhatWasSaid(t *testing.T) {
	onBoth(t, "silence turns out to be a dead network", func(r *rig) {
		told := r.watchEvents()
		r.warmUp()
		r.spoil(sim.ReplyFault{Delay: time.Hour})
		r.wait(staleAfter + 2*time.Second)
		r.expect(time.Minute, told.allSay(holdfast.CauseNoAnswer))
		r.dropPackets()
		r.wait(2 * round)
		r.expect(5*time.Minute, told.allSay(holdfast.CauseUnreachable), told.noneAdviseAReboot)
	})
}

func TestPodsAreNotBlamedOnTheNodeWhileTheClusterViewIsLost(t *testing.T) {
	onBoth(t, "a pod has gone", func(r *rig) {
		r.warmUp()
		lost := time.Now()
		r.health.Self.Record(self.Beat{WatchLostSince: lost})
		r.RemovePod("default", "web") // and the cluster does not hear of it
		r.wait(2 * time.Minute)
		r.expect(time.Minute, nodeFresh, diagnosed(holdfast.CauseViewOutOfDate))
		if since := r.diagnose().ClusterViewLostSince; !since.Equal(lost) {
			r.Errorf("the diagnosis has the view lost since %s, want %s", since, lost)
		}
	})
}

func TestATimeoutBlamesNoNodeWhileHoldfastIsOverloaded(t *testing.T) {
	for name, test := range map[string]struct {
		spoil func(*rig)
		after holdfast.Cause
	}{
		"connecting": {(*rig).dropPackets, holdfast.CauseUnreachable},
		"waiting":    {func(r *rig) { r.spoil(sim.ReplyFault{Delay: time.Hour}) }, holdfast.CauseNoAnswer},
	} {
		onBoth(t, name, func(r *rig) {
			told := r.watchEvents()
			r.warmUp()
			r.health.Self.Record(self.Beat{Overloaded: true})
			test.spoil(r)
			r.wait(staleAfter)
			r.expect(2*time.Minute, nodeStale(holdfast.ReasonTimeout), diagnosed(holdfast.CauseOverloaded), told.has())
			r.health.Self.Record(self.Beat{})
			r.wait(2 * time.Second)
			r.expect(time.Minute, told.allSay(test.after))
		})
	}
}

func TestANodeThatIsBackIsNotBlamedWhileItsRatesReturn(t *testing.T) {
	// The sources are asked at once, and which answers first decides what gives the first rate.
	for _, last := range []sim.Endpoint{sim.Resource, sim.Summary, sim.Cadvisor} {
		onBoth(t, fmt.Sprintf("after a proxy's errors, when %s answers last", path.Base(last.Path())), func(r *rig) {
			r.warmUp()
			r.spoil(status(http.StatusBadGateway))
			r.wait(3 * time.Minute)
			r.spoil(sim.ReplyFault{On: []sim.Endpoint{last}, Delay: 100 * time.Millisecond})
			r.expect(3*round, func(r *rig) error {
				if d := r.diagnose(); d.Cause == holdfast.CauseIncomplete {
					return fmt.Errorf("the fix is %q", d.Fix)
				}
				return nil
			})
			r.expect(round, nodeFresh, diagnosed(""))
		}, goodExporter)
	}
	onBoth(t, "after a hang", func(r *rig) {
		r.warmUp()
		r.hang()
		r.wait(time.Minute)
		during := len(r.diagnose().Endpoints)
		r.Heal()
		r.wait(round)
		if after := len(r.diagnose().Endpoints); during != 4 || after != 3 {
			r.Errorf("%d endpoints are listed during the hang and %d after, want the ping only during it", during, after)
		}
	})
}

func TestRecoveryDoesNotRewriteAnOutage(t *testing.T) {
	// Requests from before the recovery stay stuck while pings are answered, and the first answer gives no rate.
	onBoth(t, "a proxy comes back", func(r *rig) {
		told := r.watchEvents()
		r.warmUp()
		r.spoil(sim.ReplyFault{Delay: time.Hour})
		r.wait(7 * time.Minute)
		r.spoil(sim.ReplyFault{On: []sim.Endpoint{sim.Summary}, Status: http.StatusNotFound})
		r.expect(5*time.Minute, told.noneAdviseAReboot)
		if outages := r.diagnose().Outages; len(outages) != 1 || outages[0].End.IsZero() || outages[0].Cause != holdfast.CauseNoAnswer {
			r.Errorf("the outages are %+v", outages)
		}
	})
}

func TestAPodsTroubleDoesNotHideTheNodes(t *testing.T) {
	run(t, "cAdvisor stands in, and lacks a pod", func(r *rig) {
		told := r.watchEvents()
		r.warmUp()
		r.hang()
		r.AddPod(sim.Pod{Name: "a-partial-one", Containers: web().Containers})
		r.report()
		r.SetState("default", "a-partial-one", "proxy", sim.Finished) // and its status does not say so
		r.wait(2 * time.Minute)
		r.expect(time.Minute, nodeFresh, told.allSay(holdfast.CauseHung))
	})
}
