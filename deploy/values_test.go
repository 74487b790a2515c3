//go:build deploy

package deploy

import (
	"os"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestMistakesAreNamed(t *testing.T) {
	for _, tc := range []struct{ values, want string }{
		{"replicaCount: 2", "replicaCount"},
		{"replicas: two", "replicas"},
		{"hostNetwork: true", "hostNetwork"},
		{"service: null", "service"},
		{"containerPort: 70000", "containerPort"},
		{"image: {tag: 1.10}", "tag"},
		{"podAnnotations: {port: 10250}", "podAnnotations"},
		{"resources: {memory: 1Gi}", "memory"},
		{"tls: {type: certmanager}", "cert-manager"},
		{"serviceMonitor: {interval: 30}", "serviceMonitor.interval is 30, which needs a unit"},
		{"serviceMonitor: {scrapeTimeout: '10'}", "serviceMonitor.scrapeTimeout is 10, which needs a unit"},
		{"serviceMonitor: {interval: 1.5m}", "not a duration"},
		{"tls: {certManager: {duration: 7776000}}", "write 7776000s"},
		{"tls: {certManager: {renewBefore: 30d}}", "its units are ms, s, m, h"},
		{"args: --kubelet-insecure-tls", "args"},
		{"args: [kubelet-insecure-tls]", `"kubelet-insecure-tls" is not a flag`},
		{"args: [--kubelet-preferred-address-types=InternalIP,Hostname]", `"Hostname" is not a flag`},
		{"args: [--metric-resolution 30s]", "--flag=value"},
		{"args: [--secure-port=4443]", "set containerPort instead"},
		{"args: [--secure-port, '4443']", "set containerPort instead"},
		{"hostNetwork: {enabled: true}", "clashes with the kubelet"},
		{"image: {repository: mirror/metrics-server}", "metrics-server's image"},
		{"addonResizer: {enabled: true}", "addonResizer is not supported"},
		{"podDisruptionBudget: {enabled: true, minAvailable: 1, maxUnavailable: 0}", "not both"},
		{"tls: {type: existingSecret}", "tls.existingSecret.name"},
		{"tls: {type: cert-manager, certManager: {existingIssuer: {enabled: true}}}", "has no name"},
		{"apiService: {insecureSkipTLSVerify: false}", "no CA is known"},
		{"apiService: {insecureSkipTLSVerify: false, caBundle: LS0tLS1CRUdJTg==}", "not in base64"},
		{"apiService: {caBundle: '-----BEGIN CERTIFICATE-----'}", "insecureSkipTLSVerify: false"},
		{"{tls: {type: existingSecret, existingSecret: {name: a}}, apiService: {insecureSkipTLSVerify: false}}", "not under `helm template`"},
		{"customMetrics: true", "customMetrics"},
		{"image: {digest: v1}", "digest"},
		{"nodeCondition: {after: 59s}", "at least 1m"},
		{"nodeCondition: {after: 300}", "nodeCondition.after is 300, which needs a unit: for seconds, write 300s"},
		{"nodeCondition: {after: 5min}", `"5min", which is not a duration`},
		{"nodeCondition: {after: -5m}", "not a duration"},
		{"exporters: {windowsPort: 70000}", "windowsPort"},
		{"exporters: {nodePort: 9100, serverName: a}", "needs exporters.certificateAuthority"},
		{"exporters: {certificateAuthority: {configMap: a}}", "needs exporters.windowsPort"},
		{"{kubelet: {certificateAuthority: {configMap: a}}, args: [--kubelet-insecure-tls]}", "only one"},
		{"{hostUsers: false, hostNetwork: {enabled: true}, containerPort: 4443}", "hostUsers"},
		{"prometheusRule: {enabled: true, disabled: [NodeStale]}", "HoldfastNodeStale"},
	} {
		if _, err := helm(t, tc.values, "template"); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: got error %v, want one with %q", tc.values, err, tc.want)
		}
	}
}

