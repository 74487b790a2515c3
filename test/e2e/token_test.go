//go:build e2e

package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// holdfast's own account may read the kubelets here. So any value before the small account may would show a fallback to it.
func TestKubeletsGetOnlyTheSmallToken(t *testing.T) {
	f := newPrivateFixture(t)
	linux := f.linux("linux")
	c, silent := f.direct(f.replica("--kubelet-service-account="+f.id)), f.direct(f.replica("--kubelet-send-token=false"))
	f.eventually(diagnosed(c, linux, holdfast.CauseNoToken), diagnosed(silent, linux, holdfast.CauseUnauthenticated))
	if requests := linux.Counts().Requests; requests != [len(requests)]int{} {
		t.Errorf("with no token, the kubelet has served %v", requests)
	}

	must(t, f.bed.Grant(t.Context(), "system:serviceaccount:kube-system:"+f.id, metav1.NamespaceAll, f.id,
		rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"nodes/metrics"}, Verbs: []string{"get"}}))
	must(t, f.bed.Grant(t.Context(), holdfastUser, metav1.NamespaceSystem, f.id+"-token",
		rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"serviceaccounts/token"}, ResourceNames: []string{f.id}, Verbs: []string{"create"}}))
	_, err := f.bed.Client.CoreV1().ServiceAccounts(metav1.NamespaceSystem).Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: f.id}}, metav1.CreateOptions{})
	must(t, err)
	f.eventually(fresh(c.node(linux), c.pod("linux")))
	d, err := c.diagnosis(t.Context(), linux)
	must(t, err)
	f.mentions(d.Endpoints[source.Summary].Error, "Forbidden (user=system:serviceaccount:kube-system:"+f.id)
}
