package api

import (
	"context"
	"fmt"
	"iter"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/metrics/pkg/apis/metrics"

	"github.com/holdfast-metrics/holdfast/pkg/api/encoding"
)

// eitherKind is what the storages of nodes and of pods do alike.
type eitherKind struct{}

func (eitherKind) Destroy() {}

// GetSingularName is empty so that "kubectl get node" and "kubectl get pod" keep meaning the core resources.
func (eitherKind) GetSingularName() string { return "" }

// ConvertToTable prints for kubectl get. A list comes here only if withShape has not seen its request.
func (eitherKind) ConvertToTable(_ context.Context, object, _ runtime.Object) (*metav1.Table, error) {
	switch object := object.(type) {
	case *encoding.List:
		return object.Table(), nil
	case *encoding.Item:
		kind := encoding.PodKind
		if object.Node != nil {
			kind = encoding.NodeKind
		}
		return (&encoding.List{ItemKind: kind, Items: []encoding.Item{*object}}).Table(), nil
	default:
		return nil, fmt.Errorf("no table for %T", object)
	}
}

// nodes is the REST storage of NodeMetrics.
type nodes struct {
	eitherKind
	api *API
}

func (*nodes) New() runtime.Object     { return &metrics.NodeMetrics{} }
func (*nodes) NewList() runtime.Object { return &metrics.NodeMetricsList{} }
func (*nodes) NamespaceScoped() bool   { return false }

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

// pods is the REST storage of PodMetrics.
type pods struct {
	eitherKind
	api *API
}

func (*pods) New() runtime.Object     { return &metrics.PodMetrics{} }
func (*pods) NewList() runtime.Object { return &metrics.PodMetricsList{} }
func (*pods) NamespaceScoped() bool   { return true }

func (p *pods) Get(ctx context.Context, name string, _ *metav1.GetOptions) (runtime.Object, error) {
	r, err := p.api.newReply(ctx)
	if err != nil {
		return nil, err
	}
	pod := p.api.cluster.Pod(request.NamespaceValue(ctx), name)
	if pod == nil {
		return nil, apierrors.NewNotFound(metrics.Resource("pods"), name)
	}
	return r.one(ctx, "pods", r.pod(pod))
}

func (p *pods) List(ctx context.Context, options *metainternalversion.ListOptions) (runtime.Object, error) {
	selected, err := newSelection(ctx, encoding.PodKind, options)
	if err != nil {
		return nil, err
	}
	if isHPAQuery(ctx, selected, options) {
		return p.api.listForHPA(ctx, selected.query)
	}
	expected := int64(p.api.cluster.PodCount(selected.query))
	return p.api.list(ctx, listing{kind: encoding.PodKind, limit: options.Limit, expected: expected, candidates: func(r *reply) iter.Seq[candidate] {
		return func(yield func(candidate) bool) {
			for pod := range p.api.cluster.Pods(selected.query) {
				if selected.matches(&pod.Meta, pod.Node) && !yield(r.pod(pod)) {
					return
				}
			}
		}
	}})
}
