package api

import (
	"context"
	"iter"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/metrics/pkg/apis/metrics"

	"github.com/holdfast-metrics/holdfast/pkg/api/encoding"
)

// nodes is the REST storage of NodeMetrics.
type nodes struct {
	tables
	api *API
}

func (*nodes) New() runtime.Object     { return &metrics.NodeMetrics{} }
func (*nodes) NewList() runtime.Object { return &metrics.NodeMetricsList{} }
func (*nodes) NamespaceScoped() bool   { return false }
func (*nodes) Destroy()                {}

// GetSingularName is empty so that "kubectl get node" keeps meaning the core resource.
func (*nodes) GetSingularName() string { return "" }

func (n *nodes) Get(ctx context.Context, name string, _ *metav1.GetOptions) (runtime.Object, error) {
	r, err := n.api.newReply(ctx)
	if err != nil {
		return nil, err
	}
	node := n.api.cluster.Node(name)
	if node == nil {
		return nil, apierrors.NewNotFound(metrics.Resource("nodes"), name)
	}
	return r.one(ctx, "nodes", r.node(node))
}

func (n *nodes) List(ctx context.Context, options *metainternalversion.ListOptions) (runtime.Object, error) {
	selected, err := newSelection(ctx, encoding.NodeKind, options)
	if err != nil {
		return nil, err
	}
	return n.api.list(ctx, listing{kind: encoding.NodeKind, limit: options.Limit, candidates: func(r *reply) iter.Seq[candidate] {
		return func(yield func(candidate) bool) {
			for node := range n.api.cluster.Nodes(selected.query) {
				if selected.matches(&node.Meta, "") && !yield(r.node(node)) {
					return
				}
			}
		}
	}})
}
