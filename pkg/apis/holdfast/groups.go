package holdfast

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/metrics/pkg/apis/metrics"
	metricsv1 "k8s.io/metrics/pkg/apis/metrics/v1"
)

var (
	// Standard is the version that every client can use, and the only one that the HPA does.
	Standard = schema.GroupVersion{Group: metrics.GroupName, Version: "v1beta1"}
	// Own has the same resources. It is for a cluster in which another server has the standard group.
	Own = schema.GroupVersion{Group: "holdfast-metrics.github.io", Version: "v1"}
)

// Path returns the URL path of a group's discovery, under which its resources are.
func Path(version schema.GroupVersion) string { return "/apis/" + version.String() }

// OwnScheme has the standard group's types under holdfast's own group.
func OwnScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(schema.GroupVersion{Group: Own.Group, Version: runtime.APIVersionInternal},
		&metrics.NodeMetrics{}, &metrics.NodeMetricsList{}, &metrics.PodMetrics{}, &metrics.PodMetricsList{})
	scheme.AddKnownTypes(Own, &metricsv1.NodeMetrics{}, &metricsv1.NodeMetricsList{}, &metricsv1.PodMetrics{}, &metricsv1.PodMetricsList{})
	metav1.AddToGroupVersion(scheme, Own)
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
	utilruntime.Must(metricsv1.RegisterConversions(scheme))
	utilruntime.Must(scheme.SetVersionPriority(Own))
	return scheme
}

// HasDiagnosis reports whether a group's discovery lists the subresource that only holdfast has.
func HasDiagnosis(discovery *metav1.APIResourceList) bool {
	return slices.ContainsFunc(discovery.APIResources, func(r metav1.APIResource) bool { return r.Name == "nodes/diagnosis" })
}
