package report

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/health"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// fixture is a monitor of nodes that answer every second unless they are silent.
type fixture struct {
	t        *testing.T
	store    *storage.Store
	tracker  *health.Tracker
	began    time.Time
	slots    map[string]*storage.Slot
	failures map[string]*source.Failure
	events   []string
	messages []string
	log      ktesting.Buffer
	// writeTime is how long each Event takes to write.
	writeTime atomic.Int64
}

func newFixture(t *testing.T, nodes ...string) *fixture {
	f := &fixture{t: t, began: time.Now(), slots: map[string]*storage.Slot{}, failures: map[string]*source.Failure{}}
	f.store = storage.NewStore(storage.Policy{Resolution: 15 * time.Second, RequestTimeout: 10 * time.Second, StaleHold: time.Hour})
	logger := ktesting.NewLogger(ktesting.NopTL{}, ktesting.NewConfig(ktesting.BufferLogs(true)))
	f.log = logger.GetSink().(ktesting.Underlier).GetBuffer()
	// Each sweep comes half a second after the nodes have answered.
	time.Sleep(time.Second / 2)
	f.tracker = health.NewTracker(f.store)
	go f.tracker.Run(t.Context())
	go NewReporter(f.tracker, f.write).Run(klog.NewContext(t.Context(), logger))
	time.Sleep(time.Second / 2)
	f.began = time.Now()
	for _, name := range nodes {
		f.slots[name] = f.store.Open(&cluster.Node{Meta: cluster.Meta{Name: name, UID: name}})
	}
	return f
}

func (f *fixture) write(_ context.Context, event Event) error {
	time.Sleep(time.Duration(f.writeTime.Load()))
	f.events = append(f.events, fmt.Sprint(time.Since(f.began).Truncate(time.Second), " ", event.Node.Name, " ", event.Reason))
	f.messages = append(f.messages, event.Message)
	return nil
}

func (f *fixture) PodsOn(node string) []*cluster.Pod {
	return []*cluster.Pod{{Meta: cluster.Meta{Name: "web"}, Node: node}}
}

func (f *fixture) run(period time.Duration) {
	for range period / time.Second {
		for name, slot := range f.slots {
			var status source.Status
			status.Endpoints[status.Primary].Failure = f.failures[name]
			next := slot.Load().WithStatus(status)
			if f.failures[name] == nil {
				point := source.Point{Time: time.Now(), CPUCores: source.Reported(1), Memory: source.Reported(1)}
				reading := &source.Reading{Node: point, Instances: []source.Instance{{Pod: "web", Container: "app", Point: point}}}
				next, _ = next.Merge(reading, status, f.PodsOn(name), time.Now())
			}
			slot.Update(func(*storage.Snapshot) *storage.Snapshot { return next })
		}
		time.Sleep(time.Second)
		synctest.Wait()
	}
}

func TestOnlyTransitionsAreReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, "well", "wedged")
		f.run(time.Minute)
		f.failures["wedged"] = source.NewFailure(holdfast.CauseKubeletError, "status 500:\nline two")
		f.run(29 * time.Minute)
		clear(f.failures)
		f.run(time.Minute)

		if diff := cmp.Diff([]string{"1m25s wedged MetricsStale", "30m1s wedged MetricsRecovered"}, f.events); diff != "" {
			t.Fatal(diff)
		}
		if message := f.messages[0]; !strings.HasPrefix(message, "Metrics are stale (KubeletError).") || !strings.HasSuffix(message, "status 500: line two") {
			t.Errorf("the message is %q", message)
		}
		if !strings.Contains(f.messages[0], "Last usage: CPU 1000m, memory 0Mi.") || !strings.HasSuffix(f.messages[1], "lasted 28m, and began with KubeletError.") {
			t.Errorf("the messages are %q", f.messages)
		}
		// The failure, then the node going stale, then its recovery.
		if lines := strings.Count(f.log.String(), "\n"); lines != 3 {
			t.Errorf("the log is:\n%s", f.log)
		}
	})
}

func TestASecondOutageIsLoggedLikeTheFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, "n")
		for range 2 {
			clear(f.failures)
			f.run(10 * time.Minute)
			f.failures["n"] = &source.Failure{Cause: holdfast.CauseConnectionRefused}
			f.run(10 * time.Minute)
		}
		if got := strings.Count(f.log.String(), `state="Stale"`); got != 2 {
			t.Errorf("the log is:\n%s", f.log)
		}
	})
}

