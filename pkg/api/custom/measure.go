package custom

import (
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-metrics/holdfast/pkg/api/audience"
	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// The HPA applies these to its Resource metric for CPU, and to no other. They are the defaults of
// --horizontal-pod-autoscaler-cpu-initialization-period and --horizontal-pod-autoscaler-initial-readiness-delay.
const (
	startUpPeriod  = 5 * time.Minute
	readinessDelay = 30 * time.Second
)

// figure is a metric's value over a span of time, on a kubelet's clock.
type figure struct {
	value    float64
	from, to time.Time
}

// answer is what one pod gets.
type answer struct {
	pod *cluster.Pod
	// figure is the pod's own last one while it waits for an estimate, or zero if it has none.
	figure
	// mark is the label that a figure carries if it is not fresh.
	mark string
	// absent, if set, says why the pod is left out. Its text follows the pod's name.
	absent error
	// lostSince is set for a pod that may be estimated. It is when its node stopped giving figures for it.
	lostSince time.Time
}

// measure returns a pod's own figure. Every client gets a controller's view, so that a person sees what the HPA does.
func (m metric) measure(store *storage.Store, pod *cluster.Pod, now time.Time) answer {
	unit, err := m.unit(pod)
	if err != nil {
		return answer{pod: pod, absent: err}
	}
	view, snapshot := audience.PodView(store, pod, now)
	if snapshot == nil {
		return answer{pod: pod, absent: fmt.Errorf("is on the node %s, which is not scraped", pod.Node)}
	}

	a := answer{pod: pod}
	if view.Value != nil {
		a.figure, a.absent = m.figureOf(pod, view.Value, unit)
	}
	switch {
	case !(audience.Audience{}).Sees(view):
		a.absent = fmt.Errorf("has no current value (%s)", view.Cause.Reason())
		a.lostSince = lostSince(view, snapshot, store.Policy().StaleHold, now)
	case view.State != holdfast.StateFresh:
		a.mark = holdfast.AnnotationStale
	}
	return a
}

func (m metric) figureOf(pod *cluster.Pod, value *storage.Value, unit float64) (figure, error) {
	use, known := m.use(value)
	f := figure{value: use / unit, from: value.Timestamp.Add(-value.Window), to: value.Timestamp}
	switch {
	case !known:
		return figure{}, fmt.Errorf("has no %s figure from its kubelet", m.resource)
	case m.resource == corev1.ResourceCPU && wasStarting(pod, f):
		return figure{}, errors.New("is still starting")
	default:
		return f, nil
	}
}

// wasStarting reports whether a figure is from before the pod took on its share of the work. The pod's
// age is as of the figure, so that a spike that is held does not begin to count when the pod grows older.
func wasStarting(pod *cluster.Pod, f figure) bool {
	ready, changed := pod.Scaling.Ready, pod.Scaling.ReadyChanged
	if f.to.Before(pod.Started.Add(startUpPeriod)) {
		return !ready || f.from.Before(changed)
	}
	return !ready && changed.Before(pod.Started.Add(readinessDelay)) // it has never been Ready
}

// lostSince is zero unless the node is to blame for the pod's lack of a figure, and has been for less than the hold.
func lostSince(view storage.View, snapshot *storage.Snapshot, hold time.Duration, now time.Time) time.Time {
	if view.Value != nil {
		return view.Value.StaleAt
	}
	if since := snapshot.OutageSince(); !since.IsZero() && now.Sub(since) < hold {
		return since
	}
	return time.Time{}
}
