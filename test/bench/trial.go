package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/holdfast-metrics/holdfast/test/testbed"
)

// resolution is the length of a round: the test bed's --metric-resolution.
const resolution = 15 * time.Second

// figures is what one server cost. Times are in seconds, and sizes in bytes.
type figures struct {
	startUp, ready, startCPU float64
	steadyMemory, peakMemory float64
	mappedFiles, idleCores   float64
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
	server *testbed.Server // nil for fetchOnly
	pid    int
	// direct reaches the server without the aggregator.
	direct *client

	figures figures
}

// phase is one step of a trial.
type phase func(context.Context) error

func inOrder(ctx context.Context, phases ...phase) error {
	for _, phase := range phases {
		if err := phase(ctx); err != nil {
			return err
		}
	}
	return nil
}

// measure starts the server and takes its calm figures. It leaves the server running.
func (t *trial) measure(ctx context.Context) error {
	if t.name == fetchOnly || t.name == noNodes {
		t.rounds = min(t.rounds, 2)
	}
	switch {
	case t.name == fetchOnly:
		return t.measureFetching(ctx)
	case t.name == noNodes:
		return inOrder(ctx, t.start, t.idle, t.notePeak)
	case t.name == withCustomMetrics:
		return inOrder(ctx, t.start, t.aggregate, t.idle, t.customQueries)
	case t.rounds == 0:
		return inOrder(ctx, t.start, t.notePeak)
	case t.has(requestsPart):
		return inOrder(ctx, t.start, t.aggregate, t.idle, t.verify, t.queries, t.lists, t.notePeak)
	default:
		return inOrder(ctx, t.start, t.aggregate, t.idle, t.verify, t.notePeak)
	}
}

func (t *trial) notePeak(context.Context) (err error) {
	t.figures.peakMemory, err = memory(t.pid, peakResident)
	return err
}

func (t *trial) noteStartCPU(context.Context) error {
	used, err := cpuTime(t.pid)
	t.figures.startCPU = used.Seconds()
	return err
}

// start runs the server with the arguments of metrics-server's manifests, until it is ready and has every node.
func (t *trial) start(ctx context.Context) (err error) {
	t.progress("starting")
	program, err := t.freshCopy(cmp.Or(t.peers[t.name], t.bed.Holdfast()))
	if err != nil {
		return err
	}
	t.server = &testbed.Server{
		Binary: program, MetricsServerRBAC: t.name == metricsServer,
		SelfSigned: true, Args: []string{"--kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname"},
	}
	switch t.name {
	case withCustomMetrics:
		t.server.Args = append(t.server.Args, "--custom-metrics")
	case noNodes:
		t.server.Args = append(t.server.Args, "--node-selector=no-such-label")
	}
	if t.exporters && t.name != metricsServer {
		t.server.Args = append(t.server.Args, t.bed.ExporterFlags()...)
	}
	if err := t.bed.StartServer(ctx, t.server); err != nil {
		return err
	}
	began := time.Now()
	t.pid = t.server.PID()
	if t.direct, err = newClient(t.server.Config, kubectlAgent); err != nil {
		return err
	}
	return t.profiled(ctx, "start-up", resolution, func() error {
		waits, ctx := errgroup.WithContext(ctx)
		waits.Go(func() error {
			defer func() { t.figures.ready = time.Since(began).Seconds() }()
			return t.server.AwaitReady(ctx) // which ends if the server does
		})
		if t.name != noNodes {
			waits.Go(func() error {
				defer func() { t.figures.startUp = time.Since(began).Seconds() }()
				return t.awaitNodes(ctx)
			})
		}
		if err := waits.Wait(); err != nil {
			return err
		}
		t.progress("started after %.1f s", time.Since(began).Seconds())
		return t.noteStartCPU(ctx)
	})
}

// freshCopy puts all programs on a par. How much of one is resident depends on how its file came into the page cache.
func (t *trial) freshCopy(program string) (string, error) {
	content, err := os.ReadFile(program)
	if err != nil {
		return "", err
	}
	path := filepath.Join(t.bed.Dir, strings.ReplaceAll(string(t.name), " ", ""))
	return path, os.WriteFile(path, content, 0o700)
}

// awaitNodes asks the server directly, which leaves the aggregator's own delay out of the figure.
func (t *trial) awaitNodes(ctx context.Context) error {
	return testbed.Await(ctx, func(ctx context.Context) error {
		// Listing all nodes over and over would take the cores from the server. So that waits for the last Linux node.
		if err := t.direct.read(ctx, nodesPath+"/"+nodeName(t.nodes-2), protobufFormat, io.Discard); err != nil {
			return err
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

func (t *trial) aggregate(ctx context.Context) error {
	if t.name == withCustomMetrics {
		return t.bed.Aggregate(ctx, t.server, "v1beta1", testbed.CustomMetrics)
	}
	return t.bed.Aggregate(ctx, t.server)
}

// idle measures a server that nobody asks. Whole rounds hold the same work, wherever they begin.
func (t *trial) idle(ctx context.Context) error {
	if t.rounds == 0 {
		return nil
	}
	span := time.Duration(t.rounds) * resolution
	t.progress("warming up for %s, and then scraping with no clients for %s", t.warmUp, span)
	if err := sleep(ctx, t.warmUp); err != nil {
		return err
	}
	return t.profiled(ctx, "scraping", span, func() error {
		var sizes []float64
		used, err := usageDuring(t.pid, func() error {
			for end := time.Now().Add(span); time.Now().Before(end); {
				size, err := memory(t.pid, resident)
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
		t.figures.mappedFiles, err = memory(t.pid, mappedFiles)
		return err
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
