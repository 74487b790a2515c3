// Bench measures holdfast and its peers one after another, as separate processes, against
// one real kube-apiserver and the same simulated kubelets. It needs Linux.
//
// A ratio that falls short is reported, and is no failure. A wrong answer is,
// and so is a storm that holdfast does not weather.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/holdfast-metrics/holdfast/test/exportersim"
)

type serverName string

const (
	candidate serverName = "holdfast"
	// withCustomMetrics is holdfast once more, with that flag.
	withCustomMetrics serverName = "holdfast --custom-metrics"

	metricsServer serverName = "metrics-server"
	release       serverName = "release"

	// The floors. With no nodes, holdfast still lists and keeps every pod.
	fetchOnly serverName = "fetch only"
	noNodes   serverName = "no nodes"
)

// The parts of a run that can be left out. The start and the idle rounds are always measured.
const requestsPart, floorsPart, customPart, hpasPart = "requests", "floors", "custom-metrics", "hpas"

var allParts = []string{requestsPart, floorsPart, customPart, hpasPart}

// options are the flags that say how to measure.
type options struct {
	// peers has the program of each peer that is to run.
	peers               map[serverName]string
	parts, profiles     string
	storm, exporters    bool
	rounds              int
	warmUp, requestTime time.Duration
}

func (o options) has(part string) bool { return slices.Contains(strings.Split(o.parts, ","), part) }

func main() {
	var w workload
	o := options{peers: map[serverName]string{}}
	flag.IntVar(&w.nodes, "nodes", 1000, "number of nodes, a multiple of 10")
	flag.IntVar(&w.podsPerNode, "pods", 30, "number of pods on each node")
	for _, peer := range []serverName{metricsServer, release} {
		flag.Func(string(peer), "`program` to compare with", func(path string) error {
			o.peers[peer] = path
			_, err := os.Stat(path)
			return err
		})
	}
	flag.StringVar(&o.parts, "parts", strings.Join(allParts, ","), "what to measure beside the start and the idle rounds")
	flag.BoolVar(&o.storm, "storm", false, "put holdfast through the storm after its calm figures")
	flag.BoolVar(&o.exporters, "exporters", false, "turn on holdfast's two exporter flags")
	flag.StringVar(&o.profiles, "profiles", "", "`directory` for holdfast's CPU and heap profiles of each phase; profiling adds to its figures")
	flag.DurationVar(&o.warmUp, "warm-up", 20*time.Second, "time from a server's first values to the idle rounds")
	flag.IntVar(&o.rounds, "rounds", 4, "number of idle rounds of 15 s; 0 measures only the start")
	flag.DurationVar(&o.requestTime, "request-time", resolution, "time for each kind of request to metrics-server, in whole rounds; holdfast gets a third")
	flag.Parse()
	log.SetFlags(log.Ltime)

	if err := o.validate(w); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	// The kubelets in this process share the cores with the server, so trade memory for CPU.
	debug.SetGCPercent(400)
	if err := run(w, o); err != nil {
		fmt.Fprintln(os.Stderr, "\nbench:", err)
		os.Exit(1)
	}
}

func (o options) validate(w workload) error {
	isUnknown := func(part string) bool { return part != "" && !slices.Contains(allParts, part) }
	if err := checkOpenFiles(w, o); err != nil {
		return err
	}
	switch {
	case runtime.GOOS != "linux":
		return errors.New("a process's CPU and memory can be read only on Linux")
	case w.nodes < 1 || w.nodes%podsPerDeployment != 0 || w.podsPerNode < 1:
		return fmt.Errorf("-nodes must be a positive multiple of %d, and -pods positive", podsPerDeployment)
	case slices.ContainsFunc(strings.Split(o.parts, ","), isUnknown):
		return fmt.Errorf("-parts must be some of %s", strings.Join(allParts, ","))
	case o.rounds < 0 || o.requestTime <= 0:
		return errors.New("-rounds must not be negative, and -request-time must be positive")
	case o.rounds == 0 && (o.has(requestsPart) || o.has(customPart) || o.has(hpasPart)):
		return errors.New("a request's CPU is what it adds to that of the idle rounds: with -rounds=0, give -parts= or -parts=floors")
	}
	return nil
}

// servers returns those to run, in order. noNodes becomes ready only while no other is registered, and the candidate stays for the faults.
func (o options) servers() (servers []serverName) {
	add := func(wanted bool, names ...serverName) {
		if wanted {
			servers = append(servers, names...)
		}
	}
	add(o.has(floorsPart), fetchOnly, noNodes)
	add(o.peers[metricsServer] != "", metricsServer)
	add(o.has(customPart), withCustomMetrics)
	add(o.peers[release] != "", release)
	return append(servers, candidate)
}

func run(w workload, o options) (err error) {
	// `make bench | head` must still clean up. SIGPIPE cannot be taken as the
	// cue, since a kubelet gets one whenever a server hangs up on it.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	log.Printf("starting a cluster of %d nodes and %d pods", w.nodes, w.pods())
	c, err := startCluster(ctx, w)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.bed.Stop()) }()

	if o.exporters {
		for _, kubelet := range c.kubelets {
			if _, err := kubelet.ServeExporter(exportersim.Faults{}); err != nil {
				return err
			}
		}
	}

	if o.peers[release] != "" && o.rounds > 0 {
		if err := c.runGate(ctx, o, os.Stdout); err != nil {
			return fmt.Errorf("the gate: %w", err)
		}
	}

	results := map[serverName]*figures{}
	var t *trial
	for _, name := range o.servers() {
		if t != nil && t.server != nil {
			t.server.Kill()
		}
		t = &trial{cluster: c, options: o, name: name}
		if err = t.measure(ctx); err != nil {
			err = fmt.Errorf("%s: %w", name, err)
		}
		if results[name] = &t.figures; err != nil {
			break // What has been measured is still printed.
		}
	}
	if err := errors.Join(err, printReport(os.Stdout, w, results)); err != nil {
		return err
	}
	return t.runFaults(ctx)
}

// runFaults is for the candidate, once its calm figures are in.
func (t *trial) runFaults(ctx context.Context) error {
	if t.has(hpasPart) {
		w, err := t.runWedge(ctx)
		if err != nil {
			return fmt.Errorf("HPAs: %w", err)
		}
		if err := w.print(os.Stdout, t.workload); err != nil {
			return err
		}
	}
	if !t.storm {
		return nil
	}
	s, err := t.runStorm(ctx)
	if err != nil {
		return fmt.Errorf("storm: %w", err)
	}
	return errors.Join(s.print(os.Stdout), s.verdict())
}
