// Package autoscaler decides what the HPA is given. The HPA reads no marks, so there is one
// principle: a figure that is not current may add replicas, and never removes one.
//
// Estimate and KeepLostIfBusy are pure, and are the whole rule. Targets finds out what each HPA aims at.
package autoscaler

import (
	"time"

	corev1 "k8s.io/api/core/v1"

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

// Pod is one of the pods that an HPA's selector matches. The others are its siblings.
type Pod struct {
	*cluster.Pod
	View storage.View
	// Current is set if its value says as much about now as its kubelet ever does.
	Current bool
	// LostSince is when its node stopped giving figures for it. It is zero if its value is current, or the node is not to blame.
	LostSince time.Time

	// The rule sets these two. Given is nil if the pod is left out.
	Given   *storage.Value
	Outcome Outcome
}

// Outcome says what the HPA is given for a pod, and why. Its text follows a number of pods.
type Outcome string

// A pod is given a value with the first three outcomes, and none with the rest.
const (
	Measured  Outcome = "measured"
	Estimated Outcome = "lost, and estimated from fresh siblings"
	Held      Outcome = "lost with no fresh sibling, and held at the last value"

	NoValue       Outcome = "left out, with no current value"
	TooNew        Outcome = "left out as new, until older siblings have been measured since"
	NoSibling     Outcome = "lost, and left out for want of a fresh sibling to estimate from"
	MayBeIdle     Outcome = "lost, and left out: more were created during the trouble than there are fresh siblings"
	BelowTarget   Outcome = "lost, and left out: use is below the HPA's targets, where an estimate could cost replicas"
	TargetUnknown Outcome = "lost, and left out as by metrics-server, because the HPA's targets are not known"
)

// IsLost reports whether the pod should be at work, and has no current value through its node's fault.
func (p *Pod) IsLost() bool { return !p.LostSince.IsZero() && p.takesLoad() }

// IsGivenStale reports whether what the pod is given must be marked as stale.
func (p *Pod) IsGivenStale() bool {
	return p.Given == p.View.Value && p.View.State != holdfast.StateFresh
}

func (p *Pod) takesLoad() bool { return p.Ready && !p.Terminating }

func (p *Pod) leaveOut(why Outcome) { p.Given, p.Outcome = nil, why }

// WasStarting reports whether a value is from before the pod took on its share of the work, so that the HPA ignores its CPU.
// The pod's age is as of the value, so that a spike that is held does not begin to count when the pod grows older.
func (p *Pod) WasStarting(value *storage.Value) bool { return p.isStarting(value, value.Timestamp) }

// isStarting is the HPA's own test, when its clock shows now. It gets times in whole seconds.
func (p *Pod) isStarting(value *storage.Value, now time.Time) bool {
	if now.Before(p.Started.Add(startUpPeriod)) {
		return !p.Ready || value.Timestamp.Truncate(time.Second).Add(-value.Window).Before(p.ReadyChanged)
	}
	return !p.Ready && p.ReadyChanged.Before(p.Started.Add(readinessDelay)) // it has never been Ready
}

// Metric is something that an HPA can aim at. It is counted in nanocores or bytes.
type Metric struct {
	Resource corev1.ResourceName
	// Container is empty for the whole pod.
	Container string
}

// Use returns how much of the metric a value has, if it has any figure for it.
func (m Metric) Use(value *storage.Value) (use float64, known bool) {
	for _, usage := range value.Usage {
		switch {
		case m.Container != "" && usage.Name != m.Container:
		case m.Resource == corev1.ResourceCPU:
			use, known = use+float64(usage.NanoCores), true
		case m.Resource == corev1.ResourceMemory && !value.MemoryUnreliable:
			use, known = use+float64(usage.MemoryBytes), true
		}
	}
	return use, known
}

// Request returns how much of the metric a pod requests, or 0 if that is not known.
func (m Metric) Request(pod *cluster.Pod) float64 {
	requests := pod.Requests
	if m.Container != "" {
		i := pod.ContainerIndex(m.Container)
		if i < 0 {
			return 0
		}
		requests = pod.Containers[i].Requests
	}
	if m.Resource == corev1.ResourceCPU {
		return float64(requests.MilliCores) * 1e6
	}
	return float64(requests.MemoryBytes)
}
