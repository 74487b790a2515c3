package faults

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/test/exportersim"
	sim "github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

// Alerts that were written for metrics-server go by these series.
func TestAWedgeCountsNoRequestAsASuccess(t *testing.T) {
	series := func(r *rig) (text string) {
		families, err := r.registry.Gather()
		if err != nil {
			r.Fatal(err)
		}
		for _, family := range families {
			if strings.HasPrefix(family.GetName(), "metrics_server_kubelet_") {
				text += fmt.Sprintln(family.GetName(), family.GetMetric())
			}
		}
		return text
	}
	onBoth(t, "the only node is wedged for a minute", func(r *rig) {
		r.warmUp()
		before := series(r)
		r.hang()
		r.wait(time.Minute)
		r.expect(time.Second, diagnosed(holdfast.CauseHung)) // which takes an answered ping
		if after := series(r); after != before || before == "" {
			r.Errorf("the series went from\n%sto\n%s", before, after)
		}
	})
}

func TestNodesShareAnAddressByThePortThatIsDialled(t *testing.T) {
	onBoth(t, "the other's status names another port", func(r *rig) {
		r.warmUp()
		r.kubelets = append(r.kubelets, sim.New(sim.Node{Name: "node-2", Port: 10251}))
		r.network.Serve("127.0.0.1:10250", r.network.authority.Server("127.0.0.1"), r.Kubelet)
		r.report()
		r.wait(2 * round)
		r.expect(time.Minute, nodeFresh, podFresh, func(r *rig) error {
			if view := r.store.Get("node-2").NodeView(time.Now()); view.Value != nil {
				return fmt.Errorf("node-2 is served the figures of node-1: %+v", *view.Value)
			}
			return nil
		})
	})
}

func TestPodsStayLiveWhenOnlyTheirNetworkFiguresTimeOut(t *testing.T) {
	for _, version := range []int{25, 30, 31} {
		run(t, fmt.Sprint("0.", version), func(r *rig) {
			r.warmUp()
			r.hang()
			r.wait(time.Minute)
			node, pod := r.triple()
			r.wait(3 * round)
			r.expect(5*time.Minute, node, pod, from(windowsExporter, windowsExporter), exporterIs("", ""))
		}, windows, withExporter(exportersim.Faults{Version: version, HungNetwork: true}))
	}
}