func TestOptionalObjects(t *testing.T) {
	for values, want := range map[string]map[string]bool{
		"": {
			v1beta1Service: true, v1Service: false, "ConfigMap/holdfast-state": true,
			"PodDisruptionBudget/holdfast": false, "ServiceMonitor/holdfast": false, "PrometheusRule/holdfast": false,
		},
		"apiService: {v1: true}":                                        {v1beta1Service: true, v1Service: true},
		"apiService: {create: false, v1: true}":                         {v1beta1Service: false, v1Service: false},
		"state: {enabled: false}":                                       {"ConfigMap/holdfast-state": false, "Role/holdfast-state": false, "RoleBinding/holdfast-state": false},
		"rbac: {create: false}":                                         {"ClusterRole/holdfast": false, "ClusterRole/holdfast-view": false, "ServiceAccount/holdfast": true},
		"serviceAccount: {create: false}":                               {"ServiceAccount/holdfast": false, "ServiceAccount/default": false},
		"apiService: {beside: true}":                                    {v1beta1Service: false, v1Service: false, ownService: true},
		"apiService: {beside: true, v1: true}":                          {v1beta1Service: false, v1Service: true, ownService: true, customService: false},
		"customMetrics: {enabled: true}":                                {v1beta1Service: true, customService: true},
		"{customMetrics: {enabled: true}, apiService: {create: false}}": {customService: false, "Pod/holdfast-test": true},
		"test: {enabled: false}":                                        {"Pod/holdfast-test": false, "ClusterRoleBinding/holdfast-helm-test": false},
		"nodeCondition: {after: 0}":                                     {"Job/holdfast-clear": false},
		"nodeCondition: {after: 0s}":                                    {"ClusterRole/holdfast-node-condition": false, "Job/holdfast-clear": false},
		"nodeCondition: {after: 1m}":                                    {"ClusterRole/holdfast-node-condition": true, "ValidatingAdmissionPolicyBinding/holdfast-node-condition": true},
		"kubelet: {serviceAccount: {enabled: false}}":                   {"ServiceAccount/holdfast-kubelet": false},
		// This is what an upgrade with --reuse-values gives for the values that the first release lacked.
		"{kubelet: , exporters: , nodeCondition: , networkPolicy: , dashboard: , env: , customMetrics: , test: }": {"ServiceAccount/holdfast-kubelet": true, "Pod/holdfast-test": true},
		"nameOverride: usage": {"Deployment/holdfast-usage": true},
		// A key whose items are all commented out is null.
		"{args: , defaultArgs: , podLabels: , commonLabels: , tolerations: , resources: , tmpVolume: }": {"Deployment/holdfast": true},
	} {
		t.Run(values, func(t *testing.T) { expectObjects(t, render(t, values), want) })
	}
}

func TestMetricsServerValues(t *testing.T) {
	r := render(t, readFile(t, "testdata/metrics-server-values.yaml"))
	deployment := decode[appsv1.Deployment](t, r, "Deployment/holdfast").Spec
	pod := deployment.Template.Spec
	container := pod.Containers[0]

	expect(t, "image", container.Image, "localhost/team/holdfast:1.10")
	expect(t, "replicas and history", []int32{*deployment.Replicas, *deployment.RevisionHistoryLimit}, []int32{2, 0})
	expect(t, "strategy", deployment.Strategy, appsv1.DeploymentStrategy{Type: "Recreate"})
	expect(t, "hostNetwork", pod.HostNetwork, true)
	expect(t, "port", container.Ports[0].ContainerPort, 4443)
	expect(t, "last arguments", container.Args[len(container.Args)-2:], []string{"--kubelet-insecure-tls", "--secure-port=4443"})
	expect(t, "open /metrics", slices.Contains(container.Args, "--authorization-always-allow-paths=/healthz,/readyz,/livez,/metrics"), true)
	expect(t, "memory limit", container.Resources.Limits.Memory().String(), "300Mi")
	expect(t, "nodeSelector", pod.NodeSelector, map[string]string{"kubernetes.io/os": "linux", "pool": "system"})
	expect(t, "tolerations", pod.Tolerations, []corev1.Toleration{{Key: "CriticalAddonsOnly", Operator: "Exists"}})
	expect(t, "pull secrets", pod.ImagePullSecrets, []corev1.LocalObjectReference{{Name: "pull"}})
	expect(t, "/tmp", pod.Volumes[0].EmptyDir.Medium, "Memory")
	expect(t, "common label", deployment.Template.Labels["team"], "platform")

	selector := decode[corev1.Service](t, r, "Service/holdfast").Spec.Selector
	expect(t, "the Service selects the pods", labels.SelectorFromSet(selector).Matches(labels.Set(deployment.Template.Labels)), true)
	budget := decode[policyv1.PodDisruptionBudget](t, r, "PodDisruptionBudget/holdfast").Spec
	expect(t, "minAvailable", budget.MinAvailable.IntVal, 1)
	expect(t, "maxUnavailable", budget.MaxUnavailable, nil)
}

// Tools that fill in values often quote every number.
func TestQuotedNumbers(t *testing.T) {
	const values = `{replicas: "0", revisionHistoryLimit: "3", containerPort: "4443", service: {port: "8443"},
		podDisruptionBudget: {enabled: true, minAvailable: "1"}}`
	expect(t, "release", render(t, values), render(t, strings.ReplaceAll(values, `"`, "")))
}

