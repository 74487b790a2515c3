package server

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/holdfast-metrics/holdfast/pkg/api"
	"github.com/holdfast-metrics/holdfast/pkg/checkpoint"
	"github.com/holdfast-metrics/holdfast/pkg/health"
	"github.com/holdfast-metrics/holdfast/pkg/health/nodecondition"
	"github.com/holdfast-metrics/holdfast/pkg/health/report"
	"github.com/holdfast-metrics/holdfast/pkg/scraper"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
	"github.com/holdfast-metrics/holdfast/test/golden"
)

// registered returns each metric as name{labels}, or as its bare name if it has none.
func registered() (metrics []string) {
	registry, tracker := prometheus.NewRegistry(), health.NewTracker(storage.NewStore(storage.Policy{}))
	api.New(api.Config{}, nil, tracker, registry)
	scraper.New(scraper.Config{}, nil, tracker.Store, registry)
	checkpoint.New(nil, "", nil, tracker, registry)
	nodecondition.New(nodecondition.Config{}, registry)
	tracker.Self.Monitor(nil, nil, registry)
	registry.MustRegister(report.NewGauges(tracker, nil))

	descriptions := make(chan *prometheus.Desc, 100)
	registry.Describe(descriptions)
	close(descriptions)
	parts := regexp.MustCompile(`fqName: "(\w+)".*variableLabels: (\{.*\})\}$`)
	for description := range descriptions {
		match := parts.FindStringSubmatch(description.String())
		metrics = append(metrics, match[1]+strings.TrimPrefix(match[2], "{}"))
	}
	return slices.Sorted(slices.Values(metrics))
}

func TestEveryMetricAndItsLabels(t *testing.T) {
	golden.Expect(t, "metrics.txt", strings.Join(registered(), "\n")+"\n")
}

func TestEveryMetricIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/metrics.md")
	if err != nil {
		t.Fatal(err)
	}
	var documented []string
	for _, row := range regexp.MustCompile("(?m)^\\| `([a-z][^`]+)` \\|").FindAllSubmatch(page, -1) {
		documented = append(documented, string(row[1]))
	}
	slices.Sort(documented)
	if diff := cmp.Diff(registered(), documented); diff != "" {
		t.Errorf("the code (-) and docs/metrics.md (+) differ:\n%s", diff)
	}
}
