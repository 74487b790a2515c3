package nodecondition

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/health/report"
)

// heldNode is a node that a rule keeps the condition from.
type heldNode struct {
	node *cluster.Node
	rule rule
}

// reports tells operators what was written, and what is held back.
type reports struct {
	write report.Writer
	gauge *prometheus.Desc
	held  atomic.Pointer[[]heldNode]
	// announced has, by UID, the rule of the last Event about each node that is still held back. Only the sweep uses it.
	announced map[string]rule
}

func newReports(write report.Writer, lease *Lease, registry prometheus.Registerer) *reports {
	r := &reports{write: write, gauge: prometheus.NewDesc("holdfast_node_condition_held_back",
		"Always 1, for a node whose runtime has been down for long enough, and that a rule keeps the Node condition from.", []string{"node", "rule"}, nil)}
	r.held.Store(new([]heldNode))
	registry.MustRegister(r, prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "holdfast_node_condition_leaderless",
		Help: "1 while no replica is seen to hold the Lease, so that the Node condition is neither set nor removed.",
	}, func() float64 {
		if lease.whyLeaderless() != "" {
			return 1
		}
		return 0
	}))
	return r
}

func (r *reports) Describe(out chan<- *prometheus.Desc) { out <- r.gauge }

func (r *reports) Collect(out chan<- prometheus.Metric) {
	for _, h := range *r.held.Load() {
		out <- prometheus.MustNewConstMetric(r.gauge, prometheus.GaugeValue, 1, h.node.Name, string(h.rule))
	}
}

func (r *reports) update(held []heldNode) {
	r.held.Store(&held)
	announced := map[string]rule{}
	for _, h := range held {
		announced[h.node.UID] = r.announced[h.node.UID]
	}
	r.announced = announced
}

func (r *reports) of(node string) *holdfast.HeldBack {
	held := *r.held.Load()
	if i := slices.IndexFunc(held, func(h heldNode) bool { return h.node.Name == node }); i >= 0 {
		return &holdfast.HeldBack{Rule: string(held[i].rule), Explanation: held[i].rule.explanation()}
	}
	return nil
}

// announceOne writes an Event for one node whose rule has not been announced. One in a sweep keeps a common cause from flooding etcd.
func (r *reports) announceOne(ctx context.Context) {
	held := *r.held.Load()
	i := slices.IndexFunc(held, func(h heldNode) bool { return r.announced[h.node.UID] != h.rule })
	if i < 0 {
		return
	}
	h := held[i]
	err := r.write(ctx, report.Event{
		Node: report.About(h.node), Type: corev1.EventTypeWarning, Reason: "NodeConditionHeldBack",
		Message: "The container runtime is down, but " + holdfast.ConditionType + " is not set (" + string(h.rule) + "). " + h.rule.explanation(),
	})
	if err == nil {
		r.announced[h.node.UID] = h.rule
		klog.FromContext(ctx).Error(nil, "Holding back the Node condition", "node", h.node.Name, "rule", h.rule, "explanation", h.rule.explanation())
	}
}

// announceWrite logs a change of the condition, and writes an Event for it.
func (r *reports) announceWrite(ctx context.Context, node *cluster.Node, d decision) {
	event := report.Event{Node: report.About(node)}
	switch d.action {
	case set:
		event.Type, event.Reason, event.Message = corev1.EventTypeWarning, "NodeConditionSet", holdfast.ConditionType+" is set. "+d.condition.Message
	case remove:
		event.Type, event.Reason, event.Message = corev1.EventTypeNormal, "NodeConditionCleared", holdfast.ConditionType+" is removed, because "+d.reason+"."
	default:
		return
	}
	klog.FromContext(ctx).Info("Changed the Node condition", "node", node.Name, "set", d.action == set, "message", event.Message)
	_ = r.write(ctx, event) // the writer logs a failure, and the Node itself shows what counts
}
