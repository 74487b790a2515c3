package custom

import (
	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
)

// estimate fills in the pods whose nodes are in trouble, from the fresh ones among the same answers.
// On the way up the HPA counts a missing pod as idle, and so would not scale.
//
// An estimate is never below the pod's own last figure, so that a lost pod cannot be talked down.
// Two rules keep estimates from feeding on the replicas that they add:
//
//   - A new pod waits until its siblings have been sampled with it at work. Their figures
//     from before then include the very load that it was added to take.
//   - Each fresh pod vouches for one pod that was created during the trouble. Such pods may be taking no load at all, and
//     the siblings then stay hot however many are added. The older pods are a fixed number, and need no such limit.
func estimate(answers []answer) {
	mean, fresh := meanOfFresh(answers)
	if fresh == 0 {
		return
	}
	roomForNew := fresh
	for i := range answers {
		a := &answers[i]
		if a.lostSince.IsZero() || !takesLoad(a.pod) || wasStarting(a.pod, mean) {
			continue
		}
		if a.pod.Created.After(a.lostSince) {
			if roomForNew == 0 {
				continue
			}
			roomForNew--
		}
		a.figure = figure{value: max(mean.value, a.value), from: mean.from, to: mean.to}
		a.mark, a.absent = holdfast.AnnotationEstimated, nil
	}
}

// meanOfFresh returns a figure that spans those of all the fresh pods, and their number.
func meanOfFresh(answers []answer) (mean figure, count int) {
	for i := range answers {
		a := &answers[i]
		if a.absent != nil || a.mark != "" || !takesLoad(a.pod) {
			continue
		}
		if count == 0 || a.from.Before(mean.from) {
			mean.from = a.from
		}
		if a.to.After(mean.to) {
			mean.to = a.to
		}
		mean.value += a.value
		count++
	}
	mean.value /= float64(max(count, 1))
	return mean, count
}

func takesLoad(pod *cluster.Pod) bool { return pod.Scaling.Ready && !pod.Terminating }
