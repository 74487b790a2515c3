//go:build e2e

package e2e

import (
	"net/http"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

func metricsRule(resources ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{"metrics.k8s.io"}, Resources: resources, Verbs: []string{"get", "list"}}
}

func TestRBAC(t *testing.T) {
	f := newFixture(t)
	node := f.linux("linux")
	f.eventually(fresh(f.interactive.node(node), f.interactive.pod("linux")))
	nobody, tenant, viewer, operator := f.id+"-nobody", f.id+"-tenant", f.id+"-viewer", f.id+"-operator"
	must(t, f.bed.Grant(t.Context(), tenant, f.id, tenant, metricsRule("pods")))
	must(t, f.bed.Grant(t.Context(), viewer, metav1.NamespaceAll, viewer, metricsRule("nodes", "pods")))
	must(t, f.bed.Grant(t.Context(), operator, metav1.NamespaceAll, operator, metricsRule("nodes/diagnosis")))

	nodes, ownPods, allPods := apiPath+"/nodes", apiPath+"/namespaces/"+f.id+"/pods", apiPath+"/pods"
	// kube-apiserver refuses first, so only a direct request shows that holdfast does too.
	for route, base := range map[string]*rest.Config{"through the aggregator": f.bed.Config, "directly": sharedHoldfast.Config} {
		for _, test := range []struct {
			user, path string
			want       int
		}{
			{nobody, nodes, http.StatusForbidden},
			{nobody, ownPods, http.StatusForbidden},
			{tenant, ownPods, http.StatusOK},
			{tenant, allPods, http.StatusForbidden},
			{viewer, nodes, http.StatusOK},
			{viewer, allPods, http.StatusOK},
			{viewer, diagnosisPath(node), http.StatusForbidden},
			{operator, diagnosisPath(node), http.StatusOK},
			{operator, nodes, http.StatusForbidden},
		} {
			config := rest.CopyConfig(base)
			config.Impersonate.UserName = test.user
			got, err := f.client(config, interactiveAgent).raw(t.Context(), test.path, "application/json")
			must(t, err)
			if got.status != test.want {
				t.Errorf("%s gets %d for %s %s, want %d: %s", test.user, got.status, test.path, route, test.want, got.body)
			}
		}
	}

	out, _ := f.tryKubectl(t.Context(), "top", "pods", "--as="+nobody)
	f.mentions(out.Stderr, "Forbidden")
	f.mentions(f.kubectl("top", "pods", "--as="+tenant).Stdout, "linux")

	anonymous := f.client(rest.AnonymousClientConfig(sharedHoldfast.Config), interactiveAgent)
	for _, path := range []string{nodes, "/metrics"} {
		got, err := anonymous.raw(t.Context(), path, "*/*")
		must(t, err)
		if got.status != http.StatusForbidden {
			t.Errorf("an anonymous caller gets %d for %s, want 403", got.status, path)
		}
	}
}

func TestUntrustedKubeletCertificateIsRefused(t *testing.T) {
	f := newPrivateFixture(t)
	node := f.serveKubelet(kubeletsim.Node{Name: "stranger"})
	node.SignByStranger()
	must(t, node.Register(t.Context()))

	strict := f.direct(f.replica())
	f.eventually(diagnosed(strict, node, holdfast.CauseUntrustedCertificate))
	f.throughout(2*resolution, absent(strict.node(node)))
	if counts := node.Counts(); counts != (kubeletsim.Counts{}) {
		t.Errorf("the kubelet was sent requests, and with them the token: %+v", counts)
	}

	f.eventually(fresh(f.direct(f.replica("--kubelet-insecure-tls")).node(node)))
}
