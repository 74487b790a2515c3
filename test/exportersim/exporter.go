// Package exportersim simulates windows_exporter and node_exporter, faults included.
//
// It follows the source of windows_exporter from 0.25 to 0.31, and captures of node_exporter 1.5.
// No real windows_exporter has been tried. Like a simulated kubelet, an Exporter starts no goroutine.
package exportersim

import (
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

// Faults is how an exporter differs from a current, healthy one with the default collectors and the container collector.
type Faults struct {
	// Version is windows_exporter's minor version, from 25. It is 31 by default.
	Version int
	// Enabled and Disabled are the collectors that have been turned on and off.
	Enabled, Disabled []string
	// Failing are the collectors that give nothing but a report of their failure.
	Failing []string
	// HostProcess names the containers that are HostProcess containers with several processes.
	HostProcess []string
	// HungContainers makes the container collector hang half-way, until the scrape times out with status 200.
	HungContainers bool
	// HungNetwork does so later, when the collector has every container's CPU and memory and asks for their network figures.
	HungNetwork bool
	// Delay is spent before the figures are read, as behind another scraper's request.
	Delay time.Duration

	// IdleDrift is how many seconds too many each core counts as idle in a second. It may be negative.
	IdleDrift float64
	// DoubleSteal is how many seconds of each second a Linux core counts as stolen, besides their own mode.
	DoubleSteal float64
	// AddedCores are idle cores that have come online with these faults.
	AddedCores int
	// UnseenMemory is the part of a Linux node's working set, in bytes, that the exporter's figures leave out.
	UnseenMemory float64
	// OtherWork is the cores that the kernel counts as busy, and the kubelet does not.
	OtherWork float64
	// Series spoil single series, and Cache stands before all of it.
	Series []SeriesFault
	Cache  Cache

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
	// faultsSet is when the faults came into force. drift and stolen are the seconds that earlier ones have added to each core.
	faultsSet     time.Time
	drift, stolen float64
	// histories has what each query has been answered with.
	histories map[string]*history
	// atFaults has the true series of the moment at which the faults were set.
	atFaults []series
	watcher  func(Answer)
}

// New returns the exporter on a node. It reads the machine, and so does not share the kubelet's faults.
func New(node *kubeletsim.Kubelet, faults Faults) *Exporter {
	return &Exporter{node: node, faults: faults, faultsSet: time.Now(), histories: map[string]*history{}}
}

// SetFaults replaces the faults in force.
func (e *Exporter) SetFaults(faults Faults) {
	e.mu.Lock()
	defer e.mu.Unlock()
	lasted := time.Since(e.faultsSet).Seconds()
	e.drift, e.stolen = e.drift+e.faults.IdleDrift*lasted, e.stolen+e.faults.DoubleSteal*lasted
	e.faults, e.faultsSet = faults, time.Now()
	for _, h := range e.histories {
		h.sinceFaults = 0
	}
	s := e.newScrape(faults)
	collectors, _ := s.collectors(nil) // only a name that is asked for can be wrong
	e.atFaults = e.collect(s, collectors)
}

// Watch has watcher called with each answer that has figures, as it is sent.
func (e *Exporter) Watch(watcher func(Answer)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.watcher = watcher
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
	faults, asked := e.begin(r), time.Now()
	defer e.end()
	sleep(r.Context(), faults.Delay)
	s := e.newScrape(faults)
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
		answer, watcher := e.answer(s, collectors, r.URL.RawQuery)
		if (faults.HungContainers || faults.HungNetwork) && slices.Contains(collectors, "container") {
			sleep(r.Context(), s.collectorTimeout(r))
		}
		if answer.Asked, answer.Sent = asked, time.Now(); watcher != nil {
			watcher(answer)
		}
		var body strings.Builder
		for _, line := range answer.series {
			fmt.Fprintf(&body, "%s %g\n", line.name, line.value)
		}
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		_, err = io.WriteString(w, body.String())
		for filler := []byte(strings.Repeat("filler_total 1\n", 1000)); faults.Endless && err == nil && r.Context().Err() == nil; {
			_, err = w.Write(filler)
		}
	}
}

func (e *Exporter) newScrape(faults Faults) *scrape {
	node := cmp.Or(faults.Machine, e.node)
	return &scrape{Machine: node.Machine(), faults: faults, version: cmp.Or(faults.Version, 31), hostName: cmp.Or(faults.HostName, node.Name())}
}

// answer runs the collectors, and passes their series through the faults. It also returns the watcher, or nil.
func (e *Exporter) answer(s *scrape, collectors []string, query string) (Answer, func(Answer)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.histories[query] == nil {
		e.histories[query] = &history{}
	}
	sound := Answer{Made: time.Now(), Query: query, Truth: s.Machine, Spoiled: map[string]Kind{}, series: e.collect(s, collectors)}
	return e.histories[query].serve(sound, s.faults, e.atFaults), e.watcher
}

// collect runs the collectors. The caller holds mu.
func (e *Exporter) collect(s *scrape, collectors []string) []series {
	s.faultsAge = time.Since(e.faultsSet).Seconds()
	s.drift, s.stolen = e.drift+s.faults.IdleDrift*s.faultsAge, e.stolen+s.faults.DoubleSteal*s.faultsAge
	for _, name := range collectors {
		s.collect(name)
	}
	return s.series
}

// collectorTimeout is half a second less than the scraper's, which is taken to be 10 s unless it says.
func (s *scrape) collectorTimeout(r *http.Request) time.Duration {
	seconds, _ := strconv.ParseFloat(r.Header.Get("X-Prometheus-Scrape-Timeout-Seconds"), 64)
	timeout := time.Duration((cmp.Or(seconds, 10) - 0.5) * float64(time.Second))
	if s.version >= 29 {
		return timeout.Truncate(time.Second)
	}
	return timeout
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
	version  int
	// These are in seconds: how long the faults have been in force, and what they have added to each core's modes.
	faultsAge, drift, stolen float64
	series                   []series
}

// collectors returns those to run. One name that is not enabled spoils the whole request.
func (s *scrape) collectors(asked []string) ([]string, error) {
	enabled := []string{"cpu", "meminfo", "uname"}
	if s.Windows {
		enabled = []string{"container", "cpu", "os"}
	}
	if s.Windows && s.version >= 29 {
		enabled = append(enabled, "memory")
	}
	if s.Windows && s.version <= 30 {
		enabled = append(enabled, "cs")
	}
	enabled = slices.DeleteFunc(append(enabled, s.faults.Enabled...), func(name string) bool { return slices.Contains(s.faults.Disabled, name) })
	if len(asked) == 0 || s.Windows && s.version == 25 { // which ignores the filter
		return enabled, nil
	}
	for _, name := range asked {
		if !slices.Contains(enabled, name) {
			return nil, fmt.Errorf("unknown collector %s", name)
		}
	}
	return asked, nil
}
