//go:build deploy

package deploy

import (
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
)

// grants returns what the release's own roles allow a service account, as sorted lines of
// "VERBS RESOURCE[.GROUP][ named NAMES][ in NAMESPACE]". A built-in role is given by its name.
func grants(t *testing.T, r release, account string) []string {
	t.Helper()
	var lines []string
	for key := range r {
		if !strings.Contains(key, "RoleBinding/") {
			continue
		}
		binding := decode[rbacv1.RoleBinding](t, r, key)
		if binding.Subjects[0].Name != account {
			continue
		}
		role := binding.RoleRef.Kind + "/" + binding.RoleRef.Name
		if r[role] == "" {
			lines = append(lines, role)
			continue
		}
		for _, rule := range decode[rbacv1.Role](t, r, role).Rules {
			lines = append(lines, describeRule(rule, binding.Namespace)...)
		}
	}
	slices.Sort(lines)
	return lines
}

func describeRule(rule rbacv1.PolicyRule, namespace string) (lines []string) {
	var scope string
	if len(rule.ResourceNames) > 0 {
		scope += " named " + strings.Join(rule.ResourceNames, ",")
	}
	if namespace != "" {
		scope += " in " + namespace
	}
	for _, group := range rule.APIGroups {
		for _, resource := range rule.Resources {
			lines = append(lines, strings.Join(rule.Verbs, ",")+" "+strings.TrimSuffix(resource+"."+group, ".")+scope)
		}
	}
	return lines
}

// docs/security.md gives the reason for each of these.
func TestWhatHoldfastMayDo(t *testing.T) {
	always := []string{
		"ClusterRole/system:auth-delegator",
		"create events in default",
		"create serviceaccounts/token named holdfast-kubelet in metrics",
		"get nodes/metrics",
		"get nodes/stats",
		"get,list,watch configmaps named extension-apiserver-authentication",
		"get,list,watch nodes",
		"get,list,watch pods",
		"get,update configmaps named holdfast-state in metrics",
	}
	for values, more := range map[string][]string{
		"":                            {"get */scale.*", "list,watch horizontalpodautoscalers.autoscaling"},
		"apiService: {create: false}": {"get */scale.*", "list,watch horizontalpodautoscalers.autoscaling"},
		"{apiService: {beside: true, v1: true}, customMetrics: {enabled: true}}": nil,
		"{apiService: {beside: true}, nodeCondition: {after: 5m}}": {
			"patch nodes/status",
			"create leases.coordination.k8s.io in metrics",
			"get,update leases.coordination.k8s.io named holdfast-node-condition in metrics",
		},
	} {
		expect(t, values, grants(t, render(t, values), "holdfast"), slices.Sorted(slices.Values(slices.Concat(always, more))))
	}
}

func TestTheKubeletsAccountCanDoNothingElse(t *testing.T) {
	expect(t, "its grants", grants(t, render(t, ""), "holdfast-kubelet"), []string{"get nodes/metrics", "get nodes/stats"})
}

func TestTheAccountOfHelmTestReadsOnlyWhatTheTestReads(t *testing.T) {
	r := render(t, "")
	expect(t, "its grants", grants(t, r, decode[corev1.Pod](t, r, "Pod/holdfast-test").Spec.ServiceAccountName), []string{
		"get apiservices.apiregistration.k8s.io named " +
			"v1beta1.metrics.k8s.io,v1.metrics.k8s.io,v1.holdfast-metrics.github.io,v1beta2.custom.metrics.k8s.io",
		"get nodes/diagnosis.holdfast-metrics.github.io",
		"get nodes/diagnosis.metrics.k8s.io",
		"get services in metrics",
		"list deployments.apps in metrics",
		"list endpointslices.discovery.k8s.io in metrics",
		"list nodes",
		"list nodes.holdfast-metrics.github.io",
		"list nodes.metrics.k8s.io",
		"list pods in metrics",
		"list pods.holdfast-metrics.github.io",
		"list pods.metrics.k8s.io",
	})
}

func TestTheAccountThatGuardsAnUninstallOnlyListsHPAs(t *testing.T) {
	r := render(t, "customMetrics: {enabled: true}")
	account := decode[batchv1.Job](t, r, "Job/holdfast-hpas").Spec.Template.Spec.ServiceAccountName
	expect(t, "its grants", grants(t, r, account), []string{"list horizontalpodautoscalers.autoscaling"})
	expectObjects(t, render(t, ""), map[string]bool{"Job/holdfast-hpas": false, "ServiceAccount/" + account: false})
}
