//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-metrics/holdfast/pkg/cmd/doctor"
	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
	"github.com/holdfast-metrics/holdfast/test/testbed"
)

// hpaCase is the Deployment and the HPA of autoscaled, with four running pods, in a namespace of its own.
type hpaCase struct {
	name string
	// timesRequest is the pods' load, and wedged is how many of them are on the node that wedges.
	timesRequest float64
	wedged       int
	// edits are pairs of old and new text in the manifest.
	edits []string
	// noRequest and foreign are about the first pod, and the other two about all.
	noRequest, zeroRequests, podLevelRequests, foreign bool

	// replicas is where the real HPA ends, and says is what doctor says then.
	replicas int32
	says     string
	// isStuck is whether plain doctor lists it so.
	isStuck bool
}

func hpaCases() []hpaCase {
	const cpuTarget = "{type: Utilization, averageUtilization: 100}"
	const estimated = "figures for 4 of 4 running pods. 2 of 4 pods: lost, and estimated"
	also := func(metrics string) []string { return []string{cpuTarget + "}}", cpuTarget + "}}, " + metrics} }
	return []hpaCase{
		{name: "up", timesRequest: 1.6, wedged: 2, replicas: 7, says: estimated, edits: also(
			"{type: ContainerResource, containerResource: {name: cpu, container: app, target: {type: AverageValue, averageValue: 1}}}")},
		{name: "down", timesRequest: 0.1, wedged: 2, replicas: 3, says: "figures for 2 of 4 running pods. 2 of 4 pods: lost, and left out: use is below"},
		{name: "pod-level", timesRequest: 1.6, wedged: 2, podLevelRequests: true, replicas: 7, says: estimated},

		{name: "all", timesRequest: 2, wedged: 4, replicas: 4, says: "figures for 0 of 4 running pods", isStuck: true},
		{name: "other", timesRequest: 1, noRequest: true, replicas: 8, says: "has no value for cpu, so it can scale up on its other metrics", isStuck: true, edits: also(
			"{type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 50Mi}}}")},
		{name: "request", timesRequest: 2, noRequest: true, replicas: 4, says: "pod web-0 has no spec.containers[proxy].resources.requests.cpu", isStuck: true},
		{name: "nothing", timesRequest: 2, zeroRequests: true, replicas: 4, says: "pod web-0 has 0 for resources.requests.cpu", isStuck: true},
		// The three pods of its own would need 5.
		{name: "foreign", timesRequest: 1.6, foreign: true, replicas: 7, says: "counts pod web-0, of Pod/web-0, as one of Deployment/web", isStuck: true},
		{name: "max", timesRequest: 1.22, replicas: 4, says: "maxReplicas holds it back at 4 replicas, with cpu at 1", isStuck: true,
			edits: []string{"maxReplicas: 20", "maxReplicas: 4", "averageUtilization: 100", "averageUtilization: 50"}},
		{name: "zero", timesRequest: 2, wedged: 2, replicas: 0, says: "is off, because its target has 0 replicas", edits: []string{"replicas: 4", "replicas: 0"}},
	}
}

// in returns the fixture of a case's namespace.
func (f *fixture) in(name string) *fixture {
	other := *f
	other.id += "-" + name
	other.controller = other.client(f.bed.Config, controllerAgent)
	return &other
}

