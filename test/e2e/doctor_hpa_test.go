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
	edits                       []string
	pending                     int
	noRequest, podLevelRequests bool

	// replicas is where the real HPA ends, and says is what doctor says then.
	replicas []int32
	says     string
	// isStuck and isExposed are whether plain doctor lists it so.
	isStuck, isExposed bool
}

// misleads is all that doctor predicts of an HPA that lacks some pods and reports no failure.
const misleads = "may ask for too few replicas under load, and too many after it"

func hpaCases() []hpaCase {
	const cpuTarget = "{type: Utilization, averageUtilization: 100}"
	also := func(metrics string) []string { return []string{cpuTarget + "}}", cpuTarget + "}}, " + metrics} }
	return []hpaCase{
		// The load needs 7 or 11 replicas in the cases that stay at 4, and 1 in those that stop at 3.
		{name: "up", timesRequest: 1.6, wedged: 2, replicas: []int32{4}, says: misleads, isExposed: true, edits: also(
			"{type: ContainerResource, containerResource: {name: cpu, container: app, target: {type: AverageValue, averageValue: 1}}}")},
		{name: "down", timesRequest: 0.1, wedged: 2, replicas: []int32{3}, says: misleads, isExposed: true},
		{name: "average", timesRequest: 1, wedged: 2, replicas: []int32{3}, says: misleads, isExposed: true, edits: []string{cpuTarget, "{type: AverageValue, averageValue: 3}"}},
		{name: "tolerance", timesRequest: 2.6, wedged: 2, replicas: []int32{4}, says: misleads, isExposed: true, edits: []string{"{scaleUp: {", "{scaleUp: {tolerance: 600m, "}},
		{name: "pending", timesRequest: 2.6, wedged: 2, pending: 2, replicas: []int32{4}, says: misleads, isExposed: true},
		{name: "pod-level", timesRequest: 1.6, wedged: 2, podLevelRequests: true, replicas: []int32{4}, says: misleads, isExposed: true},

		{name: "all", timesRequest: 2, wedged: 4, replicas: []int32{4}, says: "It shows <unknown>, and does not scale.", isStuck: true, isExposed: true},
		{name: "other", timesRequest: 1, noRequest: true, replicas: []int32{8}, says: "has no value for cpu, so it can scale up on its other metrics", isStuck: true, edits: also(
			"{type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 50Mi}}}")},
		{name: "request", timesRequest: 2, noRequest: true, replicas: []int32{4}, says: "missing request for cpu in container proxy", isStuck: true},
		{name: "max", timesRequest: 1.22, replicas: []int32{4}, says: "maxReplicas holds it back at 4 replicas, with cpu at 1", isStuck: true,
			edits: []string{"maxReplicas: 20", "maxReplicas: 4", "averageUtilization: 100", "averageUtilization: 50"}},
		{name: "zero", timesRequest: 2, wedged: 2, replicas: []int32{0}, says: "is off, because its target has 0 replicas", edits: []string{"replicas: 4", "replicas: 0"}},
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
	for i := range 4 + c.pending {
		specs, subjects := f.webPods(c.timesRequest, fmt.Sprint("web-", i))
		spec, node := specs[0], well
		switch {
		case i < c.wedged:
			node, onWedging = wedging, append(onWedging, subjects...)
		case i < 4:
			onWell = append(onWell, subjects...)
		default:
			spec.Phase = corev1.PodPending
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
		pod, err = f.bed.Client.CoreV1().Pods(f.id).Create(ctx, pod, metav1.CreateOptions{})
		must(f.t, err)
		node.SetPodUID(f.id, spec.Name, pod.UID)
		must(f.t, node.ReportPod(ctx, f.id, spec.Name))
	}
	return onWell, onWedging
}

func (f *fixture) doctorReport(want int, args ...string) (report doctor.Report) {
	f.t.Helper()
	must(f.t, json.Unmarshal([]byte(f.doctor(want, append(args, "-o", "json")...)), &report))
	return report
}

func TestDoctorAgreesWithTheRealHPA(t *testing.T) {
	const toleranceGate = "--feature-gates=HPAConfigurableTolerance=true"
	bed := bedWithHPA()
	bed.APIServerArgs, bed.ControllerManagerArgs = append(bed.APIServerArgs, toleranceGate), append(bed.ControllerManagerArgs, toleranceGate)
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

	var settled []check
	for _, c := range hpaCases() {
		in := f.in(c.name)
		settled = append(settled, in.scaledTo(c.replicas...))
		f.eventually(in.scaledTo(c.replicas...), f.doctorSays(exitDegraded, []string{"hpa/web", "-n", in.id}, c.says, "First set the chart's customMetrics.enabled"))
		if c.says == misleads {
			f.eventually(in.scalingActive(corev1.ConditionTrue, "ValidMetricFound"))
		}
	}
	f.throughout(resolution, settled...)
	f.omits(f.doctor(exitDegraded, "hpa/web", "-n", f.in("pod-level").id), "missing request")
	plain := f.doctorReport(exitDegraded)
	for _, c := range hpaCases() {
		name := f.in(c.name).id + "/web"
		isStuck := slices.ContainsFunc(plain.StuckAutoscalers, func(check doctor.Check) bool { return check.Subject == "HPA "+name })
		if isStuck != c.isStuck || slices.Contains(plain.ExposedAutoscalers, name) != c.isExposed {
			t.Errorf("case %s should be stuck: %t, and exposed: %t\n%+v", c.name, c.isStuck, c.isExposed, plain)
		}
	}
	f.mentions(f.doctor(exitDegraded), "missing request for cpu in container proxy", "maxReplicas holds it back")

	must(t, f.bed.Aggregate(t.Context(), server, testbed.CustomMetrics))
	f.adoptsByThePatch()
}

// adoptsByThePatch pastes doctor's command into a shell.
func (f *fixture) adoptsByThePatch() {
	must(f.t, os.Symlink(f.bed.KubectlPath, filepath.Join(f.bed.Dir, "kubectl")))
	paste := func(command string) error {
		_, err := f.bed.Run(f.t.Context(), "/bin/sh", "-c", command)
		return err
	}
	patchOf := func(in *fixture) string {
		_, rest, _ := strings.Cut(f.doctor(exitDegraded, "hpa/web", "-n", in.id), "\nkubectl patch ")
		command, _, _ := strings.Cut(rest, "\n\n")
		return "kubectl patch " + command
	}
	up, request := f.in("up"), f.in("request")
	patch := patchOf(up)
	must(f.t, paste(patch))
	if err := paste(patch); err == nil {
		f.t.Errorf("the patch applies twice: %s", patch)
	}
	f.eventually(up.scaledTo(7), f.doctorSays(exitDegraded, []string{"hpa/web", "-n", up.id},
		"ok      APIService v1beta2.custom.metrics.k8s.io", "cpu at 1", "cpu of container app at", "holdfast_cpu_utilization at 1", "for a target of 100,",
		"holdfast_cpu_usage at ", "It also has holdfast's metrics"))
	f.mentions(up.kubectl("get", "hpa", "web", "-o", "jsonpath={.spec.metrics[3]}").Stdout, `"matchLabels":{"container":"app"}`, `"averageValue":"1"`)
	f.omits(f.doctor(exitDegraded, "hpa/web", "-n", up.id), "kubectl patch", "Hint:")
	if exposed := f.doctorReport(exitDegraded).ExposedAutoscalers; slices.Contains(exposed, up.id+"/web") {
		f.t.Errorf("a wedge is said to stall %v", exposed)
	}

	must(f.t, paste(patchOf(request)))
	f.mentions(f.doctor(exitDegraded, "hpa/web", "-n", request.id), "pod web-0 requests no cpu for container proxy, so holdfast_cpu_utilization leaves it out")
}
