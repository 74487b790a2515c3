package report

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
)

const (
	// A rack of nodes going stale is reported at once, and a whole cluster does not flood etcd.
	eventsPerSecond = 1
	eventBurst      = 25
	// writeBackOff is the pause after an Event could not be written.
	writeBackOff = 10 * time.Second

	reasonStale     = "MetricsStale"
	reasonDegraded  = "MetricsDegraded"
	reasonRecovered = "MetricsRecovered"
)

// Event is one Event about a Node.
type Event struct {
	Node                  *corev1.ObjectReference
	Type, Reason, Message string
}

// Writer writes an Event. An error means that a later try may work.
type Writer func(context.Context, Event) error

// Events is the listener that writes an Event on a Node when its value stops being
// fresh, when it is fresh only thanks to a fallback, when a cause that was not known is learnt, and when it is back to normal.
type Events struct {
	write       Writer
	limiter     *rate.Limiter
	damper      damper
	pausedUntil time.Time
}

// NewEvents returns a listener that writes with write.
func NewEvents(write Writer) *Events {
	return &Events{write: write, limiter: rate.NewLimiter(eventsPerSecond, eventBurst), damper: newDamper()}
}

// Accept puts a change off while the node is damped, the rate limit is used up, or writing fails.
func (e *Events) Accept(ctx context.Context, change Change) bool {
	about := topic{change.snapshot.Node.UID, news{reason: change.to.reason}}
	if change.to.reason == change.from.reason {
		if change.to.reason == "" || !change.to.cause.Info().Corrects(change.from.cause.Info()) {
			return true // what was said still stands
		}
		about.news = change.to
	}
	if change.to.reason != "" && e.damper.reportedLately(about, change.at) || change.at.Before(e.pausedUntil) {
		return false
	}
	allowed := e.limiter.AllowN(change.at, 1)
	if !allowed {
		return false
	}
	if err := e.write(ctx, eventFor(change)); err != nil {
		e.pausedUntil = time.Now().Add(writeBackOff)
		return false
	}
	e.damper.recordReport(about, change.at)
	return true
}

// About returns the reference that an Event about the node has.
func About(node *cluster.Node) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: types.UID(node.UID)}
}

func eventFor(change Change) Event {
	event := Event{Node: About(change.snapshot.Node), Type: corev1.EventTypeWarning, Reason: cmp.Or(change.to.reason, reasonRecovered)}
	d := change.diagnose()
	switch event.Reason {
	case reasonRecovered:
		event.Type, event.Message = corev1.EventTypeNormal, "Metrics are fresh again."
		if n := len(d.Outages); n > 0 {
			last := d.Outages[n-1]
			event.Message += fmt.Sprintf(" The outage lasted %s, and began with %s.", duration.HumanDuration(last.End.Sub(last.Start)), last.Cause)
		}
		return event
	case reasonDegraded:
		event.Message = fmt.Sprintf("Metrics are fresh only thanks to a fallback source (%s). %s %s", d.Cause.Reason(), d.Explanation, d.Fix)
	default:
		event.Message = fmt.Sprintf("Metrics are %s (%s). %s %s", strings.ToLower(string(d.State)), d.Reason, d.Explanation, d.Fix)
	}
	if n := len(d.Outages); n > 0 && d.Outages[n-1].Usage != (holdfast.Amount{}) {
		cpu, memory := d.Outages[n-1].Usage.ShareOf(d.Capacity)
		event.Message += fmt.Sprintf(" Last usage: CPU %s, memory %s.", cpu, memory)
	}
	if d.Detail != "" {
		event.Message += " Last error: " + d.Detail
	}
	return event
}
