package client

import (
	"math"
	"net/http"
	"testing"

	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/test/captures"
)

// The count includes the server's side, which is a fixed number.
func TestAllocationsOfOneScrape(t *testing.T) {
	_, config, node := loopback(t, zipped(answer(200, pack(captures.Crowded(t, "t0-resource.txt")))))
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

// BenchmarkRead is a whole scrape over TLS. It includes the server's
// side, but not the packing.
func BenchmarkRead(b *testing.B) {
	handlers := []http.HandlerFunc{
		source.Resource: zipped(answer(200, pack(captures.Crowded(b, "t0-resource.txt")))),
		source.Summary:  answer(200, captures.Crowded(b, "t0-summary.json")),
	}
	for i, handler := range handlers {
		endpoint := source.ID(i)
		b.Run(endpoint.String(), func(b *testing.B) {
			_, config, node := loopback(b, handler)
			client := must(NewConnector(config)).Connect(node)
			defer client.Close()
			b.ReportAllocs()
			for b.Loop() {
				if _, failure := client.Read(b.Context(), endpoint); failure != nil {
					b.Fatal(failure)
				}
			}
		})
	}
}
