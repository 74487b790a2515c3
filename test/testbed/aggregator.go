package testbed

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

const (
	metricsGroup = "metrics.k8s.io"
	// serviceName is the Service in kube-system that the APIServices refer to.
	serviceName = "holdfast"

	// CustomMetrics is the version to Aggregate for a server that has --custom-metrics.
	CustomMetrics = "custom.metrics.k8s.io/v1beta2"
)

// Aggregate puts a server behind kube-apiserver in place of any other, for the
// given versions or else v1beta1. One of another group is GROUP/VERSION. It returns once kubectl can reach the server.
func (b *Bed) Aggregate(ctx context.Context, s *Server, versions ...string) error {
	if len(versions) == 0 {
		versions = []string{"v1beta1"}
	}
	if err := s.AwaitReady(ctx); err != nil {
		return err
	}
	if err := ensure(ctx, b.Client.CoreV1().Services(metav1.NamespaceSystem).Create, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: serviceName},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "localhost"},
	}); err != nil {
		return err
	}
	for _, version := range versions {
		object := b.apiService(s, version)
		if _, err := b.apiServices().Apply(ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: "testbed", Force: true}); err != nil {
			return err
		}
	}
	return s.await(ctx, func(ctx context.Context) error {
		for _, version := range versions {
			if err := b.Available(ctx, version); err != nil {
				return err
			}
		}
		// Discovery lags the condition, and kubectl starts from discovery.
		_, _, err := b.Client.Discovery().ServerGroupsAndResources()
		return err
	})
}

// Available returns an error unless a version's APIService is marked available and answers.
func (b *Bed) Available(ctx context.Context, version string) error {
	group, version := splitVersion(version)
	object, err := b.apiServices().Get(ctx, version+"."+group, metav1.GetOptions{})
	if err != nil {
		return err
	}
	conditions, _, _ := unstructured.NestedSlice(object.Object, "status", "conditions")
	for _, c := range conditions {
		if condition, _ := c.(map[string]any); condition["type"] == "Available" && condition["status"] == "True" {
			return probe(ctx, b.Config, "/apis/"+group+"/"+version)
		}
	}
	return fmt.Errorf("APIService %s is not available: %v", object.GetName(), conditions)
}

func (b *Bed) apiServices() dynamic.ResourceInterface {
	return b.Dynamic.Resource(schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"})
}

func (b *Bed) apiService(s *Server, version string) *unstructured.Unstructured {
	// The priorities are the chart's. Between equal ones, v1 comes before v1beta1.
	groupPriority, versionPriority := int64(100), int64(100)
	if version == CustomMetrics {
		versionPriority = 1
	}
	group, version := splitVersion(version)
	if group != metricsGroup {
		groupPriority = 10
	}
	spec := map[string]any{
		"group":                group,
		"version":              version,
		"groupPriorityMinimum": groupPriority,
		"versionPriority":      versionPriority,
		"service":              map[string]any{"namespace": metav1.NamespaceSystem, "name": serviceName, "port": int64(s.Port)},
	}
	if s.SelfSigned {
		spec["insecureSkipTLSVerify"] = true
	} else {
		spec["caBundle"] = base64.StdEncoding.EncodeToString(b.ca.CertificatePEM())
	}
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "apiregistration.k8s.io/v1",
		"kind":       "APIService",
		"metadata":   map[string]any{"name": version + "." + group},
		"spec":       spec,
	}}
}

func splitVersion(given string) (group, version string) {
	if group, version, hasGroup := strings.Cut(given, "/"); hasGroup {
		return group, version
	}
	return metricsGroup, given
}
