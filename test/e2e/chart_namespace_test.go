//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/transport"

	"github.com/holdfast-metrics/holdfast/test/testbed"
)

// closedKubeSystem lets only the platform write there. The test bed's administrator plays the platform.
const closedKubeSystem = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: closed-kube-system}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*"], scope: Namespaced}]
  validations:
    - expression: request.namespace != 'kube-system' || request.userInfo.username in ['admin', 'system:apiserver']
      message: kube-system is the platform's
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: closed-kube-system}
spec: {policyName: closed-kube-system, validationActions: [Deny]}
`

// TestChartNeedsNothingInKubeSystem installs as on AKS Automatic, and then runs holdfast as the chart's service account.
func TestChartNeedsNothingInKubeSystem(t *testing.T) {
	h := newHelmCluster(t)
	node := h.linux("linux")
	h.apply(closedKubeSystem)
	h.eventually(func(ctx context.Context) error {
		out, _ := h.bed.Kubectl(ctx, "create", "configmap", "probe", "--namespace=kube-system", "--dry-run=server", "--as=customer", "--as-group=system:masters")
		if !strings.Contains(out.Stderr, "kube-system is the platform's") {
			return fmt.Errorf("the policy is not in force: %v", out)
		}
		return nil
	})

	_, err := h.bed.Run(t.Context(), h.program, "install", "holdfast", h.chart, "--namespace="+h.id, "--kube-as-user=customer", "--kube-as-group=system:masters",
		"--values="+filepath.Join(h.chart, "../values-aks.yaml"), "--set=nodeCondition.after=5m,apiService.create=false")
	must(t, err)

	kubeconfig := h.kubeconfigOf("holdfast")
	server := h.start(&testbed.Server{Args: shortTimings("--state-configmap="+h.id+"/holdfast-state",
		"--kubeconfig="+kubeconfig, "--authentication-kubeconfig="+kubeconfig, "--authorization-kubeconfig="+kubeconfig)})
	h.aggregate(server)

	t.Log("holdfast believes the aggregator about who is asking, and nobody else.")
	h.eventually(fresh(h.interactive.node(node)))
	config := rest.AnonymousClientConfig(server.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return transport.NewAuthProxyRoundTripper("admin", "", []string{"system:masters"}, nil, next)
	})
	got, err := h.client(config, interactiveAgent).raw(t.Context(), apiPath+"/nodes", "application/json")
	must(t, err)
	if got.status != http.StatusForbidden {
		t.Errorf("the aggregator's headers without its certificate get %d, want 403: %s", got.status, got.body)
	}

	out, _ := h.bed.Kubectl(t.Context(), "get", "configmaps", "--namespace=kube-system", "--kubeconfig="+kubeconfig)
	h.mentions(out.Stderr, "Forbidden")
}

// kubeconfigOf returns the path of a kubeconfig for a service account in the test's namespace.
func (h helmCluster) kubeconfigOf(account string) string {
	h.t.Helper()
	config, err := clientcmd.LoadFromFile(h.bed.Kubeconfig)
	must(h.t, err)
	token := strings.TrimSpace(h.kubectl("create", "token", account).Stdout)
	config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo] = &clientcmdapi.AuthInfo{Token: token}
	path := filepath.Join(h.t.TempDir(), "kubeconfig")
	must(h.t, clientcmd.WriteToFile(*config, path))
	return path
}
