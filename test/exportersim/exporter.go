// Package exportersim simulates windows_exporter and node_exporter, faults included.
//
// It follows the source of windows_exporter from 0.25 to 0.31, and captures of node_exporter 1.5.
// No real windows_exporter has been tried. Like a simulated kubelet, an Exporter starts no goroutine.
package exportersim

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

// Faults is how an exporter differs from a current, healthy one with the container collector on.
type Faults struct {
	// IDsOnly gives containers no labels but their ID, as before 0.31.
	IDsOnly bool
	// IgnoresFilter runs every collector whatever collect[] says, and has the metric names of 0.25.
	IgnoresFilter bool
	// Disabled are the collectors that are not enabled.
	Disabled []string
	// HungContainers makes the container collector hang half-way, until the scrape times out with status 200.
	HungContainers bool
	// Delay is spent before the figures are read, as behind another scraper's request.
	Delay time.Duration

	// Status, or else Garbage, is sent in place of the figures. Endless follows them with filler until the client hangs up.
	Status  int
	Garbage string
	Endless bool

	// HostName replaces the node's name. Machine, when set, is another node whose figures are given.
	HostName string
	Machine  *kubeletsim.Kubelet
}

// Counts is the traffic that an Exporter has seen.
type Counts struct {
	// WithCredentials counts the requests that had an Authorization header or a client certificate.
	Requests, WithCredentials int
	InFlight, PeakInFlight    int
}

// Exporter is the exporter for a simulated node's operating system. It is safe for concurrent use.
type Exporter struct {
	node *kubeletsim.Kubelet

	mu     sync.Mutex
	faults Faults
	counts Counts
}

// New returns the exporter on a node. It reads the machine, and so does not share the kubelet's faults.
func New(node *kubeletsim.Kubelet, faults Faults) *Exporter {
	return &Exporter{node: node, faults: faults}
}

// SetFaults replaces the faults in force.
func (e *Exporter) SetFaults(faults Faults) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.faults = faults
}

// Counts returns the traffic so far.
func (e *Exporter) Counts() Counts {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.counts
}

func (e *Exporter) begin(r *http.Request) Faults {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.counts.Requests++
	if r.Header.Get("Authorization") != "" || r.TLS != nil && len(r.TLS.PeerCertificates) > 0 {
		e.counts.WithCredentials++
	}
	e.counts.InFlight++
	e.counts.PeakInFlight = max(e.counts.PeakInFlight, e.counts.InFlight)
	return e.faults
}

func (e *Exporter) end() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.counts.InFlight--
}

func (e *Exporter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	faults := e.begin(r)
	defer e.end()
	sleep(r.Context(), faults.Delay)
	node := cmp.Or(faults.Machine, e.node)
	s := &scrape{Machine: node.Machine(), faults: faults, hostName: cmp.Or(faults.HostName, node.Name())}
	collectors, err := s.collectors(r.URL.Query()["collect[]"])

	switch {
	case r.URL.Path != "/metrics":
		http.NotFound(w, r)
	case faults.Status != 0:
		http.Error(w, http.StatusText(faults.Status), faults.Status)
	case faults.Garbage != "":
		_, _ = io.WriteString(w, faults.Garbage)
	case err != nil:
		http.Error(w, "Couldn't create filtered metrics handler: "+err.Error(), http.StatusBadRequest)
	default:
		for _, name := range collectors {
			s.collect(name)
		}
		if faults.HungContainers && slices.Contains(collectors, "container") {
			sleep(r.Context(), collectorTimeout(r))
		}
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		_, err = w.Write(s.body.Bytes())
		for filler := []byte(strings.Repeat("filler_total 1\n", 1000)); faults.Endless && err == nil && r.Context().Err() == nil; {
			_, err = w.Write(filler)
		}
	}
}

// collectorTimeout is half a second less than the scraper's, which is taken to be 10 s unless it says.
func collectorTimeout(r *http.Request) time.Duration {
	seconds, _ := strconv.ParseFloat(r.Header.Get("X-Prometheus-Scrape-Timeout-Seconds"), 64)
	return time.Duration((cmp.Or(seconds, 10) - 0.5) * float64(time.Second))
}

func sleep(ctx context.Context, d time.Duration) {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
}

// scrape is one answer in the making.
type scrape struct {
	kubeletsim.Machine
	faults   Faults
	hostName string
	body     bytes.Buffer
}

// collectors returns those to run. One name that is not enabled spoils the whole request.
func (s *scrape) collectors(asked []string) ([]string, error) {
	enabled := []string{"cpu", "meminfo", "uname"}
	if s.Windows {
		enabled = []string{"container", "cpu", "memory", "os"}
	}
	enabled = slices.DeleteFunc(enabled, func(name string) bool { return slices.Contains(s.faults.Disabled, name) })
	if len(asked) == 0 || s.faults.IgnoresFilter {
		return enabled, nil
	}
	for _, name := range asked {
		if !slices.Contains(enabled, name) {
			return nil, fmt.Errorf("unknown collector %s", name)
		}
	}
	return asked, nil
}
