package storage

import (
	"time"

	"github.com/holdfast-metrics/holdfast/internal/rate"
	"github.com/holdfast-metrics/holdfast/internal/verdict"
	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// statusSlack is how far a container's start time may precede the times in its
// pod's status: those are rounded to seconds, and taken after its creation.
const statusSlack = 5 * time.Second

// identify picks the live instance of one container: the newest that belongs to the
// pod. The candidates are all that the answer lists under its name, newest first.
// The instance is nil unless the verdict is ThisPod.
func identify(candidates instances, pod *sample.Pod, status sample.Container) (*sample.Instance, verdict.Verdict) {
	v := verdict.NotReported
	for _, instance := range candidates {
		if v = whoseIs(instance, pod, status); v == verdict.ThisPod {
			return instance, v
		}
	}
	return nil, v
}

// whoseIs checks one instance against what the API says of the pod and the container.
func whoseIs(instance *sample.Instance, pod *sample.Pod, status sample.Container) verdict.Verdict {
	hasUID := instance.PodUID != ""
	switch {
	case status.State == sample.Finished && !startedAfterFinish(instance, status):
		return verdict.FinishedRun
	case hasUID && instance.PodUID != pod.UID && instance.PodUID != pod.StaticUID:
		return verdict.OtherPod
	case !hasUID && startedBeforePod(instance, pod, status):
		return verdict.EarlierPod
	default:
		return verdict.ThisPod
	}
}

// startedAfterFinish reports whether the instance began after the run that the status shows
// as finished. A status lags behind a restart, so such an instance is alive.
func startedAfterFinish(instance *sample.Instance, status sample.Container) bool {
	return rate.IsDate(instance.Start) && !status.Since.IsZero() && instance.Start.Sub(status.Since) > time.Second
}

// startedBeforePod reports whether the instance is older than both the pod and the running container.
// Neither is enough alone: a static pod's start time is reset when the kubelet restarts,
// and a container can start long after it was created.
func startedBeforePod(instance *sample.Instance, pod *sample.Pod, status sample.Container) bool {
	clearlyBefore := func(t time.Time) bool { return t.Sub(instance.Start) > statusSlack }
	return rate.IsDate(instance.Start) && clearlyBefore(pod.Started) &&
		(status.State != sample.Running || clearlyBefore(status.Since))
}