func TestTheNewestReportIsSoonTrueOfAFlappingNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, "n")
		// The node goes stale 25 s into each hang. So the third is over within a round of that.
		for _, hang := range []time.Duration{59, 59, 34, 59} {
			clear(f.failures)
			f.run(time.Second)
			f.failures["n"] = &source.Failure{Cause: holdfast.CauseHung}
			f.run(hang * time.Second)
		}
		want := []string{"25s n MetricsStale", "1m1s n MetricsRecovered", "1m41s n MetricsStale", "2m1s n MetricsRecovered", "3m15s n MetricsStale"}
		if diff := cmp.Diff(want, f.events); diff != "" {
			t.Error(diff)
		}
		if lines := strings.Split(strings.TrimSpace(f.log.String()), "\n"); len(lines) != 7 || !strings.Contains(lines[6], `state="Stale"`) {
			t.Errorf("the log is:\n%s", f.log)
		}
	})
}

func TestEventsAreRateLimitedButNotLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var nodes []string
		for i := range 100 {
			nodes = append(nodes, fmt.Sprint("node-", i))
		}
		f := newFixture(t, nodes...)
		for _, node := range nodes {
			f.failures[node] = &source.Failure{Cause: holdfast.CauseUntrustedCertificate}
		}
		f.run(2 * time.Second) // for one sweep
		first := len(f.events)
		f.run(3 * time.Minute)
		if first != 25 || len(f.events) != 100 {
			t.Errorf("%d Events at once and %d in all, want 25 and 100", first, len(f.events))
		}
		clear(f.failures)
		f.run(2 * time.Second)
		if recovered := len(f.events) - 100; recovered != 100 {
			t.Errorf("only %d of the warnings are taken back at once", recovered)
		}
	})
}

func TestManyRecoveriesHoldUpNoWarning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var nodes []string
		for i := range 60 {
			nodes = append(nodes, fmt.Sprint("node-", i))
		}
		f := newFixture(t, append(nodes, "next")...)
		for _, node := range nodes {
			f.failures[node] = &source.Failure{Cause: holdfast.CauseConnectionRefused}
		}
		f.run(time.Minute)
		f.writeTime.Store(int64(time.Second))
		f.failures = map[string]*source.Failure{"next": {Cause: holdfast.CauseConnectionRefused}}
		f.run(5 * time.Minute)
		warned := slices.IndexFunc(f.events, func(e string) bool { return strings.HasSuffix(e, "next MetricsStale") })
		if len(f.events) != 121 || warned > 60+30 { // it goes stale after 25 s
			t.Errorf("the warning is number %d of %d Events", warned, len(f.events))
		}
	})
}

func TestGauges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, "well", "wedged", "never")
		f.failures["never"] = &source.Failure{Cause: holdfast.CauseForbidden}
		f.run(time.Second)
		f.failures["wedged"] = &source.Failure{Cause: holdfast.CauseHung}
		f.run(59 * time.Second)

		registry := prometheus.NewPedanticRegistry()
		registry.MustRegister(NewGauges(f.tracker, f.PodsOn))
		families, err := registry.Gather()
		if err != nil {
			t.Fatal(err)
		}
		got := map[string]float64{}
		for _, family := range families {
			for _, series := range family.GetMetric() {
				name := family.GetName()
				for _, label := range series.GetLabel() {
					name += " " + label.GetValue()
				}
				got[name] = series.GetGauge().GetValue()
			}
		}
		want := map[string]float64{
			"holdfast_nodes fresh": 1, "holdfast_nodes stale": 1, "holdfast_nodes missing": 1, "holdfast_nodes_cpu_unreliable": 0,
			"holdfast_pods fresh": 1, "holdfast_pods stale": 0, "holdfast_pods withheld": 1, "holdfast_pods missing": 1, "holdfast_pods_memory_unreliable": 0,
			"holdfast_node_stale_since_timestamp_seconds wedged Timeout": float64(f.began.Unix() + 25),
			"holdfast_oldest_sample_age_seconds node":                    60, "holdfast_oldest_sample_age_seconds pod": 60,
			"holdfast_node_problem_info NoAnswer wedged linux": 1, "holdfast_node_problem_info Forbidden never linux": 1,
			"holdfast_fresh_nodes resource":      1,
			"metrics_server_storage_points node": 2, "metrics_server_storage_points container": 2,
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	})
}
