//go:build deploy

package deploy

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

func TestValuesReachThePod(t *testing.T) {
	digest := "sha256:" + strings.Repeat("0", 64)
	r := render(t, `{image: {tag: ignored, digest: "`+digest+`"}, env: [{name: GOGC, value: "50"}], hostUsers: false, nodeCondition: {after: 5m},
		kubelet: {certificateAuthority: {configMap: kubelets}}, networkPolicy: {enabled: true},
		exporters: {windowsPort: 9182, nodePort: "9100", serverName: exporter.svc, certificateAuthority: {configMap: services, key: service-ca.crt}}}`)
	pod := decode[appsv1.Deployment](t, r, "Deployment/holdfast").Spec.Template.Spec
	container := pod.Containers[0]
	expect(t, "image", container.Image, "localhost/holdfast@"+digest)
	expect(t, "env", container.Env, []corev1.EnvVar{{Name: "GOGC", Value: "50"}})
	expect(t, "hostUsers", pod.HostUsers, new(false))
	for _, arg := range []string{
		"--windows-exporter-port=9182", "--node-exporter-port=9100", "--exporter-server-name=exporter.svc", "--node-condition-after=5m",
		"--kubelet-service-account=holdfast-kubelet", "--kubelet-certificate-authority=/etc/holdfast/kubelet-ca/ca.crt",
		"--exporter-certificate-authority=" + container.VolumeMounts[1].MountPath + "/ca.crt",
	} {
		expect(t, arg, slices.Contains(container.Args, arg), true)
	}
	expect(t, "the exporters' authority", pod.Volumes[1].ConfigMap.Items, []corev1.KeyToPath{{Key: "service-ca.crt", Path: "ca.crt"}})

	var ports []int
	for _, port := range decode[networkingv1.NetworkPolicy](t, r, "NetworkPolicy/holdfast").Spec.Egress[0].Ports {
		ports = append(ports, port.Port.IntValue())
	}
	expect(t, "egress", ports, []int{53, 53, 443, 6443, 10250, 9182, 9100})

	selector := labels.SelectorFromSet(decode[corev1.Service](t, r, "Service/holdfast").Spec.Selector)
	expect(t, "the Service selects the test", selector.Matches(labels.Set(decode[corev1.Pod](t, r, "Pod/holdfast-test").Labels)), false)
	expect(t, "the Service selects the Job", selector.Matches(labels.Set(decode[batchv1.Job](t, r, "Job/holdfast-clear").Spec.Template.Labels)), false)
}

func TestArgsWin(t *testing.T) {
	const everyFlag = `metrics: {enabled: true}, customMetrics: {enabled: true}, nodeCondition: {after: 5m}, tls: {type: helm},
		kubelet: {certificateAuthority: {configMap: a}}, exporters: {windowsPort: 1, nodePort: 2, serverName: a, certificateAuthority: {configMap: a}}`
	argsOf := func(values string) []string {
		return decode[appsv1.Deployment](t, render(t, values), "Deployment/holdfast").Spec.Template.Spec.Containers[0].Args
	}

	// A flag that takes a list adds up its occurrences, so coming last is not enough.
	var mine []string
	for _, arg := range argsOf("{" + everyFlag + "}") {
		flag, _, _ := strings.Cut(arg, "=")
		mine = append(mine, flag+"=10250") // the one value that --secure-port may have
	}
	expect(t, "with every flag given", argsOf("{"+everyFlag+", args: ["+strings.Join(mine, ", ")+"]}"), mine)

	const types = "--kubelet-preferred-address-types"
	own := len(argsOf("defaultArgs: []"))
	for values, want := range map[string][]string{
		"{defaultArgs: [" + types + "=A, -v=2], args: [" + types + ", B]}":              {"-v=2", types, "B"},
		"{defaultArgs: [" + types + ", A, -v, '2'], args: [" + types + "=B]}":           {"-v", "2", types + "=B"},
		"{defaultArgs: [" + types + "=A], args: [--kubelet_preferred_address_types=B]}": {"--kubelet_preferred_address_types=B"},
		"{defaultArgs: [], args: [" + types + "=A, " + types + "=B]}":                   {types + "=A", types + "=B"},
	} {
		expect(t, values, argsOf(values)[own:], want)
	}
	render(t, "{defaultArgs: [--kubelet-insecure-tls], args: [--kubelet-insecure-tls=false], kubelet: {certificateAuthority: {configMap: a}}}")
}

func TestTheOwnGroupRanksBelowTheStandardOne(t *testing.T) {
	own := decode[apiService](t, render(t, "apiService: {beside: true}"), ownService).Spec
	expect(t, "it ranks below", own.GroupPriorityMinimum < decode[apiService](t, render(t, ""), v1beta1Service).Spec.GroupPriorityMinimum, true)
}

