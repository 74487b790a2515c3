//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/metrics/pkg/apis/custom_metrics/v1beta2"
	customscheme "k8s.io/metrics/pkg/client/custom_metrics/scheme"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

func (f *fixture) customPath(pod, metric string) string {
	return fmt.Sprintf("%s/namespaces/%s/pods/%s/%s", holdfast.Path(holdfast.Custom), f.id, pod, metric)
}

// customValue passes if a path gives one value in that format, within 2% of the one wanted.
func (f *fixture) customValue(path, format string, want float64) check {
	return func(ctx context.Context) error {
		got, err := f.controller.raw(ctx, path, format)
		if err != nil {
			return err
		}
		var list v1beta2.MetricValueList
		info, _ := runtime.SerializerInfoForMediaType(customscheme.Codecs.SupportedMediaTypes(), format)
		if err := runtime.DecodeInto(info.Serializer, got.body, &list); err != nil || len(list.Items) != 1 {
			return fmt.Errorf("%s gives %d: %q", path, got.status, got.body)
		}
		if value := list.Items[0].Value.AsApproximateFloat64(); value < 0.98*want || value > 1.02*want {
			return fmt.Errorf("%s is %v, want %v", path, value, want)
		}
		return nil
	}
}

func TestCustomMetrics(t *testing.T) {
	f := newFixture(t)
	pod := f.pod("web")
	pod.Containers[0].RequestCores, pod.Containers[0].RequestMemory = 0.1, 32*kubeletsim.MiB
	pod.Containers[1].RequestCores, pod.Containers[1].RequestMemory = 0.1, 64*kubeletsim.MiB
	pod.Containers[1].Kind = kubeletsim.Sidecar
	win := f.addNode(kubeletsim.Node{Name: "win", Windows: true, Pods: []kubeletsim.Pod{pod, f.pod("unbounded")}})
	for path, want := range map[string]float64{
		f.customPath("web", holdfast.CPUUsage):                                              0.3,
		f.customPath("web", holdfast.MemoryUsage):                                           96 * kubeletsim.MiB,
		f.customPath("*", holdfast.CPUUtilization):                                          150,
		f.customPath("*", holdfast.MemoryUtilization):                                       100,
		f.customPath("*", holdfast.CPUUtilization) + "?metricLabelSelector=container%3Dapp": 200,
	} {
		f.eventually(f.customValue(path, runtime.ContentTypeJSON, want), f.customValue(path, runtime.ContentTypeProtobuf, want))
	}

	// A request that is resized in place counts at once, as it does for the HPA.
	f.kubectl("patch", "pod", "web", "--subresource=resize", "--patch", `{"spec":{"containers":[{"name":"app","resources":{"requests":{"cpu":"200m"}}}]}}`)
	f.eventually(f.customValue(f.customPath("web", holdfast.CPUUtilization), runtime.ContentTypeJSON, 100))

	out := f.kubectl("get", "--raw", f.customPath("*", holdfast.CPUUtilization))
	f.mentions(out.Stderr, "Warning: no holdfast_cpu_utilization for 1 of 2 pods: unbounded lacks a cpu request")
	out, _ = f.tryKubectl(t.Context(), "get", "--raw", f.customPath("*", "requests_per_second"))
	f.mentions(out.Stderr, "NotFound", `no metric "requests_per_second", only holdfast_cpu_usage`)

	// The aggregator, older clients and people each begin at another path.
	for _, path := range []string{"/apis", "/apis/" + holdfast.Custom.Group, holdfast.Path(holdfast.Custom), holdfast.Path(holdfast.Custom) + "/"} {
		got, err := f.direct(sharedHoldfast).raw(t.Context(), path, runtime.ContentTypeJSON)
		must(t, err)
		f.mentions(string(got.body), `"groupVersion":"`+holdfast.Custom.String())
	}
	if complaints := linesWith(sharedHoldfast.Log(), "duplicate path registration"); len(complaints) > 0 {
		t.Errorf("holdfast logs %q", complaints)
	}
	_, resources, err := f.bed.Client.Discovery().ServerGroupsAndResources()
	must(t, err)
	f.mentions(fmt.Sprint(resources), "pods/"+holdfast.CPUUtilization, "pods/"+holdfast.MemoryUsage)

	// kube-apiserver refuses first, so only a direct request shows that holdfast does too.
	tenant := rest.CopyConfig(sharedHoldfast.Config)
	tenant.Impersonate.UserName = f.id
	must(t, f.bed.Grant(t.Context(), f.id, f.id, f.id,
		rbacv1.PolicyRule{APIGroups: []string{holdfast.Custom.Group}, Resources: []string{"pods/" + holdfast.CPUUsage}, Verbs: []string{"get"}}))
	allowed := f.customPath("*", holdfast.CPUUsage)
	for path, want := range map[string]int{
		allowed:                                 http.StatusOK,
		f.customPath("*", holdfast.MemoryUsage): http.StatusForbidden,
		strings.Replace(allowed, f.id, metav1.NamespaceDefault, 1): http.StatusForbidden,
	} {
		got, err := f.client(tenant, controllerAgent).raw(t.Context(), path, runtime.ContentTypeJSON)
		must(t, err)
		if got.status != want {
			t.Errorf("a tenant gets %d for %s, want %d: %s", got.status, path, want, got.body)
		}
	}

	wedge(win)
	f.eventually(func(ctx context.Context) error {
		got, err := f.interactive.raw(ctx, allowed, runtime.ContentTypeJSON)
		if err == nil && !strings.Contains(string(got.body), `"selector":{"matchLabels":{"holdfast/stale":"true"}}`) {
			return fmt.Errorf("there is no mark in %s", got.body)
		}
		return err
	})
}