// addPodsOf returns the case's running pods, by node.
func (f *fixture) addPodsOf(c hpaCase, well, wedging *testbed.Node) (onWell, onWedging []subject) {
	ctx := f.t.Context()
	_, err := f.bed.Client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.id}}, metav1.CreateOptions{})
	must(f.t, err)
	for i := range 4 {
		specs, subjects := f.webPods(c.timesRequest, fmt.Sprint("web-", i))
		spec, node := specs[0], well
		if i < c.wedged {
			node, onWedging = wedging, append(onWedging, subjects...)
		} else {
			onWell = append(onWell, subjects...)
		}
		if c.podLevelRequests || c.noRequest && i == 0 {
			spec.Containers[1].RequestCores = 0
		}
		node.AddPod(spec)
		pod := node.Pod(f.id, spec.Name)
		if c.podLevelRequests {
			request := resource.NewMilliQuantity(int64(podMilliCores/c.timesRequest), resource.DecimalSI)
			pod.Spec.Resources = &corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: *request}}
		}
		for i := range pod.Spec.Containers {
			if c.zeroRequests {
				pod.Spec.Containers[i].Resources.Requests[corev1.ResourceCPU] = resource.Quantity{}
			}
		}
		pod, err = f.bed.Client.CoreV1().Pods(f.id).Create(ctx, pod, metav1.CreateOptions{})
		must(f.t, err)
		node.SetPodUID(f.id, spec.Name, pod.UID)
		must(f.t, node.ReportPod(ctx, f.id, spec.Name))
	}
	if c.foreign {
		f.ownPods("web-1", "web-2", "web-3")
	}
	return onWell, onWedging
}

func (f *fixture) doctorReport(want int, args ...string) (report doctor.Report) {
	f.t.Helper()
	must(f.t, json.Unmarshal([]byte(f.doctor(want, append(args, "-o", "json")...)), &report))
	return report
}

func TestDoctorAgreesWithTheRealHPA(t *testing.T) {
	bed := bedWithHPA()
	bed.Controllers = append(bed.Controllers, "clusterrole-aggregation-controller")
	f := newClusterFixture(t, bed)
	linux, win := f.addNode(kubeletsim.Node{Name: "linux", Cores: 32}), f.addNode(kubeletsim.Node{Name: "win", Cores: 32, Windows: true})
	var onLinux, onWindows []subject
	var manifests []string
	for _, c := range hpaCases() {
		well, wedging := f.in(c.name).addPodsOf(c, linux, win)
		onLinux, onWindows = append(onLinux, well...), append(onWindows, wedging...)
		edits := append([]string{"{name: web}", "{name: web, namespace: " + f.in(c.name).id + "}"}, c.edits...)
		manifests = append(manifests, strings.NewReplacer(edits...).Replace(autoscaled))
	}
	server := f.install("--custom-metrics")
	f.eventually(fresh(onLinux...), fresh(onWindows...))
	wedge(win)
	f.eventually(absent(onWindows...))
	path := filepath.Join(t.TempDir(), "cases.yaml")
	must(t, os.WriteFile(path, []byte(strings.Join(manifests, "---")), 0o600))
	_, err := f.bed.Kubectl(t.Context(), "create", "--validate=false", "--filename="+path)
	must(t, err)

	for _, c := range hpaCases() {
		in := f.in(c.name)
		f.eventually(in.scaledTo(c.replicas), f.doctorSays(exitDegraded, []string{"hpa/web", "-n", in.id}, c.says))
	}
	f.omits(f.doctor(exitDegraded, "hpa", "web", "-n", f.in("pod-level").id), "resources.requests", "kubectl patch")
	f.eventually(f.in("all").scalingActive(corev1.ConditionFalse, "FailedGetResourceMetric"))
	plain := f.doctorReport(exitDegraded)
	for _, c := range hpaCases() {
		subject := "HPA " + f.in(c.name).id + "/web"
		if slices.ContainsFunc(plain.StuckAutoscalers, func(check doctor.Check) bool { return check.Subject == subject }) != c.isStuck {
			t.Errorf("case %s should be stuck: %t\n%+v", c.name, c.isStuck, plain)
		}
	}
	f.omits(f.doctor(exitDegraded, "-n", f.in("up").id), f.in("down").id, f.in("request").id)
	f.in("up").tellsAnEditor(win)

	platform := f.servePlatformsMetrics()
	must(t, f.bed.Aggregate(t.Context(), server, ownGroup, testbed.CustomMetrics))
	f.giveToPlatform(platform, "v1beta1")
	f.in("up").adoptsAndDropsMirrors()
}

