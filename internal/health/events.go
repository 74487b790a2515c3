package health

import (
	"context"
	"fmt"
	"strings"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// A rack of nodes going stale is reported at once, and a whole cluster does not flood etcd.
	eventsPerSecond = 1
	eventBurst      = 25

	reasonStale     = "MetricsStale"
	reasonRecovered = "MetricsRecovered"
)

// Recorder writes Events.
type Recorder interface {
	Event(object runtime.Object, eventType, reason, message string)
}

// Events is the listener that writes an Event on a Node when its value stops being fresh, and when it is fresh again.
type Events struct {
	recorder Recorder
	limiter  *rate.Limiter
	damper   damper[string] // by node UID
}

// NewEvents returns a listener that writes to recorder.
func NewEvents(recorder Recorder) *Events {
	return &Events{recorder: recorder, limiter: rate.NewLimiter(eventsPerSecond, eventBurst), damper: newDamper[string]()}
}

// Accept puts a change off while the node is damped or the rate limit is used up.
func (e *Events) Accept(_ context.Context, change Change) bool {
	node, recovered := change.Node, change.To.Fresh()
	if change.From.Fresh() == recovered {
		return true // only the cause has changed
	}
	if !recovered && e.damper.reportedLately(node.UID, change.At) || !e.limiter.AllowN(change.At, 1) {
		return false
	}

	object := &corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: types.UID(node.UID)}
	if recovered {
		e.recorder.Event(object, corev1.EventTypeNormal, reasonRecovered, "Metrics are fresh again.")
		return true
	}
	d := change.Diagnosis
	message := fmt.Sprintf("Metrics are %s (%s). %s %s", strings.ToLower(string(d.State)), d.Reason, d.Explanation, d.Fix)
	if d.Detail != "" {
		message += " Last error: " + d.Detail
	}
	e.recorder.Event(object, corev1.EventTypeWarning, reasonStale, message)
	e.damper.recordReport(node.UID, change.At)
	return true
}
