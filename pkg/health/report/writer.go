package report

import (
	"context"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record/util"
	"k8s.io/klog/v2"
)

// writeTimeout bounds how long one Event can hold up the other reports.
const writeTimeout = 5 * time.Second

// EventClient creates Events in the namespace "default", where those of Nodes live.
type EventClient interface {
	Create(context.Context, *corev1.Event, metav1.CreateOptions) (*corev1.Event, error)
}

// WriteTo returns a Writer that waits for kube-apiserver's answer. client-go's recorder does not: it gives an Event
// up after two minutes, and before then may write one that is no longer true. A forbidden or invalid Event is dropped.
func WriteTo(client EventClient) Writer {
	var failing atomic.Bool
	return func(ctx context.Context, event Event) error {
		ctx, cancel := context.WithTimeout(ctx, writeTimeout)
		defer cancel()
		now := metav1.Now()
		_, err := client.Create(ctx, &corev1.Event{
			ObjectMeta:     metav1.ObjectMeta{Name: util.GenerateEventName(event.Node.Name, now.UnixNano())},
			InvolvedObject: *event.Node, Type: event.Type, Reason: event.Reason, Message: event.Message,
			Source: corev1.EventSource{Component: "holdfast"}, ReportingController: "holdfast",
			FirstTimestamp: now, LastTimestamp: now, Count: 1,
		}, metav1.CreateOptions{})

		wasFailing := failing.Swap(err != nil)
		if err != nil && !wasFailing {
			klog.FromContext(ctx).Error(err, "Cannot write Events")
		}
		if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
			return nil // trying again would not help, and metrics-server's RBAC allows no Events
		}
		return err
	}
}
