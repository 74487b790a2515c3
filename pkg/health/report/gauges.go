package report

import (
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// Pods tells which pods are bound to a node.
type Pods interface {
	PodsOn(node string) []*cluster.Pod
}

// gauges works its figures out when it is scraped, so no series outlives its node.
type gauges struct {
	store *storage.Store
	pods  Pods

	nodeStates, podStates, unreliable, noMemory, oldest, points *prometheus.Desc
	nodeSources, exporters                                      *prometheus.Desc
	// These name a node, and only one in trouble has a series.
	staleSince, degradedSince, missingPods, problem *prometheus.Desc
}

// NewGauges returns the collector of the gauges that describe what is served.
func NewGauges(store *storage.Store, pods Pods) prometheus.Collector {
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(name, help, labels, nil)
	}
	return &gauges{
		store: store, pods: pods,
		nodeStates:  describe("holdfast_nodes", "Nodes, by the state of their value.", "state"),
		podStates:   describe("holdfast_pods", "Running pods on scraped nodes, by the state of their value.", "state"),
		nodeSources: describe("holdfast_fresh_nodes", "Fresh nodes, by the source of their value.", "source"),
		exporters:   describe("holdfast_exporters", "Nodes whose exporter is turned on, by whether it could stand in for the kubelet.", "exporter", "state"),
		staleSince: describe("holdfast_node_stale_since_timestamp_seconds",
			"When a node went stale, in seconds since the epoch. Only stale nodes have a series.", "node", "reason"),
		degradedSince: describe("holdfast_node_degraded_since_timestamp_seconds",
			"Since when a node has been fresh only thanks to a fallback, in seconds since the epoch. Only such nodes have a series.", "node", "reason"),
		missingPods: describe("holdfast_node_missing_pods",
			"Running pods that have no value, and have had no fresh one for a minute. Only nodes with such pods have a series.", "node"),
		problem: describe("holdfast_node_problem_info",
			"Always 1. Gives the operating system of a node in trouble, and the cause with which that began.", "node", "os", "cause"),
		noMemory:   describe("holdfast_pods_memory_unreliable", "Pods that are served without memory, because their kubelet reports only zeros."),
		unreliable: describe("holdfast_nodes_cpu_unreliable", "Windows nodes whose CPU comes from a counter that may be ten times too low."),
		oldest:     describe("holdfast_oldest_sample_age_seconds", "Age of the oldest value that is served.", "type"),
		points:     describe("metrics_server_storage_points", "Nodes and containers that have a value.", "type"),
	}
}

func (g *gauges) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{g.nodeStates, g.podStates, g.staleSince, g.degradedSince, g.missingPods, g.problem, g.unreliable, g.noMemory, g.oldest, g.points, g.nodeSources, g.exporters} {
		out <- desc
	}
}

func (g *gauges) Collect(out chan<- prometheus.Metric) {
	emit := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}

	now := time.Now()
	nodes := newTally(holdfast.StateFresh, holdfast.StateStale, holdfast.StateMissing)
	pods := newTally(holdfast.StateFresh, holdfast.StateStale, holdfast.StateWithheld, holdfast.StateMissing)
	snapshots := g.store.All()
	g.collectSources(snapshots, now, emit)
	for _, snapshot := range snapshots {
		name, view := snapshot.Node.Name, snapshot.NodeView(now)
		if view.Cause != holdfast.CauseVirtualNode {
			nodes.add(view, now)
		}
		if view.State == holdfast.StateStale {
			emit(g.staleSince, float64(view.Value.StaleAt.Unix()), name, string(view.Cause.Reason()))
		}
		condition := snapshot.Condition(now)
		if cause := snapshot.FirstCause(condition); cause != "" && cause != holdfast.CauseStarting {
			emit(g.problem, 1, name, snapshot.Node.OS(), string(cause))
		}
		if !condition.DegradedSince.IsZero() {
			emit(g.degradedSince, float64(condition.DegradedSince.Unix()), name, string(condition.Cause.Reason()))
		}

		missing := 0
		for _, pod := range g.pods.PodsOn(name) {
			view := snapshot.PodView(pod, now)
			pods.add(view, now)
			if view.LongMissing {
				missing++
			}
		}
		if missing > 0 {
			emit(g.missingPods, float64(missing), name)
		}
	}

	for desc, t := range map[*prometheus.Desc]*tally{g.nodeStates: nodes, g.podStates: pods} {
		for state, count := range t.states {
			emit(desc, float64(count), strings.ToLower(string(state)))
		}
	}
	emit(g.unreliable, float64(nodes.unreliable))
	emit(g.noMemory, float64(pods.unreliable))
	emit(g.oldest, nodes.oldest.Seconds(), "node")
	emit(g.oldest, pods.oldest.Seconds(), "pod")
	emit(g.points, float64(nodes.points), "node")
	emit(g.points, float64(pods.points), "container")
}

// collectSources counts where values come from, and where they could.
func (g *gauges) collectSources(snapshots []*storage.Snapshot, now time.Time, emit func(*prometheus.Desc, float64, ...string)) {
	fresh, turnedOn, ready := map[source.ID]int{}, map[string]int{}, map[string]int{}
	for _, snapshot := range snapshots {
		if view := snapshot.NodeView(now); view.State == holdfast.StateFresh {
			fresh[view.Value.Source]++
		}
		if exporter := snapshot.DiagnoseExporter(); exporter != nil {
			turnedOn[exporter.Name]++
			if exporter.Ready {
				ready[exporter.Name]++
			}
		}
	}
	for endpoint, count := range fresh {
		emit(g.nodeSources, float64(count), endpoint.String())
	}
	for name, count := range turnedOn {
		emit(g.exporters, float64(ready[name]), name, "ready")
		emit(g.exporters, float64(count-ready[name]), name, "unready")
	}
}

type tally struct {
	states             map[holdfast.State]int
	points, unreliable int
	oldest             time.Duration
}

// newTally starts each state at 0, so that an alert never meets an absent series.
func newTally(states ...holdfast.State) *tally {
	t := &tally{states: map[holdfast.State]int{}}
	for _, state := range states {
		t.states[state] = 0
	}
	return t
}

func (t *tally) add(view storage.View, now time.Time) {
	t.states[view.State]++
	if view.Value == nil {
		return
	}
	t.points += len(view.Value.Usage)
	t.oldest = max(t.oldest, view.Value.Age(now))
	if view.Value.CPUUnreliable || view.Value.MemoryUnreliable {
		t.unreliable++
	}
}
