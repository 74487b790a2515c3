package report

import (
	"maps"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/health"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// gauges works its figures out when it is scraped, so no series outlives its node.
type gauges struct {
	tracker *health.Tracker
	podsOn  func(node string) []*cluster.Pod
	all     []*prometheus.Desc

	nodeStates, podStates, unreliableCPU, unreliableMemory, oldest, points, nodeSources, exporters *prometheus.Desc
	// These name a node, and only one in trouble has a series.
	staleSince, degradedSince, missingPods, problem *prometheus.Desc
}

// NewGauges returns the collector of the gauges that describe what is served.
func NewGauges(tracker *health.Tracker, podsOn func(node string) []*cluster.Pod) prometheus.Collector {
	g := &gauges{tracker: tracker, podsOn: podsOn}
	g.nodeStates = g.add("holdfast_nodes", "Nodes, by the state of their value.", "state")
	g.podStates = g.add("holdfast_pods", "Running pods on scraped nodes, by the state of their value.", "state")
	g.nodeSources = g.add("holdfast_fresh_nodes", "Fresh nodes, by the source of their value.", "source")
	g.exporters = g.add("holdfast_exporters", "Nodes whose exporter is turned on, by whether it could stand in for the kubelet.", "exporter", "state")
	g.staleSince = g.add("holdfast_node_stale_since_timestamp_seconds",
		"When a node went stale, in seconds since the epoch. Only stale nodes have a series.", "node", "reason")
	g.degradedSince = g.add("holdfast_node_degraded_since_timestamp_seconds",
		"Since when a node has been fresh only thanks to a fallback, in seconds since the epoch. Only such nodes have a series.", "node", "reason")
	g.missingPods = g.add("holdfast_node_missing_pods",
		"Running pods that have no value, and have had no fresh one for a minute. Only nodes with such pods have a series.", "node")
	g.problem = g.add("holdfast_node_problem_info",
		"Always 1. Gives the operating system of a node in trouble, and the cause with which that began.", "node", "os", "cause")
	g.unreliableMemory = g.add("holdfast_pods_memory_unreliable", "Pods that are served without memory, because their kubelet reports only zeros.")
	g.unreliableCPU = g.add("holdfast_nodes_cpu_unreliable", "Windows nodes whose CPU comes from a counter that may be ten times too low.")
	g.oldest = g.add("holdfast_oldest_sample_age_seconds", "Age of the oldest value that is served.", "type")
	g.points = g.add("metrics_server_storage_points", "Nodes and containers that have a value.", "type")
	return g
}

func (g *gauges) add(name, help string, labels ...string) *prometheus.Desc {
	g.all = append(g.all, prometheus.NewDesc(name, help, labels, nil))
	return g.all[len(g.all)-1]
}

func (g *gauges) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range g.all {
		out <- desc
	}
}

func (g *gauges) Collect(out chan<- prometheus.Metric) {
	emit := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}

	now := time.Now()
	// Each state starts at 0, so that an alert never meets an absent series.
	nodes := &tally{states: map[holdfast.State]int{holdfast.StateFresh: 0, holdfast.StateStale: 0, holdfast.StateMissing: 0}}
	pods := &tally{states: maps.Clone(nodes.states)}
	pods.states[holdfast.StateWithheld] = 0
	freshBySource, exporters, readyExporters := map[source.ID]int{}, map[string]int{}, map[string]int{}
	for _, snapshot := range g.tracker.Store.All() {
		name, a := snapshot.Node.Name, g.tracker.Assess(snapshot, now)
		if !a.Virtual {
			nodes.add(a.View, now)
		}
		switch a.View.State {
		case holdfast.StateFresh:
			freshBySource[a.View.Value.Source]++
		case holdfast.StateStale:
			emit(g.staleSince, float64(a.View.Value.StaleAt.Unix()), name, string(a.Cause.Reason()))
		}
		if a.FirstCause != "" && a.FirstCause != holdfast.CauseStarting {
			emit(g.problem, 1, name, snapshot.Node.OS(), string(a.FirstCause))
		}
		if !a.DegradedSince.IsZero() {
			emit(g.degradedSince, float64(a.DegradedSince.Unix()), name, string(a.Cause.Reason()))
		}
		if exporter := a.DiagnoseExporter(); exporter != nil {
			exporters[exporter.Name]++
			if exporter.Ready {
				readyExporters[exporter.Name]++
			}
		}

		before := pods.longMissing
		for _, pod := range g.podsOn(name) {
			pods.add(g.tracker.PodView(snapshot, pod, now), now)
		}
		// A node that has never had a value has an alert of its own, and a replica with a wrong setting has only such nodes.
		if missing := pods.longMissing - before; missing > 0 && (a.View.Last != nil || a.Virtual) {
			emit(g.missingPods, float64(missing), name)
		}
	}

	for desc, t := range map[*prometheus.Desc]*tally{g.nodeStates: nodes, g.podStates: pods} {
		for state, count := range t.states {
			emit(desc, float64(count), strings.ToLower(string(state)))
		}
	}
	for id, count := range freshBySource {
		emit(g.nodeSources, float64(count), id.String())
	}
	for name, count := range exporters {
		emit(g.exporters, float64(readyExporters[name]), name, "ready")
		emit(g.exporters, float64(count-readyExporters[name]), name, "unready")
	}
	emit(g.unreliableCPU, float64(nodes.unreliable))
	emit(g.unreliableMemory, float64(pods.unreliable))
	emit(g.oldest, nodes.oldest.Seconds(), "node")
	emit(g.oldest, pods.oldest.Seconds(), "pod")
	emit(g.points, float64(nodes.points), "node")
	emit(g.points, float64(pods.points), "container")
}

type tally struct {
	states                          map[holdfast.State]int
	points, unreliable, longMissing int
	oldest                          time.Duration
}

func (t *tally) add(view storage.View, now time.Time) {
	t.states[view.State]++
	if view.LongMissing {
		t.longMissing++
	}
	if view.Value == nil {
		return
	}
	t.points += len(view.Value.Usage)
	t.oldest = max(t.oldest, view.Value.Age(now))
	if view.Value.CPUUnreliable || view.Value.MemoryUnreliable {
		t.unreliable++
	}
}
