package api

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/klog/v2"

	"github.com/holdfast-metrics/holdfast/pkg/api/autoscaler"
	"github.com/holdfast-metrics/holdfast/pkg/api/encoding"
	"github.com/holdfast-metrics/holdfast/pkg/api/overload"
	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// explainWait is how long a client that wants an explanation waits for targets that are still being read. The HPA never does.
const explainWait = 2 * time.Second

// lostPods counts, over the HPA's queries, the lost pods that were given a figure and those that were not.
type lostPods struct {
	estimated, leftOut prometheus.Counter
	// lackedTargetsAt is when one was last left out because its HPA's targets were not known, in Unix seconds.
	lackedTargetsAt atomic.Int64
}

// lackedTargetsLately looks back over several of the HPA's periods.
func (l *lostPods) lackedTargetsLately() bool {
	return time.Since(time.Unix(l.lackedTargetsAt.Load(), 0)) < time.Minute
}

func newLostPods(registry prometheus.Registerer, targets *autoscaler.Targets) *lostPods {
	l := &lostPods{}
	promauto.With(registry).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "holdfast_hpa_targets_unknown",
		Help: "1 while the targets of some HPAs are not known, so that their lost pods are left out.",
	}, func() float64 {
		if targets.Problem() != nil || l.lackedTargetsLately() {
			return 1
		}
		return 0
	})
	counter := promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Name: "holdfast_hpa_lost_pods_total",
		Help: "Lost pods in the HPA's queries, by whether they were given a figure.",
	}, []string{"outcome"})
	l.estimated, l.leftOut = counter.WithLabelValues("estimated"), counter.WithLabelValues("left_out")
	return l
}

// isHPAQuery reports whether a list is of one workload's pods, as the HPA asks for them.
func isHPAQuery(ctx context.Context, selected *selection, options *metainternalversion.ListOptions) bool {
	query := &selected.query
	return AudienceOf(ctx).HPA && query.Namespace != "" && query.Labels != nil && !query.Labels.Empty() &&
		len(selected.fields) == 0 && options.Limit <= 0 && query.After == nil && shapeOf(ctx) == encoding.Shape{}
}

// listForHPA answers the HPA's query.
func (a *API) listForHPA(ctx context.Context, query cluster.Query) (*encoding.List, error) {
	targets := a.config.Targets
	targets.Need()
	if AudienceOf(ctx).Explained {
		_ = wait.PollUntilContextTimeout(ctx, explainWait/40, explainWait, true, func(context.Context) (bool, error) {
			return targets.IsSettled(query.Namespace), nil // or else the explanation is that they are not known
		})
		if problem := targets.Problem(); problem != nil {
			warning.AddWarning(ctx, "", problem.Error())
		}
	}

	pods, now, err := a.Siblings(ctx, query)
	if err != nil {
		return nil, err
	}
	autoscaler.Estimate(pods, now)
	if slices.ContainsFunc(pods, func(p autoscaler.Pod) bool { return p.IsLost() }) {
		autoscaler.KeepLostIfBusy(pods, targets.Of(query.Namespace, query.Labels.String()), now)
	}
	a.Account(ctx, pods)

	list := &encoding.List{ItemKind: encoding.PodKind, Items: make([]encoding.Item, 0, len(pods))}
	for i := range pods {
		p := &pods[i]
		if p.Given == nil {
			continue
		}
		item := encoding.Item{Pod: p.Pod, Value: p.Given, Served: now, Estimated: p.Outcome == autoscaler.Estimated}
		if p.IsGivenStale() {
			item.Reason = p.View.Cause.Reason()
		}
		list.Items = append(list.Items, item)
		a.freshness.Observe(p.Given.Age(now).Seconds())
	}
	return list, nil
}

// Siblings returns the pods that a query selects, as they stand at one moment. If they turn out to be many, it waits for a turn.
func (a *API) Siblings(ctx context.Context, query cluster.Query) (_ []autoscaler.Pod, now time.Time, err error) {
	if _, err := a.begin(); err != nil {
		return nil, now, err
	}
	var found []*cluster.Pod
	for pod := range a.cluster.Pods(query) {
		if len(found) == overload.LargeList {
			if err := a.turns.Take(ctx); err != nil {
				return nil, now, err
			}
			found = slices.Collect(a.cluster.Pods(query))
			break
		}
		found = append(found, pod)
	}
	now = time.Now()
	pods, policy := make([]autoscaler.Pod, len(found)), a.health.Store.Policy()
	for i, pod := range found {
		view, snapshot := a.podView(pod, now)
		pods[i] = autoscaler.Pod{Pod: pod, View: view, Current: policy.IsCurrent(view, now)}
		if !pods[i].Current {
			pods[i].LostSince = a.lostSince(view, snapshot, now)
		}
	}
	return pods, now, nil
}

// lostSince is zero unless the node is to blame for the pod's lack of a current value, and has been for less than the hold.
func (a *API) lostSince(view storage.View, snapshot *storage.Snapshot, now time.Time) time.Time {
	switch {
	case view.State == holdfast.StateFresh: // it is an average over the outage
		return view.Value.FirstSeen.Add(-view.Value.Window)
	case view.Value != nil:
		return view.Value.StaleAt
	case snapshot != nil:
		if since := a.health.Assess(snapshot, now).TroubleSince; now.Sub(since) < a.health.Store.Policy().StaleHold {
			return since
		}
	}
	return time.Time{}
}

// Account counts what the HPA has been given, or explains it to a client that asks as the HPA does.
func (a *API) Account(ctx context.Context, pods []autoscaler.Pod) {
	if audience := AudienceOf(ctx); audience.Explained {
		explain(ctx, pods)
	} else if audience.HPA {
		for i := range pods {
			a.lostPods.count(ctx, &pods[i])
		}
	}
}

func (l *lostPods) count(ctx context.Context, p *autoscaler.Pod) {
	if p.IsLost() && p.Given != nil {
		l.estimated.Inc()
	} else if p.IsLost() {
		l.leftOut.Inc()
	}
	if p.Outcome == autoscaler.TargetUnknown {
		if !l.lackedTargetsLately() {
			klog.FromContext(ctx).Info("Leaving out a lost pod, since the targets of its HPA are not known", "pod", klog.KRef(p.Namespace, p.Name))
		}
		l.lackedTargetsAt.Store(time.Now().Unix())
	}
}

// explain adds a warning for each outcome but the usual one.
func explain(ctx context.Context, pods []autoscaler.Pod) {
	counts := map[autoscaler.Outcome]int{}
	for i := range pods {
		counts[pods[i].Outcome]++
	}
	for i := range pods {
		if outcome := pods[i].Outcome; outcome != autoscaler.Measured { // the library drops a repeated warning
			warning.AddWarning(ctx, "", fmt.Sprintf("%d of %d pods: %s", counts[outcome], len(pods), outcome))
		}
	}
}
