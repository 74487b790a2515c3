package faults

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/health/report"
	"github.com/holdfast-metrics/holdfast/pkg/scraper"
	sim "github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

// eventLog stands for kube-apiserver's Events.
type eventLog struct {
	mu                sync.Mutex
	down              bool
	reasons, messages []string
}

func (r *rig) watchEvents() *eventLog {
	log := &eventLog{}
	go report.NewReporter(r.health, log.write).Run(r.Context())
	return log
}

func (l *eventLog) write(_ context.Context, event report.Event) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.down {
		return errors.New("connection refused")
	}
	l.reasons, l.messages = append(l.reasons, event.Reason), append(l.messages, event.Message)
	return nil
}

func (l *eventLog) setDown(down bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.down = down
}

func (l *eventLog) has(want ...string) check {
	return func(*rig) error {
		l.mu.Lock()
		defer l.mu.Unlock()
		if !cmp.Equal(l.reasons, want) {
			return fmt.Errorf("the Events are %v, want %v", l.reasons, want)
		}
		return nil
	}
}

// seriesOfNodes passes if exactly these gauges name a node. Each is followed by its other labels.
func seriesOfNodes(want ...string) check {
	return func(r *rig) error {
		families, err := r.registry.Gather()
		var got []string
		for _, family := range families {
			for _, series := range family.GetMetric() {
				if labels := series.GetLabel(); len(labels) > 0 && labels[0].GetName() == "node" {
					words := []string{family.GetName()}
					for _, label := range labels[1:] {
						words = append(words, label.GetValue())
					}
					got = append(got, strings.Join(words, " "))
				}
			}
		}
		if err == nil && !cmp.Equal(got, want) {
			return fmt.Errorf("the series that name a node are %q, want %q", got, want)
		}
		return err
	}
}

func virtual(node *sim.Node, _ *scraper.Config) {
	node.Labels = map[string]string{"type": "virtual-kubelet"}
	node.Faults.Replies = append(node.Faults.Replies, sim.ReplyFault{Edit: func(s *sim.Stats) {
		s.Node = sim.Sample{Omit: sim.Counter | sim.Gauge | sim.Memory | sim.Swap}
	}})
}

func TestAPodWithNoValueIsNotSilent(t *testing.T) {
	for detail, fault := range map[string]sim.ReplyFault{
		"the sample has placeholder zeros": eachContainer((*sim.Sample).Zero),
		"the answer does not list it":      {Edit: func(s *sim.Stats) { s.Pods = nil }},
	} {
		onBoth(t, detail, func(r *rig) {
			r.wait(time.Minute - time.Second)
			r.expect(time.Second, seriesOfNodes())
			r.wait(time.Second)
			r.expect(round, nodeFresh, podMissing, diagnosed(holdfast.CauseIncomplete), seriesOfNodes("holdfast_node_missing_pods"))
			if pod := r.diagnose().Pods[0]; !pod.LongMissing || pod.Detail != "app: "+detail+"; proxy: "+detail {
				r.Errorf("the pod's diagnosis is %+v", pod)
			}
			if cause := r.assess().Cause; cause != holdfast.CauseIncomplete {
				r.Errorf("the list of nodes shows the problem %q", cause)
			}
		}, fromStart(fault))
	}
}

func TestAFallbackIsNotSilent(t *testing.T) {
	const degraded = "holdfast_node_degraded_since_timestamp_seconds Timeout"
	run(t, "a Linux runtime hangs for ten minutes", func(r *rig) {
		events := r.watchEvents()
		r.warmUp()
		r.SetFaults(sim.Faults{Runtime: sim.Hung})
		hung := time.Now()
		r.wait(staleAfter + time.Second)
		r.expect(10*time.Minute, nodeFresh, podFresh, diagnosed(holdfast.CauseHung), events.has("MetricsDegraded"), seriesOfNodes(degraded))
		if since := r.diagnose().DegradedSince; since.Before(hung) || since.After(hung.Add(staleAfter)) {
			r.Errorf("it hung at %s, and is degraded since %s", hung, since)
		}
		r.Heal()
		r.wait(round)
		r.expect(time.Minute, diagnosed(""), events.has("MetricsDegraded", "MetricsRecovered"), seriesOfNodes())
	})
	run(t, "the Node's capacity changes meanwhile", func(r *rig) {
		events := r.watchEvents()
		r.warmUp()
		r.SetFaults(sim.Faults{Runtime: sim.Hung})
		r.wait(time.Minute)
		resized := *r.cluster.Node(r.Name())
		resized.Cores++
		r.cluster.Load([]*cluster.Node{&resized}, r.cluster.PodsOn(r.Name()))
		r.expect(time.Minute, events.has("MetricsDegraded"))
	})
}

func TestAVirtualNodeNeedsNoUsageOfItsOwn(t *testing.T) {
	run(t, "while it answers", func(r *rig) {
		events := r.watchEvents()
		r.wait(time.Millisecond)
		r.expect(5*time.Minute, podFresh, diagnosed(""), events.has(), seriesOfNodes())
		r.unplug()
		r.wait(time.Minute)
		r.expect(time.Second, diagnosed(holdfast.CauseConnectionRefused), events.has("MetricsStale"))
	}, virtual)
}

func TestAnEventOutlastsAnOutageOfTheAPIServer(t *testing.T) {
	for name, want := range map[string][]string{"still true": {"MetricsStale"}, "no longer true": nil} {
		run(t, name, func(r *rig) {
			events := r.watchEvents()
			r.warmUp()
			events.setDown(true)
			r.SetFaults(sim.Faults{Runtime: sim.Hung})
			r.wait(3 * time.Minute)
			if want == nil {
				r.Heal()
				r.wait(2 * round)
			}
			events.setDown(false)
			r.wait(round)
			r.expect(time.Minute, events.has(want...))
		}, windows)
	}
}