// tellsAnEditor runs doctor as a user with Kubernetes' own role edit, in one namespace, and what the manifests add to that.
func (f *fixture) tellsAnEditor(wedged *testbed.Node) {
	manifests, err := os.ReadFile("../../deploy/holdfast.yaml")
	must(f.t, err)
	f.apply(strings.Join(linesWith(strings.Split(string(manifests), "\n---"), "name: holdfast-view\n"), ""))
	f.kubectl("create", "rolebinding", "editor", "--clusterrole=edit", "--user=editor")
	f.eventually(f.doctorSays(exitDegraded, []string{"hpa/web", "-n", f.id, "--as=editor"},
		"/web-0: Stale (Timeout)", "/web-1: Stale (Timeout)", "on node "+wedged.Name(), "lost, and estimated", "You lack get on nodes/diagnosis"))
	f.doctor(exitHealthy, "pod/web-2", "-n", f.id, "--as=editor")
}

// adoptsAndDropsMirrors pastes what doctor prints into a shell. The platform's server has no pod, so only a mirror can scale the HPA.
func (f *fixture) adoptsAndDropsMirrors() {
	must(f.t, os.Symlink(f.bed.KubectlPath, filepath.Join(f.bed.Dir, "kubectl")))
	paste := func(command string) error {
		_, err := f.bed.Run(f.t.Context(), "/bin/sh", "-c", command)
		return err
	}
	onWeb := []string{"hpa/web", "-n", f.id}
	f.eventually(f.doctorSays(exitDegraded, onWeb, "kubectl patch"), f.scalingActive(corev1.ConditionFalse, "FailedGetResourceMetric"))
	f.kubectl("scale", "deployment/web", "--replicas=4")
	_, rest, _ := strings.Cut(f.doctor(exitDegraded, onWeb...), "\nkubectl patch ")
	patch, _, _ := strings.Cut("kubectl patch "+rest, "\n\n")
	must(f.t, paste(patch))
	if err := paste(patch); err == nil {
		f.t.Errorf("the patch applies twice: %s", patch)
	}
	f.eventually(f.scaledTo(7), f.doctorSays(exitDegraded, onWeb, "holdfast_cpu_utilization gives it figures for 4 of 4 running pods. 2 of 4 pods: lost, and estimated"))
	f.doctor(exitHealthy, "--hpa-yaml=add", "-n", f.id)

	f.kubectl("patch", "hpa/web", "--type=json", `--patch=[{"op":"replace","path":"/spec/metrics/0/resource/target/averageUtilization","value":200}]`)
	f.mentions(f.doctor(exitDegraded, onWeb...), "holdfast_cpu_utilization has a target of 100, but cpu has one of 200%")
	applyAll := func(edit string) {
		must(f.t, paste(f.bed.Holdfast()+" doctor --hpa-yaml="+edit+" | kubectl apply --server-side --force-conflicts --field-manager=holdfast --validate=false -f -"))
		f.doctor(exitHealthy, "--hpa-yaml="+edit)
	}
	applyAll("add")
	f.mentions(f.kubectl("get", "hpa/web", "-o", "jsonpath={.spec}").Stdout, `"averageValue":"200"`, `"matchLabels":{"container":"app"}`, `"maxReplicas":20`)

	f.apply(`{"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": "v1beta1.custom.metrics.k8s.io"}, "spec": {"group": "custom.metrics.k8s.io",
		"version": "v1beta1", "groupPriorityMinimum": 100, "versionPriority": 100, "service": {"namespace": "monitoring", "name": "adapter"}}}`)
	const adapter = "APIService v1beta1.custom.metrics.k8s.io, at Service monitoring/adapter"
	f.eventually(f.doctorSays(exitDegraded, onWeb, "never scales down", adapter))
	applyAll("remove")
	f.mentions(f.doctor(exitCannotTell, "--hpa-yaml=add"), adapter)
	f.omits(f.doctor(exitDegraded, onWeb...)+f.kubectl("get", "hpa/web", "-o", "jsonpath={.spec}").Stdout, "kubectl patch", "holdfast_cpu")
}
