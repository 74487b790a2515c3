package kubeletsim_test

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

// The expected values were measured on kubelet 1.34.3, with hack/real-node.
func TestEachWedgeHasItsOwnWordsAndLeavesThePingAlone(t *testing.T) {
	for runtime, ending := range map[kubeletsim.Runtime]string{
		kubeletsim.Hung:    "failed to list all container stats: rpc error: code = DeadlineExceeded desc = context deadline exceeded",
		kubeletsim.Crashed: `connect: connection refused"`,
	} {
		synctest.Test(t, func(t *testing.T) {
			k, began := start(kubeletsim.Node{Faults: kubeletsim.Faults{Runtime: runtime}}), time.Now()
			if ping := get(k, kubeletsim.Probes); ping.Code != http.StatusOK || time.Since(began) != 0 {
				t.Errorf("runtime %d: the ping gets %d after %v, want 200 at once", runtime, ping.Code, time.Since(began))
			}
			if body := get(k, kubeletsim.Summary).Body.String(); !strings.HasSuffix(body, ending) {
				t.Errorf("runtime %d: the summary is %q, want it to end in %q", runtime, body, ending)
			}
		})
	}
}
