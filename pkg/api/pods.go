package api

import (
	"context"
	"iter"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/metrics/pkg/apis/metrics"

	"github.com/holdfast-metrics/holdfast/pkg/api/encoding"
)

// pods is the REST storage of PodMetrics.
type pods struct {
	tables
	api *API
}

func (*pods) New() runtime.Object     { return &metrics.PodMetrics{} }
func (*pods) NewList() runtime.Object { return &metrics.PodMetricsList{} }
func (*pods) NamespaceScoped() bool   { return true }
func (*pods) Destroy()                {}

// GetSingularName is empty so that "kubectl get pod" keeps meaning the core resource.
func (*pods) GetSingularName() string { return "" }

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
