//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/test/testbed"
)

// hasEvents passes if the node's Events, as "Type Reason xCount", are exactly these.
func (f *fixture) hasEvents(node *testbed.Node, want ...string) check {
	return func(ctx context.Context) error {
		list, err := f.bed.Client.CoreV1().Events(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{
			FieldSelector: "involvedObject.kind=Node,involvedObject.name=" + node.Name(),
		})
		if err != nil {
			return err
		}
		var got []string
		for _, event := range list.Items {
			got = append(got, fmt.Sprintf("%s %s x%d", event.Type, event.Reason, max(event.Count, 1)))
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("%s has the Events %q, want %q", node.Name(), got, want)
		}
		return nil
	}
}

// This test has its own replica, because Events are rate-limited over all nodes.
func TestEventsMarkTransitionsOnly(t *testing.T) {
	const wentStale, recovered = "Warning MetricsStale x1", "Normal MetricsRecovered x1"
	f := newPrivateFixture(t)
	win, linux := f.windows("win"), f.linux("linux")
	c := f.direct(f.replica())
	f.eventually(fresh(c.node(win), c.pod("win"), c.node(linux)))

	wedge(win)
	f.eventually(f.hasEvents(win, wentStale))
	f.throughout(3*resolution, f.hasEvents(win, wentStale))
	f.mentions(f.kubectl("describe", "node", win.Name()).Stdout, "MetricsStale", "container runtime")

	win.Heal()
	f.eventually(f.hasEvents(win, wentStale, recovered))
	f.expect(f.hasEvents(linux))
}

// exposes passes if /metrics is valid, and the sum of the series that start with each prefix is as wanted.
func exposes(c client, want map[string]func(float64) bool) check {
	return func(ctx context.Context) error {
		r, err := c.raw(ctx, "/metrics", "text/plain")
		if err != nil {
			return err
		}
		parser := expfmt.NewTextParser(model.LegacyValidation)
		if _, err := parser.TextToMetricFamilies(bytes.NewReader(r.body)); err != nil {
			return err
		}
		for prefix, wanted := range want {
			var sum float64
			for line := range strings.Lines(string(r.body)) {
				if strings.HasPrefix(line, prefix) {
					fields := strings.Fields(line)
					value, _ := strconv.ParseFloat(fields[len(fields)-1], 64) // The parser has accepted it.
					sum += value
				}
			}
			if !wanted(sum) {
				return fmt.Errorf("%s is %v", prefix, sum)
			}
		}
		return nil
	}
}

func TestOwnMetrics(t *testing.T) {
	type series = map[string]func(float64) bool
	zero, one, two := func(v float64) bool { return v == 0 }, func(v float64) bool { return v == 1 }, func(v float64) bool { return v == 2 }
	positive := func(v float64) bool { return v > 0 }
	staleSince := func(node *testbed.Node) string {
		return fmt.Sprintf("holdfast_node_stale_since_timestamp_seconds{node=%q", node.Name())
	}

	f := newPrivateFixture(t)
	win, linux := f.windows("win"), f.linux("linux")
	c := f.direct(f.replica())
	f.eventually(fresh(c.node(win), c.pod("win"), c.node(linux), c.pod("linux")))
	f.eventually(exposes(c, series{
		`holdfast_nodes{state="fresh"}`:                                two,
		`holdfast_pods{state="fresh"}`:                                 two,
		`holdfast_scrapes_total{endpoint="resource",result="Success"}`: positive,
		`holdfast_scrapes_total{endpoint="summary",result="Success"}`:  positive,
		`metrics_server_kubelet_request_total{success="true"}`:         positive,
		`metrics_server_storage_points{type="node"}`:                   two,
		`metrics_server_api_metric_freshness_seconds_count`:            positive,
		staleSince(win): zero,
	}))

	win.Close()
	f.eventually(stale(holdfast.ReasonUnreachable, c.node(win)))
	f.eventually(exposes(c, series{
		`holdfast_nodes{state="fresh"}`:                                   one,
		`holdfast_nodes{state="stale"}`:                                   one,
		`holdfast_pods{state="withheld"}`:                                 one,
		`holdfast_scrapes_total{endpoint="summary",result="Unreachable"}`: positive,
		`holdfast_checkpoint_writes_total{result="success"}`:              positive,
		`metrics_server_kubelet_request_total{success="false"}`:           positive,
		staleSince(win):   positive,
		staleSince(linux): zero,
	}))

	f.kubectl("delete", "node", win.Name())
	f.eventually(exposes(c, series{`holdfast_nodes{state="stale"}`: zero, staleSince(win): zero}))
}
