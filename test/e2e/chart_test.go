//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast-metrics/holdfast/test/testbed"
)

const (
	v1beta1APIService = "v1beta1.metrics.k8s.io"
	v1APIService      = "v1.metrics.k8s.io"
	ownAPIService     = "v1.holdfast-metrics.github.io"
	customAPIService  = "v1beta2.custom.metrics.k8s.io"
)

// helmCluster runs Helm against a kube-apiserver. No pod runs there, so no Service has an endpoint, and none is dialled.
type helmCluster struct {
	*fixture
	program, chart string
}

func newHelmCluster(t *testing.T) helmCluster {
	t.Helper()
	f := newClusterFixture(t, &testbed.Bed{})
	program, err := f.bed.Tool(t.Context(), "helm")
	must(t, err)
	return helmCluster{f, program, filepath.Join(f.bed.Root(), "deploy/chart")}
}

// owners gives the name of the Service behind each APIService.
type owners map[string]string

// TestChartLeavesOtherServersAlone follows one release through each way in which an APIService changes hands.
func TestChartLeavesOtherServersAlone(t *testing.T) {
	h := newHelmCluster(t)

	t.Log("Slots that are taken are refused, even to one who insists.")
	const adapter = "v1beta1.custom.metrics.k8s.io"
	h.registerWithHelm(v1beta1APIService)
	h.registerAsPlatform(v1APIService)
	h.registerAsPlatform(adapter)
	h.refused(h.upgrade("apiService.beside=true,apiService.v1=true,customMetrics.enabled=true", "--take-ownership", "--force-conflicts"),
		v1APIService+" belongs to the Service kube-system/platform", "apiService.v1=false", adapter+" belongs to", "customMetrics.enabled=false")
	h.refused(h.upgrade("apiService.beside=false"), "cannot be imported into the current release")
	h.expectOwners(owners{v1beta1APIService: "peer", v1APIService: "platform", adapter: "platform"})
	h.kubectl("delete", "apiservice", v1APIService, adapter)

	t.Log("Beside, holdfast takes the free ones. When the platform then takes v1, holdfast lets go of it.")
	must(t, h.upgrade("apiService.beside=true,apiService.v1=true,customMetrics.enabled=true,nodeCondition.after=5m"))
	h.expectOwners(owners{v1beta1APIService: "peer", v1APIService: "holdfast", ownAPIService: "holdfast", customAPIService: "holdfast"})
	h.inSystem("annotate", "lease/holdfast-node-condition", "written-by=holdfast")
	h.registerAsPlatform(v1APIService)
	h.refused(h.upgrade("replicas=2", "--force-conflicts"), "would overwrite it", "with --set apiService.v1=false")
	h.letGo(v1APIService, "apiService.v1=false,commonLabels.changes=every-object")
	h.expectOwners(owners{v1beta1APIService: "peer", v1APIService: "platform", ownAPIService: "holdfast", customAPIService: "holdfast"})
	h.mentions(h.inSystem("get", "lease/holdfast-node-condition", "--output=yaml"), "written-by: holdfast")

	t.Log("A switch that failed can be tried again.")
	h.registerAsPlatform(v1beta1APIService)
	h.refused(h.upgrade("apiService.beside=false", "--take-ownership"), "conflict")
	must(t, h.upgrade(`apiService.beside=false,apiService.annotations.helm\.sh/resource-policy=keep`, "--take-ownership", "--force-conflicts"))
	h.expectOwners(owners{v1beta1APIService: "holdfast", v1APIService: "platform", customAPIService: "holdfast"})

	t.Log("Once the other server has v1beta1 back, no upgrade takes or deletes it, not even from a release that kept no list.")
	h.registerWithHelm(v1beta1APIService)
	h.refused(h.upgrade("replicas=2"), v1beta1APIService+" belongs to the Service kube-system/peer", "would overwrite it")
	h.refused(h.upgrade("apiService.beside=true"), "would delete it")
	h.kubectl("delete", "apiservice", v1APIService)
	h.inSystem("annotate", "service/holdfast", "holdfast/apiservices-", "holdfast/apiservices-before-")
	h.letGo(v1beta1APIService, "apiService.beside=true")
	h.expectOwners(owners{v1beta1APIService: "peer", ownAPIService: "holdfast", customAPIService: "holdfast"})

	t.Log("Hooks that time out leave nothing, and neither does the uninstall.")
	h.refused(h.helm("test", "holdfast", "--timeout=3s"), "holdfast-test")
	h.refused(h.helm("uninstall", "holdfast", "--timeout=3s"), "holdfast-hpas")
	must(t, h.helm("uninstall", "holdfast", "--no-hooks"))
	h.expectOwners(owners{v1beta1APIService: "peer"})
	const kinds = "deployments,jobs,pods,services,serviceaccounts,configmaps,secrets,leases,roles,rolebindings,clusterroles,clusterrolebindings"
	if left := linesWith(strings.Fields(h.inSystem("get", kinds, "--all-namespaces", "--output=name")), "holdfast"); left != nil {
		t.Errorf("the uninstall left %v", left)
	}
}

