package client

import (
	"math"
	"testing"

	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// The count includes the server's side, which is a fixed number.
func TestAllocationsOfOneScrape(t *testing.T) {
	_, config, node := loopback(t, zipped(answer(200, pack(crowded(t, source.Resource)))))
	client := must(NewConnector(config)).Connect(node)
	defer client.Close()

	// The race detector makes pools forget, so the best of several is what counts.
	fewest, containers := math.Inf(1), 0
	for range 30 {
		fewest = min(fewest, testing.AllocsPerRun(1, func() {
			reading, failure := client.Read(t.Context(), source.Resource)
			if failure != nil {
				t.Fatal(failure)
			}
			containers = len(reading.Instances)
			client.Recycle(reading)
		}))
	}
	t.Logf("%.0f allocations for %d containers", fewest, containers)
	if most := float64(containers + 105); fewest > most || containers < 40 {
		t.Errorf("a scrape of %d containers allocates %.0f times, want at most %.0f", containers, fewest, most)
	}
}
