package client

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

func TestAnswersInFlightShareABudget(t *testing.T) {
	lines := func(count int, format string) string {
		var body strings.Builder
		for i := range count {
			fmt.Fprintf(&body, format, i)
		}
		return body.String()
	}
	const series = `container_cpu_usage_seconds_total{container="app",namespace="default",pod="pod-%d"} 5 1000` + "\n"
	for name, test := range map[string]struct {
		endpoint source.ID
		start    string
	}{
		"many series":              {source.Resource, lines(9000, series)},
		"many containers":          {source.Summary, `{"pods":[{"containers":[` + lines(9000, `{"name":"c-%d"},`)},
		"many cores":               {source.NodeExporterNode, lines(8000, `node_cpu_seconds_total{cpu="%d",mode="idle"} 5`+"\n")},
		"an exporter's containers": {source.WindowsExporterContainers, lines(9000, `windows_container_cpu_usage_seconds_total{container_id="%d"} 5`+"\n")},
		"one endless value":        {source.Summary, `{"node":{"x":"` + strings.Repeat("x", 1000<<10)},
	} {
		bubble(t, name, func(t *testing.T, n *network) {
			const stalling = 40
			var stall atomic.Bool
			handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if stall.Load() {
					flushed(test.start, hung)(w, r)
				} else {
					_, _ = io.WriteString(w, nodeBody+lines(500, series))
				}
			})
			n.Serve(nodeIP+":9100", nil, handler)
			n.config.ExporterPorts = map[source.Server]int{source.NodeExporter: 9100, source.WindowsExporter: 9100}
			n.config.RequestTimeout = resolution
			client := n.kubelet(handler)
			stall.Store(true)
			ctx, giveUp := context.WithCancel(t.Context())
			var refused atomic.Int64
			for range stalling {
				go func() {
					if _, failure := client.Read(ctx, test.endpoint); failure.Cause == holdfast.CauseTooLarge {
						refused.Add(1)
					}
				}()
				synctest.Wait()
			}
			if kept := stalling - refused.Load(); kept < 1 || kept > 20 {
				t.Errorf("%d of %d large answers are held at once", kept, stalling)
			}

			stall.Store(false)
			expect(t, client, source.Resource, "") // a full node's usual answer needs nothing of the shared budget
			giveUp()
			synctest.Wait()
			if taken := client.connector.sharedBudget.Load(); taken != 0 {
				t.Errorf("%d bytes of the budget are still taken", taken)
			}
		})
	}
}