func TestChartKeepsTheCustomMetricsWhileHPAsUseThem(t *testing.T) {
	const utilization = "{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}"
	h := newHelmCluster(t)
	h.linux("linux") // for its namespace
	autoscale := func(name string, podsMetrics ...string) {
		metrics := []string{utilization}
		for _, metric := range podsMetrics {
			metrics = append(metrics, "{type: Pods, pods: {metric: {name: "+metric+"}, target: {type: AverageValue, averageValue: 50}}}")
		}
		h.apply(fmt.Sprintf(`apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: %s}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: %[1]s}, maxReplicas: 9, metrics: [%s]}
`, name, strings.Join(metrics, ", ")))
	}
	autoscale("api", "holdfast_cpu_utilization", "holdfast_memory_usage")
	autoscale("queue", "requests_per_second")
	autoscale("web", "holdfast_cpu_usage")

	must(t, h.upgrade("customMetrics.enabled=true,nodeCondition.after=5m"))
	must(t, h.upgrade("replicas=2"))
	for _, values := range []string{"customMetrics.enabled=false", "apiService.create=false"} {
		h.refused(h.upgrade(values), fmt.Sprintf(": %s/api, %[1]s/web.", h.id), "holdfast doctor --hpa-yaml=remove")
	}
	h.expectOwners(owners{v1beta1APIService: "holdfast", customAPIService: "holdfast"})

	autoscale("api")
	autoscale("web")
	must(t, h.upgrade("customMetrics.enabled=false"))
	h.expectOwners(owners{v1beta1APIService: "holdfast"})
	// test/cluster runs the Job that guards an uninstall. Without the custom metrics there is none, and the next one is reached.
	h.refused(h.helm("uninstall", "holdfast", "--timeout=3s"), "holdfast-clear")
}

func (h helmCluster) helm(args ...string) error {
	_, err := h.bed.Run(h.t.Context(), h.program, append(args, "--namespace=kube-system")...)
	return err
}

func (h helmCluster) inSystem(args ...string) string {
	h.t.Helper()
	out, err := h.bed.Kubectl(h.t.Context(), append(args, "--namespace=kube-system")...)
	must(h.t, err)
	return out.Stdout
}

// upgrade installs holdfast, or changes some of its values.
func (h helmCluster) upgrade(values string, flags ...string) error {
	return h.helm(append([]string{"upgrade", "--install", "holdfast", h.chart, "--reuse-values", "--set", values}, flags...)...)
}

func (h helmCluster) refused(err error, words ...string) {
	h.t.Helper()
	if err == nil {
		h.t.Fatalf("Helm succeeded, want an error with %q", words)
	}
	_, output, _ := strings.Cut(err.Error(), "\n") // the first line repeats the command
	h.mentions(output, words...)
}

// letGo follows the steps in the chart's refusal of values that would drop another server's APIService.
func (h helmCluster) letGo(name, values string) {
	h.t.Helper()
	annotate := "annotate apiservice " + name + " helm.sh/resource-policy"
	h.refused(h.upgrade(values), "would delete it", "1. kubectl "+annotate+"=keep", "kubectl "+annotate+"-")
	h.inSystem(strings.Fields(annotate + "=keep")...)
	must(h.t, h.upgrade(values))
	h.inSystem(strings.Fields(annotate + "-")...)
}

func apiServiceManifest(name, service string) string {
	version, group, _ := strings.Cut(name, ".")
	return fmt.Sprintf(`apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: %s}
spec: {group: %s, version: %s, groupPriorityMinimum: 100, versionPriority: 100, insecureSkipTLSVerify: true, service: {namespace: kube-system, name: %s}}
`, name, group, version, service)
}

// registerAsPlatform applies an APIService as an add-on manager does, which leaves Helm's marks on one that has them.
func (h helmCluster) registerAsPlatform(name string) {
	h.t.Helper()
	h.apply(apiServiceManifest(name, "platform"))
}

// registerWithHelm takes an APIService into another release, which replaces all of holdfast's marks.
func (h helmCluster) registerWithHelm(name string) {
	h.t.Helper()
	dir := h.t.TempDir()
	must(h.t, os.CopyFS(dir, fstest.MapFS{
		"Chart.yaml":                {Data: []byte("apiVersion: v2\nname: peer\nversion: 1.0.0\n")},
		"templates/apiservice.yaml": {Data: []byte(apiServiceManifest(name, "peer"))},
	}))
	must(h.t, h.helm("upgrade", "--install", "peer", dir, "--take-ownership", "--force-conflicts"))
}

func (h helmCluster) expectOwners(want owners) {
	h.t.Helper()
	got := owners{}
	for line := range strings.Lines(h.inSystem("get", "apiservices", `--output=jsonpath={range .items[*]}{.metadata.name}={.spec.service.name}{"\n"}{end}`)) {
		name, service, _ := strings.Cut(strings.TrimSpace(line), "=")
		got[name] = service
	}
	maps.DeleteFunc(got, func(_, service string) bool { return service == "" }) // kube-apiserver's own
	if diff := cmp.Diff(want, got); diff != "" {
		h.t.Fatalf("the Services behind the APIServices (-want +got):\n%s", diff)
	}
}
