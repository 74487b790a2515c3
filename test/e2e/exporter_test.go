//go:build e2e

package e2e

import (
	"testing"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/test/exportersim"
	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

// liveFrom passes for values that are right, not stale, and marked as the exporter's.
func liveFrom(exporter string, subjects ...subject) check {
	return each(subjects, "within 10% of its load, and live from "+exporter, func(s subject, v value) bool {
		return s.near(v) && v.Annotations[holdfast.AnnotationSource] == exporter && v.Annotations[holdfast.AnnotationStale] == ""
	})
}

func TestHPAScalesUpThroughAWedgeWithAnExporter(t *testing.T) {
	f := newClusterFixture(t, bedWithHPA())
	names := []string{"web-0", "web-1", "web-2", "web-3"}
	pods, subjects := f.webPods(0.95, names...)
	win, partial := f.addNode(kubeletsim.Node{Name: "win", Windows: true, Pods: pods}), f.windows("partial")
	exporter, err := win.ServeExporter(exportersim.Faults{})
	must(t, err)
	_, err = partial.ServeExporter(exportersim.Faults{Disabled: []string{"container"}})
	must(t, err)
	f.install(f.bed.ExporterFlags()...)
	node := f.controller.node(win)
	f.eventually(fresh(subjects...), fresh(node, f.controller.pod("partial")))
	f.apply(autoscaled)
	f.eventually(f.doctorSays(exitHealthy, nil, "ready to stand in on 1 of 2 nodes", `--collectors.enabled="[defaults],container"`))

	// This Node is Ready, but its kubelet has never answered, and so has not vouched for an exporter of another name.
	refused := f.serveKubelet(kubeletsim.Node{Name: "refused"})
	refused.Close()
	_, err = refused.ServeExporter(exportersim.Faults{HostName: "elsewhere"})
	must(t, err)
	must(t, refused.Register(t.Context()))
	const why = `its host name "elsewhere" is not the node's`
	f.eventually(f.doctorSays(exitDegraded, nil, "Exporter not ready, WrongNode: 1 node", "Missing, exporter checked ", why))
	report := f.doctor(exitDegraded, refused.Name())
	f.mentions(report, "is not ready (WrongNode), as of ", why)
	f.omits(report, "delete")

	wedge(win)
	f.eventually(liveFrom("windows-exporter", append(subjects, node)...))
	f.throughout(staleAfter+controllerHold, right(subjects...), f.scaledTo(4))
	if marks := f.read(node).Annotations; marks[holdfast.AnnotationMemoryEstimated] != "true" {
		t.Errorf("the node's marks are %v", marks)
	}
	f.mentions(f.kubectl("top", "nodes").Stderr, "the kubelet is not answering on "+win.Name())
	f.mentions(f.doctor(exitDegraded), string(holdfast.CauseHung), "on windows-exporter for")

	for i, name := range names {
		win.SetLoad(f.id, name, "app", kubeletsim.Load{Cores: 0.5, Memory: 64 * kubeletsim.MiB})
		subjects[i].milliCores = 600
	}
	f.eventually(liveFrom("windows-exporter", subjects...), f.scaledTo(7, 8))

	win.Heal()
	f.meanwhile(pollInterval, right(subjects...))
	f.eventually(fresh(subjects...), fresh(node))
	if counts := exporter.Counts(); counts.WithCredentials > 0 || counts.PeakInFlight != 1 {
		t.Errorf("the exporter has seen %+v", counts)
	}
}
