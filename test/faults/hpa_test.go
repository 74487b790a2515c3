package faults

import (
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-metrics/holdfast/pkg/api/autoscaler"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
	sim "github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

// These are kube-controller-manager's defaults, and the target and the requests of every app.
const (
	hpaPeriod      = 15 * time.Second
	hpaTolerance   = 0.1
	hpaStartUp     = 5 * time.Minute
	maxReplicas    = 40
	targetShare    = 0.5 // of a pod's request
	requestCores   = 0.08
	requestedBytes = 300 * sim.MiB
)

// hpa follows the algorithm that Kubernetes documents, for pods that are Ready from their start. It shares no code with holdfast.
// test/e2e has the real one.
type hpa struct {
	Metrics []hpaMetric
	// Window is that for scaling down.
	Window time.Duration

	recommended []recommendation
}

type hpaMetric struct {
	Resource corev1.ResourceName
	// IsAverage is set for an AverageValue target, and not for a Utilization one.
	IsAverage bool
}

type recommendation struct {
	at       time.Time
	replicas int
}

// answer is what the HPA gets for its query, by pod.
type answer map[string]*storage.Value

func (m hpaMetric) request() float64 {
	if m.Resource == corev1.ResourceCPU {
		return requestCores * 1e9
	}
	return requestedBytes
}

// targets is what holdfast would read from the HPA's spec.
func (h *hpa) targets() (targets []autoscaler.Target) {
	for _, m := range h.Metrics {
		target := autoscaler.Target{Metric: autoscaler.Metric{Resource: m.Resource}, Percent: 100 * targetShare}
		if m.IsAverage {
			target.Percent, target.Average = 0, targetShare*m.request()
		}
		targets = append(targets, target)
	}
	return targets
}

// propose returns the largest proposal of the metrics. One that has no figures keeps the pods that there are.
func (h *hpa) propose(pods []appPod, given answer) (replicas int) {
	for _, m := range h.Metrics {
		replicas = max(replicas, m.propose(pods, given))
	}
	return min(max(replicas, 1), maxReplicas)
}

func (m hpaMetric) propose(pods []appPod, given answer) int {
	var sum, counted, missing, starting float64
	for _, pod := range pods {
		value := given[pod.name]
		switch {
		case value == nil:
			missing++
		case m.Resource != corev1.ResourceCPU:
			sum, counted = sum+float64(value.Usage[0].MemoryBytes), counted+1
		case time.Since(pod.started) < hpaStartUp && value.Timestamp.Truncate(time.Second).Before(pod.started.Truncate(time.Second).Add(value.Window)):
			starting++
		default:
			sum, counted = sum+float64(value.Usage[0].NanoCores), counted+1
		}
	}
	if counted == 0 {
		return len(pods)
	}
	ratio := func() float64 {
		share := sum / counted / m.request()
		if !m.IsAverage {
			share = math.Floor(100*share) / 100
		}
		return share / targetShare
	}

	// It works the ratio out again, assuming the worst for the change that it has in mind.
	first := ratio()
	switch {
	case first > 1:
		counted += missing + starting
	case first < 1 && m.IsAverage:
		sum, counted = sum+missing*targetShare*m.request(), counted+missing
	case first < 1:
		sum, counted = sum+missing*m.request(), counted+missing
	}
	second := ratio()
	replicas := int(math.Ceil(second * counted))
	if math.Abs(second-1) <= hpaTolerance+1e-9 || (first > 1) != (second > 1) || (second > 1) != (replicas > len(pods)) {
		return len(pods)
	}
	return replicas
}

// decide returns the highest proposal within the window, as far as one step up may go.
func (h *hpa) decide(current, proposed int) int {
	h.recommended = slices.DeleteFunc(h.recommended, func(r recommendation) bool { return time.Since(r.at) > h.Window })
	h.recommended = append(h.recommended, recommendation{time.Now(), proposed})
	highest := slices.MaxFunc(h.recommended, func(a, b recommendation) int { return a.replicas - b.replicas }).replicas
	return min(highest, max(2*current, 4))
}
