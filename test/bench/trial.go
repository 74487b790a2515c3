package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"path/filepath"
	"slices"
	"strings"
	"time"

	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/holdfast-metrics/holdfast/test/testbed"
)

// resolution is the length of a round: the test bed's --metric-resolution.
const resolution = 15 * time.Second

// figures is what one server cost. Times are in seconds, and sizes in bytes.
type figures struct {
	startUp                  float64
	steadyMemory, peakMemory float64
	idleCores                float64
	hpaQuery, emptyList      cost
	reviewedQuery            cost
	protobufList, jsonList   cost
	tableList                cost
	page, nodeQuery          cost // holdfast only
	customQuery              cost // only with --custom-metrics
}

// trial is one life of one server, and what has been measured of it.
type trial struct {
	*cluster
	options
	name   serverName
	server *testbed.Server
	// direct reaches the server without the aggregator.
	direct *client

	figures figures
}

// measure starts the server and takes its calm figures. It leaves the server running.
func (t *trial) measure(ctx context.Context) (err error) {
	phases := []func(context.Context) error{t.start, t.idle, t.verify, t.queries, t.lists}
	if t.name == withCustomMetrics {
		phases = []func(context.Context) error{t.start, t.idle, t.customQueries}
	}
	for _, phase := range phases {
		if err := phase(ctx); err != nil {
			return err
		}
	}
	t.figures.peakMemory, err = memory(t.server.PID(), peakResident)
	return err
}

// start runs the server with the arguments of metrics-server's manifests, and warms it up.
func (t *trial) start(ctx context.Context) (err error) {
	t.progress("starting")
	t.server = &testbed.Server{SelfSigned: true, Args: []string{"--kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname"}}
	versions := []string{"v1beta1"}
	switch t.name {
	case metricsServer, release:
		t.server.Binary, t.server.MetricsServerRBAC = filepath.Join(t.bed.Root(), "bin", string(t.name)), t.name == metricsServer
	case withCustomMetrics:
		t.server.Args, versions = append(t.server.Args, "--custom-metrics"), append(versions, testbed.CustomMetrics)
	}
	if t.exporters && t.name != metricsServer {
		t.server.Args = append(t.server.Args, t.bed.ExporterFlags()...)
	}
	if err := t.bed.StartServer(ctx, t.server); err != nil {
		return err
	}
	began := time.Now()
	if t.direct, err = newClient(t.server.Config, kubectlAgent); err != nil {
		return err
	}
	return t.profiled(ctx, "start-up", resolution, func() error {
		if err := t.awaitNodes(ctx); err != nil {
			return err
		}
		t.figures.startUp = time.Since(began).Seconds()
		t.progress("values for all nodes after %.1f s; warming up for %s", t.figures.startUp, t.warmUp)
		if err := t.bed.Aggregate(ctx, t.server, versions...); err != nil {
			return err
		}
		return sleep(ctx, t.warmUp)
	})
}

// awaitNodes asks the server directly, which leaves the aggregator's own delay out of the figure.
func (t *trial) awaitNodes(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	return testbed.Await(ctx, func(ctx context.Context) error {
		if !t.server.Running() {
			cancel(fmt.Errorf("it exited, and its log ends:\n%s", t.server.LogTail()))
		}
		var list metrics.NodeMetricsList
		if err := t.direct.decode(ctx, nodesPath, protobufFormat, &list); err != nil {
			return err
		}
		if len(list.Items) != t.nodes {
			return fmt.Errorf("served %d nodes of %d", len(list.Items), t.nodes)
		}
		return nil
	})
}

// idle measures a server that nobody asks. Whole rounds hold the same work, wherever they begin.
func (t *trial) idle(ctx context.Context) error {
	span := time.Duration(t.rounds) * resolution
	t.progress("scraping, with no clients, for %s", span)
	return t.profiled(ctx, "scraping", span, func() error {
		var sizes []float64
		used, err := usageDuring(t.server.PID(), func() error {
			for end := time.Now().Add(span); time.Now().Before(end); {
				size, err := memory(t.server.PID(), resident)
				if err := errors.Join(err, sleep(ctx, min(time.Second, time.Until(end)))); err != nil {
					return err
				}
				sizes = append(sizes, size)
			}
			return nil
		})
		if err != nil {
			return err
		}
		t.figures.idleCores, t.figures.steadyMemory = used.cores(), median(sizes)
		return nil
	})
}

// verify asks as the HPA does, from which holdfast withholds pods that are incomplete.
func (t *trial) verify(ctx context.Context) error {
	t.progress("checking every pod")
	// Every node is healthy, however short of CPU the start was.
	blamed := slices.DeleteFunc(t.server.Log(), func(line string) bool { return !strings.Contains(line, "Trouble with a node's metrics") })
	if t.name == candidate && len(blamed) > 0 {
		return fmt.Errorf("it has reported trouble with healthy nodes %d times, as in: %s", len(blamed), blamed[0])
	}
	for _, f := range []format{protobufFormat, jsonFormat} {
		var list metrics.PodMetricsList
		if err := t.hpa.decode(ctx, podsPath, f, &list); err != nil {
			return err
		}
		if err := t.verifyPods(list.Items); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) progress(message string, args ...any) {
	log.Printf("%s: %s", t.name, fmt.Sprintf(message, args...))
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// median needs at least one value.
func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
