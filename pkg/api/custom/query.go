package custom

import (
	"fmt"
	"net/http"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/metrics/pkg/apis/custom_metrics/v1beta2"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
)

const podsResource = "pods"

// query is a request for one metric of some pods in one namespace.
type query struct {
	metric metric
	pods   cluster.Query
}

// parseQuery reads the same RequestInfo that the request was authorized by. Its error is a status for the client.
func parseQuery(info *request.RequestInfo, parameters url.Values) (q query, err error) {
	if info.Resource != podsResource {
		return q, notFound("holdfast has custom metrics only for pods, not for %q", info.Resource)
	}
	if info.Namespace == "" || len(info.Parts) != 3 {
		return q, notFound("ask for %s/namespaces/NAMESPACE/pods/NAME/METRIC, where NAME may be *", holdfast.Path(holdfast.Custom))
	}
	if info.Verb != "get" {
		return q, apierrors.NewMethodNotSupported(schema.GroupResource{Group: holdfast.Custom.Group, Resource: podsResource}, info.Verb)
	}
	if q.metric, err = findMetric(info.Subresource); err != nil {
		return q, err
	}
	if q.metric.Container, err = parseContainer(parameters.Get("metricLabelSelector")); err != nil {
		return q, err
	}
	if q.pods.Labels, err = labels.Parse(parameters.Get("labelSelector")); err != nil {
		return q, apierrors.NewBadRequest("labelSelector is not a label selector: " + err.Error())
	}
	q.pods.Namespace = info.Namespace
	if info.Name != v1beta2.AllObjects {
		q.pods.Name = info.Name
	}
	return q, nil
}

// parseContainer returns the container that a metric's selector names, or "" for an empty selector.
func parseContainer(selector string) (string, error) {
	requirements, err := labels.ParseToRequirements(selector)
	if err == nil && len(requirements) == 0 {
		return "", nil
	}
	if len(requirements) == 1 && requirements[0].Key() == holdfast.ContainerLabel {
		names, operator := requirements[0].ValuesUnsorted(), requirements[0].Operator()
		picks := operator == selection.Equals || operator == selection.DoubleEquals || operator == selection.In
		if picks && len(names) == 1 && names[0] != "" {
			return names[0], nil
		}
	}
	return "", apierrors.NewBadRequest(fmt.Sprintf("metricLabelSelector must be empty or %s=NAME, not %q", holdfast.ContainerLabel, selector))
}

func notFound(format string, args ...any) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusNotFound, Reason: metav1.StatusReasonNotFound, Message: fmt.Sprintf(format, args...),
	}}
}
