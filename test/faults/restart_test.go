package faults

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/checkpoint"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/test/exportersim"
	sim "github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

// configMap is the state ConfigMap, for one process at a time.
type configMap struct{ stored corev1.ConfigMap }

func (c *configMap) Get(context.Context, string, metav1.GetOptions) (*corev1.ConfigMap, error) {
	return c.stored.DeepCopy(), nil
}

func (c *configMap) Update(_ context.Context, update *corev1.ConfigMap, _ metav1.UpdateOptions) (*corev1.ConfigMap, error) {
	c.stored = *update.DeepCopy()
	return update, nil
}

// saveState has this process and all later ones use a state ConfigMap.
func (r *rig) saveState() {
	if r.state == nil {
		r.state = &configMap{}
	}
	ctx, cancel := context.WithCancel(klog.NewContext(r.Context(), klog.Logger{}))
	saver, exit := checkpoint.New(r.state, "state", r.cluster, r.health, r.registry), r.exit
	saver.Restore(ctx)
	var running sync.WaitGroup
	running.Go(func() { saver.Run(ctx) })
	r.exit = func() {
		cancel()
		running.Wait()
		exit()
	}
}

// restartHoldfast ends the process, and starts the next after a pause.
func (r *rig) restartHoldfast(pause time.Duration) {
	r.exit()
	r.wait(pause)
	r.cluster = cluster.New()
	r.report()
	r.launch(r.Context())
}

func TestHoldfastRestartsWhileAnExporterStandsIn(t *testing.T) {
	foreign := exportersim.Faults{HostName: "EC2AMAZ-7Q1", UnseenMemory: 430 * sim.MiB}
	for _, into := range []time.Duration{26 * time.Second, 40 * time.Second, 2 * time.Minute, 20 * time.Minute} {
		onBoth(t, fmt.Sprint(into, " into the outage, on a host with another name"), func(r *rig) {
			r.saveState()
			r.warmUp()
			r.stopKubelet()
			r.wait(into)
			for range 2 {
				r.restartHoldfast(3 * time.Second)
				r.expect(round, nodeRight, r.onWindows(podRight))
				r.expect(time.Minute, nodeFresh, r.onWindows(podFresh), exporterIs("", ""))
			}
			node, pod := r.triple()
			r.wait(2 * round)
			r.expect(time.Minute, node, r.onWindows(pod))
		}, withExporter(foreign))
	}
	for _, into := range []time.Duration{0, 8 * time.Second} {
		onBoth(t, fmt.Sprint(into, " into the outage, before it shows"), func(r *rig) {
			r.saveState()
			r.warmUp()
			r.spoil(sim.ReplyFault{Delay: time.Hour})
			r.wait(into)
			r.restartHoldfast(3 * time.Second)
			r.wait(round)
			r.expect(time.Minute, nodeFresh, r.onWindows(podFresh))
		}, withExporter(foreign))
	}
	onBoth(t, "the exporter ends with holdfast", func(r *rig) {
		r.saveState()
		r.standIn()
		r.unplugExporter()
		r.restartHoldfast(time.Second)
		r.expect(time.Minute, func(r *rig) error { return right("node", r.nodeView(), tripledNode) },
			r.onWindows(func(r *rig) error { return right("pod", r.podView(), tripledApp, proxyUse) }))
	}, goodExporter)
	run(t, "a container's counter is stuck before, and moves again after", func(r *rig) {
		r.saveState()
		live := r.standIn()
		r.exporter.SetFaults(spoilSeries(appCPU, exportersim.Frozen, 0, false))
		r.wait(time.Minute)
		r.restartHoldfast(0)
		r.expect(2*round, neverWrong)
		r.exporter.SetFaults(exportersim.Faults{})
		r.expect(2*round, neverWrong)
		r.expect(round, live)
	}, windows, goodExporter)
	onBoth(t, "a machine of the same name has taken the address meanwhile", func(r *rig) {
		r.saveState()
		r.standIn()
		other := sim.New(sim.Node{Name: r.Name(), Windows: r.Machine().Windows, Load: sim.Load{Cores: 0.1, Memory: sim.GiB}})
		other.Reboot()
		r.exporter.SetFaults(exportersim.Faults{Machine: other})
		r.restartHoldfast(time.Minute)
		r.wait(round)
		r.expect(2*time.Minute, nodeHeld, exporterIs("WrongNode", ""))
	}, goodExporter)
}

func TestPodsThatHaveNoValueCountAfterARestart(t *testing.T) {
	for name, test := range map[string]struct {
		saved       bool
		wait        time.Duration
		wantMissing int
	}{
		"with held values": {saved: true, wantMissing: 7},
		"with none":        {wait: timeout + time.Minute + 2*time.Second, wantMissing: 8},
	} {
		run(t, name, func(r *rig) {
			if test.saved {
				r.saveState()
			}
			r.warmUp()
			r.SetFaults(sim.Faults{Runtime: sim.Hung})
			for i := range 7 {
				r.AddPod(sim.Pod{Name: fmt.Sprint("late-", i), Containers: web().Containers})
			}
			r.report()
			r.wait(2 * time.Minute)
			r.restartHoldfast(time.Second)
			r.wait(test.wait)
			r.expect(time.Minute, func(r *rig) error {
				missing := slices.DeleteFunc(r.diagnose().Pods, func(pod holdfast.PodDiagnosis) bool { return !pod.LongMissing })
				if len(missing) != test.wantMissing {
					return fmt.Errorf("%d pods count as missing, want %d", len(missing), test.wantMissing)
				}
				return nil
			})
			if test.saved {
				r.expect(time.Second, seriesOfNodes("holdfast_node_missing_pods", "holdfast_node_stale_since_timestamp_seconds Timeout"))
			}
		}, windows)
	}
}

func TestTheNextProcessSaysWhatHasChanged(t *testing.T) {
	run(t, "the fallback fails during the restart", func(r *rig) {
		r.saveState()
		r.warmUp()
		r.SetFaults(sim.Faults{Runtime: sim.Hung})
		r.wait(time.Minute)
		r.unplug()
		r.restartHoldfast(time.Second)
		told := r.watchEvents()
		r.wait(round)
		r.expect(time.Minute, told.has("MetricsStale"))
	})
}
