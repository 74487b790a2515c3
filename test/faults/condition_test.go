package faults

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	sim "github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

// These tests are about the evidence for the Node condition. pkg/health/nodecondition tests what is done with it.

// seenDownFor passes if the runtime has been seen to be down for a span within the bounds.
func seenDownFor(least, most time.Duration) check {
	return func(r *rig) error {
		since, seen := r.assess().RuntimeDown()
		if span := seen.Sub(since); span < least || span > most {
			return fmt.Errorf("the runtime has been seen to be down for %s, want %s to %s", span, least, most)
		}
		return nil
	}
}

func TestARuntimeThatIsDownIsSeenToBe(t *testing.T) {
	for name, faults := range map[string]sim.Faults{
		"hung": {Runtime: sim.Hung}, "crashed": {Runtime: sim.Crashed},
		"hung, with no permission for the summary": {Runtime: sim.Hung, Replies: []sim.ReplyFault{forbid(sim.Summary)}},
	} {
		onBoth(t, name, func(r *rig) {
			r.warmUp()
			r.SetFaults(faults)
			r.wait(5 * time.Minute)
			r.expect(10*time.Minute, seenDownFor(2*time.Minute, time.Hour))
			r.Heal()
			r.wait(round)
			r.expect(time.Minute, seenDownFor(0, 0))
		})
	}
}

func TestNoOtherFaultLooksLikeARuntimeThatIsDown(t *testing.T) {
	stats := []sim.Endpoint{sim.Resource, sim.Summary}
	for name, faults := range map[string][]sim.ReplyFault{
		"401": {status(http.StatusUnauthorized)}, "403": {status(http.StatusForbidden)}, "404": {status(http.StatusNotFound)},
		"429": {status(http.StatusTooManyRequests)}, "a proxy's 502": {status(http.StatusBadGateway)},
		"a proxy's empty 500":               {{Status: http.StatusInternalServerError, NoBody: true}},
		"a proxy's 500, for the stats only": {{On: stats, Status: http.StatusInternalServerError}},
		"a proxy that never answers":        {{Delay: time.Hour}},
		"a proxy's 504 after 120 s":         {{Status: http.StatusGatewayTimeout, Delay: 2 * time.Minute}},
		"a body that stalls":                {{Body: sim.Stalled}},
		"a slow kubelet":                    {{Delay: 100 * time.Second}},
		"only the summary fails":            {{On: []sim.Endpoint{sim.Summary}, RuntimeError: true}},
		"every other round fails":           {everyOtherRound(sim.ReplyFault{RuntimeError: true})},
	} {
		onBoth(t, name, func(r *rig) {
			r.warmUp()
			r.spoil(faults...)
			r.expect(9*time.Minute, seenDownFor(0, round))
		})
	}
}
