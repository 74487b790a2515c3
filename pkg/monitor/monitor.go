// Package monitor sweeps the snapshots for changes of state, and reports them
// as Events, log lines and gauges.
package monitor

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

const (
	sweepInterval = time.Second
	// damping is the least time between two reports of the same thing about a node.
	damping = 5 * time.Minute
	// A rack of nodes going stale is reported at once, and a whole cluster does not flood etcd.
	eventsPerSecond = 1
	eventBurst      = 25
	// remembered is how many reports are kept for damping. Losing one costs a repeat.
	remembered = 16_384

	reasonStale     = "MetricsStale"
	reasonRecovered = "MetricsRecovered"
)

// Recorder writes Events.
type Recorder interface {
	Event(object runtime.Object, eventType, reason, message string)
}

// Monitor reports on changes. It compares each node's state with what it last
// said, so a report that was held back is made later if it is still true.
type Monitor struct {
	store    *storage.Store
	recorder Recorder
	limiter  *rate.Limiter
	// said has an entry, by node UID, for each node whose last report was bad news.
	said       map[string]report
	lastSaidAt *simplelru.LRU[topic, time.Time]
}

type report struct {
	staleEvent bool
	logged     trouble
}

// trouble is what a log line says of a node. It is zero for none.
type trouble struct {
	cause sample.Cause
	state sample.State
}

// topic is a cause that is logged, or the reason of an Event, for one node.
type topic struct {
	nodeUID, subject string
}

// New returns a monitor that does nothing until it is Run.
func New(store *storage.Store, recorder Recorder) *Monitor {
	lastSaidAt, _ := simplelru.NewLRU[topic, time.Time](remembered, nil) // fails only for a size under 1
	return &Monitor{store: store, recorder: recorder, limiter: rate.NewLimiter(eventsPerSecond, eventBurst), lastSaidAt: lastSaidAt}
}

// Run sweeps until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	ticker := time.NewTicker(sweepInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			m.sweep(klog.FromContext(ctx), time.Now())
		}
	}
}

func (m *Monitor) sweep(logger klog.Logger, now time.Time) {
	said := make(map[string]report, len(m.said))
	for _, snapshot := range m.store.All() {
		last := m.said[snapshot.Node.UID]
		view := snapshot.NodeView(now)
		fresh := view.State == sample.StateFresh
		switch {
		case last == report{} && fresh && !view.Value.CPUUnreliable && snapshot.Trouble(now) == nil:
		case view.Cause == sample.CauseRestored:
			last.staleEvent = true // the process that saved the value has said so
		case view.Cause == sample.CauseStarting:
		default:
			diagnosis := snapshot.Diagnose(nil, now)
			last.staleEvent = m.recordEvent(snapshot.Node, &diagnosis, last.staleEvent, now)
			last.logged = m.log(logger, snapshot.Node, &diagnosis, last.logged, now)
		}
		if last != (report{}) {
			said[snapshot.Node.UID] = last
		}
	}
	m.said = said
}

// recordEvent returns whether the node's latest Event is now MetricsStale.
func (m *Monitor) recordEvent(node *sample.Node, d *sample.Diagnosis, saidStale bool, now time.Time) bool {
	stale, about := d.State != sample.StateFresh, topic{node.UID, reasonStale}
	if stale == saidStale || stale && m.damped(about, now) || !m.limiter.AllowN(now, 1) {
		return saidStale
	}

	object := &corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: types.UID(node.UID)}
	if !stale {
		m.recorder.Event(object, corev1.EventTypeNormal, reasonRecovered, "Metrics are fresh again.")
		return false
	}
	message := fmt.Sprintf("Metrics are %s (%s). %s %s", strings.ToLower(string(d.State)), d.Reason, d.Explanation, d.Fix)
	if d.Detail != "" {
		message += " Last error: " + d.Detail
	}
	m.recorder.Event(object, corev1.EventTypeWarning, reasonStale, message)
	m.lastSaidAt.Add(about, now)
	return true
}

// log returns the trouble that the log now stands at. It also covers trouble
// that costs no freshness, such as a hung runtime that cAdvisor bridges.
func (m *Monitor) log(logger klog.Logger, node *sample.Node, d *sample.Diagnosis, logged trouble, now time.Time) trouble {
	if d.Cause == "" {
		if logged != (trouble{}) {
			logger.Info("Node is scraped normally again", "node", node.Name)
		}
		return trouble{}
	}
	current, about := trouble{d.Cause, d.State}, topic{node.UID, string(d.Cause) + string(d.State)}
	if current == logged || m.damped(about, now) {
		return logged
	}
	logger.Error(nil, "Trouble with a node's metrics", "node", node.Name, "state", d.State,
		"cause", d.Cause, "explanation", d.Explanation, "fix", d.Fix, "detail", d.Detail)
	m.lastSaidAt.Add(about, now)
	return current
}

func (m *Monitor) damped(about topic, now time.Time) bool {
	at, ok := m.lastSaidAt.Get(about)
	return ok && now.Sub(at) < damping
}