func TestCustomMetrics(t *testing.T) {
	for values, want := range map[string]bool{"": false, "customMetrics: {enabled: true}": true} {
		args := decode[appsv1.Deployment](t, render(t, values), "Deployment/holdfast").Spec.Template.Spec.Containers[0].Args
		expect(t, values+": the flag", slices.Contains(args, "--custom-metrics"), want)
	}
	spec := decode[apiService](t, render(t, "customMetrics: {enabled: true}"), customService).Spec
	expect(t, "the API", spec.Group+"/"+spec.Version, holdfast.Custom.String())
	expect(t, "its priority", spec.VersionPriority, 1)

	rule := decode[rbacv1.ClusterRole](t, render(t, ""), "ClusterRole/holdfast-view").Rules[1]
	expect(t, "what viewers may read", rule.Resources,
		[]string{"pods/" + holdfast.CPUUsage, "pods/" + holdfast.CPUUtilization, "pods/" + holdfast.MemoryUsage, "pods/" + holdfast.MemoryUtilization})
}

func TestOnlyV1beta1CanBeKept(t *testing.T) {
	for _, mode := range []string{"beside: true", "beside: false"} {
		r := render(t, "{customMetrics: {enabled: true}, apiService: {"+mode+", v1: true, annotations: {helm.sh/resource-policy: keep, team: platform}}}")
		for key := range r {
			if strings.HasPrefix(key, "APIService/") {
				annotations := decode[apiService](t, r, key).Annotations
				expect(t, key+" is kept", annotations["helm.sh/resource-policy"] == "keep", key == v1beta1Service)
				expect(t, key+"'s other annotation", annotations["team"], "platform")
			}
		}
	}
}

func TestMonitoringCanLiveInAnotherNamespace(t *testing.T) {
	r := render(t, "{dashboard: {enabled: true, namespace: grafana}, serviceMonitor: {enabled: true, namespace: prometheus}}")
	dashboard := decode[corev1.ConfigMap](t, r, "ConfigMap/holdfast-dashboard")
	expect(t, "the dashboard", []string{dashboard.Namespace, dashboard.Labels["grafana_dashboard"], dashboard.Data["holdfast.json"]}, []string{"grafana", "1", readFile(t, "chart/dashboard.json")})
	for _, line := range []string{"namespace: prometheus", `matchNames: ["metrics"]`} {
		expect(t, line, strings.Contains(r["ServiceMonitor/holdfast"], line), true)
	}
}

// This is plain helm template, as Argo CD runs it.
func TestTheValuesInTheDocsRender(t *testing.T) {
	pages, _ := filepath.Glob("../docs/*.md") // it fails only for a bad pattern
	examples := 0
	for _, page := range pages {
		for _, block := range regexp.MustCompile("(?s)```yaml\n# values.yaml\n(.*?)```").FindAllStringSubmatch(readFile(t, page), -1) {
			examples++
			if _, err := helm(t, block[1], "template"); err != nil {
				t.Errorf("%s:\n%s%v", page, block[1], err)
			}
		}
	}
	expect(t, "there are examples", examples > 5, true)
}

func TestTheValuesForAKS(t *testing.T) {
	r := render(t, readFile(t, "values-aks.yaml"))
	expectObjects(t, r, map[string]bool{v1beta1Service: false, v1Service: true, ownService: true, customService: true})
	args := decode[appsv1.Deployment](t, r, "Deployment/holdfast").Spec.Template.Spec.Containers[0].Args
	for _, arg := range []string{"--windows-exporter-port=19182", "--node-exporter-port=19100"} {
		expect(t, arg, slices.Contains(args, arg), true)
	}
	// AKS Automatic refuses whatever is in kube-system.
	for key, document := range render(t, readFile(t, "values-aks.yaml")+readFile(t, "values-production.yaml")) {
		expect(t, key+" names kube-system", strings.Contains(document, `namespace: "kube-system"`), false)
	}
}

func TestTheValuesForProduction(t *testing.T) {
	production := render(t, readFile(t, "values-production.yaml"))
	expectObjects(t, production, map[string]bool{"ServiceMonitor/holdfast": true, "PrometheusRule/holdfast": true, "ConfigMap/holdfast-dashboard": true})
	twoReplicas := render(t, readFile(t, "values-ha.yaml"))
	for _, key := range []string{"Deployment/holdfast", "PodDisruptionBudget/holdfast"} {
		expect(t, key+", against values-ha.yaml", production[key], twoReplicas[key])
	}
}

func TestTheNotesSayHowToBeToldOfAWedge(t *testing.T) {
	for values, want := range map[string][]string{
		"":                                {"absent", "prometheusRule.enabled", "kubectl get events"},
		"prometheusRule: {enabled: true}": {"absent", "HoldfastNodeStale", "kubectl get events"},
	} {
		out, err := helm(t, values, "install", "--dry-run=client")
		if err != nil {
			t.Fatal(err)
		}
		_, notes, _ := strings.Cut(out, "\nNOTES:\n")
		for _, words := range want {
			expect(t, values+": the notes have "+words, strings.Contains(notes, words), true)
		}
	}
}
