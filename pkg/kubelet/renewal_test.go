package kubelet

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

func TestASwollenConnectionIsRenewedRarely(t *testing.T) {
	for windows, want := range map[bool]int{false: 3, true: 1} {
		synctest.Test(t, func(t *testing.T) {
			n := newNetwork(t)
			client := n.kubelet("h2", healthy)
			client.windows = windows
			for range 15 {
				expect(t, client, sample.Summary, "")
				expect(t, client, sample.Resource, "")
				time.Sleep(time.Minute)
			}
			if dials := len(n.takeDials()); dials != want {
				t.Errorf("windows %v: %d connections in 15 minutes, want %d", windows, dials, want)
			}
		})
	}
}
