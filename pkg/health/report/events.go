package report

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/health"
)

const (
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

// About returns the reference that an Event about the node has.
func About(node *cluster.Node) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: types.UID(node.UID)}
}

func eventFor(a *health.Assessment, reason string) Event {
	event := Event{Node: About(a.Snapshot.Node), Type: corev1.EventTypeWarning, Reason: cmp.Or(reason, reasonRecovered)}
	d := a.Diagnose(nil)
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
