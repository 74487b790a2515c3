// Bench measures holdfast and then a peer, as separate processes, against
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
	"syscall"
	"time"

	"github.com/holdfast-metrics/holdfast/test/exportersim"
)

type serverName string

const (
	candidate serverName = "holdfast"
	// withCustomMetrics is holdfast once more, with that flag.
	withCustomMetrics serverName = "holdfast --custom-metrics"

	// The peers. Each is a program of that name in bin/.
	metricsServer serverName = "metrics-server"
	release       serverName = "release"
)

// options are the flags that say how to measure.
type options struct {
	only, peer, profiles string
	storm, exporters     bool
	customMetrics        bool
	rounds               int
	warmUp, requestTime  time.Duration
}

func main() {
	var w workload
	var o options
	flag.IntVar(&w.nodes, "nodes", 1000, "number of nodes")
	flag.IntVar(&w.podsPerNode, "pods", 30, "number of pods on each node")
	flag.StringVar(&o.only, "only", "", "run one `server`: holdfast or the peer")
	flag.BoolVar(&o.storm, "storm", false, "run holdfast alone, and put it through the storm after its calm figures")
	flag.BoolVar(&o.exporters, "exporters", false, "turn on holdfast's two exporter flags")
	flag.StringVar(&o.peer, "peer", string(metricsServer), "`server` to compare with: metrics-server, or release for holdfast's latest")
	flag.BoolVar(&o.customMetrics, "custom-metrics", true, "run holdfast once more, for the cost of that flag")
	flag.StringVar(&o.profiles, "profiles", "", "`directory` for holdfast's CPU and heap profiles of each phase; profiling adds to its figures")
	flag.DurationVar(&o.warmUp, "warm-up", 20*time.Second, "time from a server's first values to the idle rounds")
	flag.IntVar(&o.rounds, "rounds", 4, "number of idle rounds of 15 s")
	flag.DurationVar(&o.requestTime, "request-time", resolution, "time for each kind of request; metrics-server's CPU figures need whole rounds")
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
	switch only, peer := serverName(o.only), serverName(o.peer); {
	case runtime.GOOS != "linux":
		return errors.New("a process's CPU and memory can be read only on Linux")
	case w.nodes < 1 || w.deployments() < 1:
		return fmt.Errorf("-nodes and -pods must give at least %d pods", podsPerDeployment)
	case o.rounds < 1 || o.requestTime <= 0:
		return errors.New("-rounds and -request-time must be positive")
	case peer != metricsServer && peer != release:
		return fmt.Errorf("-peer must be %s or %s", metricsServer, release)
	case only != "" && only != candidate && only != peer:
		return fmt.Errorf("-only must be %s or %s", candidate, peer)
	case o.storm && only == peer:
		return errors.New("-storm is for holdfast alone")
	}
	return checkOpenFiles(w, o)
}

func (o options) servers() []serverName {
	only, peer := serverName(o.only), serverName(o.peer)
	switch {
	case o.storm:
		return []serverName{candidate}
	case only == peer:
		return []serverName{peer}
	}
	servers := []serverName{candidate}
	if only == "" {
		servers = append(servers, peer)
	}
	// It comes last, since the APIService that it leaves behind would fail discovery for the next.
	if o.customMetrics {
		servers = append(servers, withCustomMetrics)
	}
	return servers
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

	peer := serverName(o.peer)
	results := map[serverName]*figures{candidate: {}, peer: {}}
	var t *trial
	for _, name := range o.servers() {
		if t != nil {
			t.server.Kill()
		}
		t = &trial{cluster: c, options: o, name: name}
		if err := t.measure(ctx); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		results[name] = &t.figures
	}
	err = printReport(os.Stdout, w, peer, results[candidate], results[peer])
	if on := results[withCustomMetrics]; on != nil {
		err = errors.Join(err, printCustomReport(os.Stdout, results[candidate], on))
	}
	if err != nil || !o.storm {
		return err
	}
	s, err := t.runStorm(ctx)
	if err != nil {
		return fmt.Errorf("storm: %w", err)
	}
	return errors.Join(s.print(os.Stdout), s.verdict())
}
