// Package scraper runs one loop per node, which decides which source
// to ask and when, and merges the answers into storage.
//
// rules.go has the table that decides what is asked. It reads a node's plan (plan.go), which
// records what has been asked and how that ended (requests.go). loop.go sends the requests.
// docs/glossary.md defines the terms.
package scraper

import (
	"context"
	"hash/fnv"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

const (
	// phaseStep spaces the moments at which loops wake. Waking in groups costs
	// half the CPU of an even spread, and no kubelet can tell the difference.
	phaseStep = 500 * time.Millisecond
	// firstPassLimit is how long after its first contact a slow node can keep the first pass open.
	firstPassLimit = 10 * time.Second
)

// Config is the budget that every node's loop keeps to, beside the store's policy.
type Config struct {
	// GiveUpAfter is when an unanswered request is abandoned.
	GiveUpAfter time.Duration
	// Parallel asks the summary and the resource endpoint in every round.
	Parallel bool
	// Connect returns a client for the node, without doing any I/O.
	Connect func(*cluster.Node) Kubelet
	// Exporters is nil if none is turned on.
	Exporters Exporters
	// PausedLately reports whether holdfast itself has just been paused. If it is nil, that never happens.
	PausedLately func(now time.Time) bool
}

// Exporters tells which exporters are turned on.
type Exporters interface{ Has(source.ID) bool }

// Kubelet is the connection to one node's kubelet, and to the exporter on its host.
type Kubelet interface {
	Read(context.Context, source.ID) (*source.Reading, *source.Failure)
	Recycle(*source.Reading)
	Address() string
	Close()
}

// Cluster tells which nodes there are, and which pods to expect on them.
type Cluster interface {
	WatchNodes(changed func(name string, node *cluster.Node))
	PodsOn(node string) []*cluster.Pod
}

// Scraper starts and stops the loops as nodes come and go.
type Scraper struct {
	config         Config
	policy         storage.Policy
	cluster        Cluster
	store          *storage.Store
	metrics        *metrics
	connectLimiter connectLimiter
	// congestion is, beside the connectLimiter, the only way in which one node's answers can affect another node.
	congestion   *congestion
	addressUsers addressUsers
	// epoch is the moment from which all phases count.
	epoch time.Time

	running sync.WaitGroup
	mu      sync.Mutex
	loops   map[string]*loop
	// firstPassEnds is firstPassLimit after the first contact with the last node that was there at the start, and zero before then.
	firstPassEnds time.Time
}

// New returns a scraper that does nothing until it is started.
func New(config Config, cluster Cluster, store *storage.Store, registry prometheus.Registerer) *Scraper {
	if config.PausedLately == nil {
		config.PausedLately = func(time.Time) bool { return false }
	}
	return &Scraper{
		config: config, policy: store.Policy(), cluster: cluster, store: store,
		metrics:      newMetrics(registry),
		congestion:   newCongestion(store.Policy().RequestTimeout),
		addressUsers: addressUsers{counts: map[dialTarget]int{}},
		epoch:        time.Now(),
		loops:        map[string]*loop{},
	}
}

// Start scrapes every node until ctx ends. When it returns, each node that the
// cluster knows has a snapshot in the store.
func (s *Scraper) Start(ctx context.Context) {
	s.cluster.WatchNodes(func(name string, node *cluster.Node) { s.nodeChanged(ctx, name, node) })

	s.connectLimiter.acquire(func(release func()) {
		release()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.firstPassEnds = time.Now().Add(firstPassLimit)
	})
}

// Wait returns when all loops have ended, after the context of Start has.
func (s *Scraper) Wait() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running.Wait()
}

// Settled reports whether the first pass is over: every node has given a
// complete answer, has failed, or has had its time.
func (s *Scraper) Settled() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.loops {
		if !l.settled.Load() {
			return !s.firstPassEnds.IsZero() && !time.Now().Before(s.firstPassEnds)
		}
	}
	return true
}

func (s *Scraper) nodeChanged(ctx context.Context, name string, node *cluster.Node) {
	s.mu.Lock()
	defer s.mu.Unlock()

	old := s.loops[name]
	if ctx.Err() != nil || old != nil && node != nil && sameTarget(old.node, node) {
		return
	}
	if old != nil {
		old.stop()
		s.addressUsers.change(old.node, old.kubelet.Address(), -1)
		delete(s.loops, name)
	}
	if node == nil {
		s.store.Remove(name)
		return
	}

	l := s.newLoop(ctx, node)
	s.loops[name] = l
	s.addressUsers.change(node, l.kubelet.Address(), 1)
	l.start()
}

// sameTarget reports whether a loop for a can go on serving b. Most updates of a node are heartbeats.
// A new loop asks again, so a change during a hang leaves one more call waiting in the runtime.
func sameTarget(a, b *cluster.Node) bool {
	return a.UID == b.UID && a.BootID == b.BootID && a.Windows == b.Windows && a.Virtual == b.Virtual &&
		a.Cores == b.Cores && a.MemoryBytes == b.MemoryBytes && a.CanDeadlock == b.CanDeadlock &&
		a.KubeletPort == b.KubeletPort && a.ResourcePath == b.ResourcePath && slices.Equal(a.Addresses, b.Addresses)
}

// phase returns a moment at which the node's rounds begin, now or in the past.
func (s *Scraper) phase(node string) time.Time {
	hash := fnv.New32a()
	hash.Write([]byte(node))
	steps := max(s.policy.Resolution/phaseStep, 1)
	return s.epoch.Add(-(time.Duration(hash.Sum32()) % steps) * phaseStep)
}