func TestOverriddenNamesAgree(t *testing.T) {
	r := render(t, "{fullnameOverride: usage, namespaceOverride: other, serviceAccount: {name: reader}, service: {port: 8443}}")
	pod := decode[appsv1.Deployment](t, r, "Deployment/usage").Spec.Template.Spec
	state := decode[corev1.ConfigMap](t, r, "ConfigMap/usage-state")

	expect(t, "APIService", decode[apiService](t, r, v1beta1Service).Spec.Service, serviceReference{"other", "usage", 8443})
	expect(t, "state namespace", state.Namespace, "other")
	expect(t, "state flag", slices.Contains(pod.Containers[0].Args, "--state-configmap=usage-state"), true)
	expect(t, "state role", decode[rbacv1.Role](t, r, "Role/usage-state").Rules[0].ResourceNames, []string{"usage-state"})
	expect(t, "service account", pod.ServiceAccountName, "reader")
	for key, namespace := range map[string]string{
		"ClusterRoleBinding/usage": "", "ClusterRoleBinding/usage-auth-delegator": "",
		"RoleBinding/usage-events": "default", "RoleBinding/usage-state": "other",
	} {
		binding := decode[rbacv1.RoleBinding](t, r, key)
		expect(t, key+" namespace", binding.Namespace, namespace)
		expect(t, key+" subjects", binding.Subjects, []rbacv1.Subject{{Kind: "ServiceAccount", Name: "reader", Namespace: "other"}})
	}
}

func TestServiceMonitorSendsItsTokenOnlyIfNeeded(t *testing.T) {
	for values, want := range map[string]bool{
		"{serviceMonitor: {enabled: true}}":                           true,
		"{serviceMonitor: {enabled: true, tokenSecret: {name: a}}}":   false,
		"{serviceMonitor: {enabled: true}, metrics: {enabled: true}}": false,
	} {
		monitor := render(t, values)["ServiceMonitor/holdfast"]
		expect(t, values+": scrapes", strings.Contains(monitor, "port: https"), true)
		expect(t, values+": token", strings.Contains(monitor, "bearerTokenFile"), want)
	}
}

type ruleFile struct {
	Groups []struct {
		Name  string
		Rules []struct {
			Alert, Expr, For    string
			Labels, Annotations map[string]string
		}
	}
}

func alerts(t *testing.T) ruleFile {
	t.Helper()
	var file ruleFile
	if err := yaml.UnmarshalStrict([]byte(readFile(t, "chart/alerts.yaml")), &file); err != nil {
		t.Fatal(err)
	}
	return file
}

func TestPrometheusRuleIsTheRuleFile(t *testing.T) {
	want := alerts(t)
	rules := want.Groups[0].Rules
	want.Groups[0].Rules = rules[1:]
	r := render(t, "prometheusRule: {enabled: true, disabled: ["+rules[0].Alert+"]}")
	expect(t, "rules", decode[custom[ruleFile]](t, r, "PrometheusRule/holdfast").Spec, want)
}

// Otherwise that APIService is an adapter's.
func TestTheCustomAPIServiceIsWatchedOnlyIfItIsHoldfasts(t *testing.T) {
	rules := func(values string) ruleFile {
		return decode[custom[ruleFile]](t, render(t, "{prometheusRule: {enabled: true}, "+values+"}"), "PrometheusRule/holdfast").Spec
	}
	expect(t, "with the custom metrics", rules("customMetrics: {enabled: true}"), alerts(t))
	expect(t, "without them", rules("").Groups[0].Rules[0].Expr, `max by (name) (
  aggregator_unavailable_apiservice{name="v1.holdfast-metrics.github.io"}
  or on () aggregator_unavailable_apiservice{name=~"v1(beta1)?\\.metrics\\.k8s\\.io"}
) == 1
`)
}

func TestAlertsAreDocumentedAndTested(t *testing.T) {
	for _, path := range []string{"../docs/metrics.md", "testdata/alerts_test.yaml"} {
		text := readFile(t, path)
		for _, rule := range alerts(t).Groups[0].Rules {
			expect(t, rule.Alert+" is in "+path, strings.Contains(text, rule.Alert), true)
		}
	}
}

func TestEachAlertLinksToItsSection(t *testing.T) {
	page := readFile(t, "../docs/metrics.md")
	for _, rule := range alerts(t).Groups[0].Rules {
		_, anchor, _ := strings.Cut(rule.Annotations["runbook_url"], "/docs/metrics.md#")
		expect(t, "the anchor of "+rule.Alert, anchor, strings.ToLower(rule.Alert))
		expect(t, "the section of "+rule.Alert, strings.Contains(page, "\n### "+rule.Alert+"\n"), true)
	}
}
