package faults

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-metrics/holdfast/test/golden"
	sim "github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

func TestTheWordingOfEvents(t *testing.T) {
	// Each answer is delayed, so that none comes at the instant of a sweep.
	prompt := sim.ReplyFault{Delay: 100 * time.Millisecond}
	for name, test := range map[string]struct {
		setup  setup
		faults sim.Faults
	}{
		"degraded": {linux, sim.Faults{Runtime: sim.Hung}},
		"stale":    {windows, sim.Faults{Runtime: sim.Hung}},
		"refused":  {windows, sim.Faults{Replies: []sim.ReplyFault{status(http.StatusUnauthorized)}}},
		"missing":  {fromStart(status(http.StatusUnauthorized)), sim.Faults{Replies: []sim.ReplyFault{status(http.StatusUnauthorized)}}},
	} {
		run(t, name, func(r *rig) {
			told := r.watchEvents()
			r.wait(time.Minute + 300*time.Millisecond)
			r.SetFaults(test.faults)
			r.wait(20*time.Minute + 30*time.Second)
			r.spoil(prompt)
			r.wait(time.Minute)

			var got strings.Builder
			for i, reason := range told.reasons {
				fmt.Fprintf(&got, "%s: %s\n", reason, told.messages[i])
			}
			golden.Expect(r.T, "events-"+name+".golden", got.String())
		}, test.setup)
	}
}
