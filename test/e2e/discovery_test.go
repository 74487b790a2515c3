//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

func TestDiscovery(t *testing.T) {
	f := newFixture(t)
	f.mentions(f.kubectl("api-versions").Stdout, "metrics.k8s.io/v1\n", "metrics.k8s.io/v1beta1\n")
	resources := rows(f.kubectl("api-resources", "--api-group=metrics.k8s.io", "--output=wide", "--no-headers").Stdout)
	if diff := cmp.Diff(map[string][]string{
		"nodes": {"metrics.k8s.io/v1", "false", "NodeMetrics", "get,list"},
		"pods":  {"metrics.k8s.io/v1", "true", "PodMetrics", "get,list"},
	}, resources); diff != "" {
		t.Errorf("kubectl api-resources (-want +got):\n%s", diff)
	}

	// Older clients ask each version for its resources.
	for _, version := range []string{"v1beta1", "v1"} {
		list, err := getJSON[metav1.APIResourceList](t.Context(), f.interactive, "/apis/metrics.k8s.io/"+version, runtime.ContentTypeJSON)
		must(t, err)
		var names []string
		for _, resource := range list.APIResources {
			names = append(names, resource.Name)
		}
		if diff := cmp.Diff([]string{"nodes", "nodes/diagnosis", "pods"}, names); diff != "" {
			t.Errorf("the resources of %s (-want +got):\n%s", version, diff)
		}
	}
}

func TestOpenAPI(t *testing.T) {
	f := newFixture(t)
	// kube-apiserver merges the documents in the background.
	for openAPI, output := range map[string]string{"v3": "plaintext", "v2": "plaintext-openapiv2"} {
		for _, version := range []string{"v1beta1", "v1"} {
			f.eventually(func(ctx context.Context) error {
				out, err := f.tryKubectl(ctx, "explain", "podmetrics.containers", "--api-version=metrics.k8s.io/"+version, "--output="+output)
				if err == nil && (!strings.Contains(out.Stdout, "PodMetrics") || !strings.Contains(out.Stdout, "usage\t<map[string]")) {
					return fmt.Errorf("from OpenAPI %s, kubectl explain says of %s:\n%s", openAPI, version, out.Stdout)
				}
				return err
			})
		}
	}
	f.mentions(f.kubectl("explain", "nodemetrics").Stdout, "NodeMetrics", "timestamp", "window")
}
