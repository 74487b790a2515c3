//go:build e2e

package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
	"github.com/holdfast-metrics/holdfast/test/testbed"
)

// sizedPod is a standard pod with the resources of its containers app and proxy, in YAML, and a controller such as "Job/nightly".
type sizedPod struct{ namespace, name, controller, app, proxy string }

func (f *fixture) addSizedPods(node *testbed.Node, pods ...sizedPod) {
	f.t.Helper()
	for _, p := range pods {
		spec := f.pod(p.name)
		spec.Namespace, spec.Labels = p.namespace, map[string]string{"test": f.id}
		spec.Containers[1].Kind = kubeletsim.Sidecar
		node.AddPod(spec)
		pod := node.Pod(p.namespace, p.name)
		must(f.t, yaml.UnmarshalStrict([]byte(p.app), &pod.Spec.Containers[0].Resources))
		must(f.t, yaml.UnmarshalStrict([]byte(p.proxy), &pod.Spec.InitContainers[0].Resources))
		if kind, name, owned := strings.Cut(p.controller, "/"); owned {
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: name, UID: "1", Controller: new(true)}}
		}
		created, err := f.bed.Client.CoreV1().Pods(p.namespace).Create(f.t.Context(), pod, metav1.CreateOptions{})
		must(f.t, err)
		node.SetPodUID(p.namespace, p.name, created.UID)
		must(f.t, node.ReportPod(f.t.Context(), p.namespace, p.name))
	}
}

// topShows passes if top, for the test's own objects, prints these columns. The test's id is written as "T".
func (f *fixture) topShows(args, columns string, want ...string) check {
	return func(ctx context.Context) error {
		out, err := f.bed.Run(ctx, f.bed.Holdfast(), strings.Fields("top -l "+f.selector()+" "+strings.ReplaceAll(args, "=T", "="+f.id))...)
		if err != nil {
			return err
		}
		if diff := cmp.Diff(want, pickColumns(strings.ReplaceAll(out.Stdout, f.id, "T"), strings.Fields(columns))); diff != "" {
			return fmt.Errorf("top %s (-want +got):\n%s\n%s%s", args, diff, out.Stdout, out.Stderr)
		}
		return nil
	}
}

// pickColumns returns the named cells of each row. Only the last column has spaces.
func pickColumns(table string, columns []string) (picked []string) {
	header, body, _ := strings.Cut(table, "\n")
	headers := strings.Fields(header)
	for line := range strings.Lines(body) {
		cells, words := map[string]string{}, strings.Fields(line)
		for i, word := range words {
			at := headers[min(i, len(headers)-1)]
			cells[at] = strings.TrimSpace(cells[at] + " " + word)
		}
		var row []string
		for _, column := range columns {
			row = append(row, cells[column])
		}
		picked = append(picked, strings.Join(row, " "))
	}
	return picked
}

// ownedControllers stand between pods and their workloads.
const ownedControllers = `
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: web-abc
  ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, uid: "1", controller: true}]
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: app, image: localhost/web}]}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: backup-1
  ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: backup, uid: "1", controller: true}]
spec:
  template:
    spec: {restartPolicy: Never, containers: [{name: app, image: localhost/backup}]}
`

func TestTopAnswersEverydayQuestions(t *testing.T) {
	f := newFixture(t)
	other := f.id + "-other"
	for _, name := range []string{f.id, other} {
		_, err := f.bed.Client.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		must(t, err)
	}
	f.apply(ownedControllers)
	linux, win := f.addNode(kubeletsim.Node{Name: "linux"}), f.addNode(kubeletsim.Node{Name: "win", Windows: true})
	never := f.addNode(kubeletsim.Node{Name: "never", Windows: true, Faults: kubeletsim.Faults{Runtime: kubeletsim.Crashed}})
	// Each pod's app uses 64Mi, and its sidecar 32Mi.
	const half = "{requests: {cpu: 300m, memory: 96Mi}, limits: {memory: 128Mi}}"
	f.addSizedPods(linux,
		sizedPod{f.id, "web-1", "ReplicaSet/web-abc", half, half},
		sizedPod{f.id, "tight", "Job/backup-1", "{requests: {memory: 64Mi}, limits: {memory: 66Mi}}", "{}"},
		sizedPod{other, "greedy", "", "{requests: {cpu: 3, memory: 960Mi}}", "{}"})
	f.addSizedPods(win, sizedPod{f.id, "web-2", "ReplicaSet/web-abc", half, half})
	f.addSizedPods(never, sizedPod{f.id, "web-3", "ReplicaSet/web-abc", half, half})
	f.eventually(fresh(f.interactive.node(win), f.interactive.pod("web-2")))
	wedge(win)
	f.eventually(stale(holdfast.ReasonTimeout, f.interactive.node(win), f.interactive.pod("web-2")))

	answers := func(question string, checks ...check) {
		t.Helper()
		t.Log(question)
		for _, c := range checks {
			f.eventually(c)
		}
	}
	answers("Which containers are near their memory limit?",
		f.topShows("pods -A --containers --sort-by=memory/limit", "POD NAME MEMORY-LIMIT MEMORY/LIMIT STATUS",
			"tight app 66Mi 96% Fresh", "web-1 app 128Mi 50% Fresh", "web-2 app 128Mi 50% Stale (Timeout), withheld from autoscalers",
			"web-1 proxy 128Mi 25% Fresh", "web-2 proxy 128Mi 25% Stale (Timeout), withheld from autoscalers",
			"tight proxy <none> <none> Fresh", "greedy app <none> <none> Fresh", "greedy proxy <none> <none> Fresh", "web-3 <unknown> 256Mi <unknown> Missing"))
	answers("Which pods ask for far more than they use?",
		f.topShows("pods -A -o wide --sort-by=memory/request --reverse", "NAME CPU-REQUEST MEMORY-REQUEST MEMORY/REQUEST NODE",
			"greedy 3000m 960Mi 10% T-linux", "web-1 600m 192Mi 50% T-linux", "web-2 600m 192Mi 50% T-win", "tight <none> 64Mi 150% T-linux", "web-3 600m 192Mi <unknown> T-never"),
		f.topShows("nodes -o wide", "NAME CPU-REQUEST MEMORY-REQUEST MEMORY/REQUEST MEMORY-LIMIT",
			"T-linux 3600m 1216Mi 168% 256Mi+", "T-win 600m 192Mi 1066% 256Mi", "T-never 600m 192Mi <unknown> 256Mi"))
	answers("What does each namespace, workload or node use?",
		f.topShows("pods --group-by=namespace", "NAMESPACE PODS MEMORY(bytes) STATUS", "T 4 288Mi 1 stale, 1 missing", "T-other 1 96Mi Fresh"),
		f.topShows("pods -A --group-by=workload -o wide", "WORKLOAD PODS MEMORY(bytes) MEMORY-REQUEST MEMORY/REQUEST STATUS",
			"CronJob/backup 1 96Mi 64Mi 150% Fresh", "Deployment/web 3 192Mi 576Mi 50% 1 stale, 1 missing", "Pod/greedy 1 96Mi 960Mi 10% Fresh"),
		f.topShows("pods --group-by=node --sort-by=memory", "NODE MEMORY(bytes) STATUS", "T-linux 288Mi Fresh", "T-win 96Mi 1 stale", "T-never <unknown> 1 missing"),
		f.topShows("pods -A --group-by=workload --stale", "WORKLOAD PODS", "Deployment/web 3"))
	answers("What runs on this node?",
		f.topShows("pods --node=T-linux", "NAMESPACE NAME", "T tight", "T web-1", "T-other greedy"),
		f.topShows("pods --node=T-linux --namespace=T-other", "NAME", "greedy"))
	out, _ := f.bed.Run(t.Context(), f.bed.Holdfast(), "top", "pods", "--node=mistyped")
	f.mentions(out.Stderr, `"mistyped" is not among the nodes`)

	f.checkTopForScripts()
	f.checkTopWithFewPermissions()
	f.checkTopCompletion(linux)
	f.checkTopWatchesAHang(linux)
}

func (f *fixture) checkTopForScripts() {
	for format, unmarshal := range map[string]func([]byte, any) error{"json": json.Unmarshal, "yaml": func(b []byte, v any) error { return yaml.Unmarshal(b, v) }} {
		var document struct {
			Items []struct {
				Name, State string
				Memory      map[string]json.RawMessage
			}
			Sum struct{ State string }
		}
		must(f.t, unmarshal([]byte(f.top("pods", "--stale", "--sum", "-o", format).Stdout), &document))
		got := []string{document.Sum.State}
		for _, item := range document.Items {
			got = append(got, fmt.Sprintf("%s %s %s %s %s", item.Name, item.State, item.Memory["usage"], item.Memory["limit"], item.Memory["percentOfLimit"]))
		}
		want := []string{"Partial", "web-2 Stale 100663296 268435456 37.5", "web-3 Missing null 268435456 null"}
		if diff := cmp.Diff(want, got); diff != "" {
			f.t.Errorf("-o %s (-want +got):\n%s", format, diff)
		}
	}
}

func (f *fixture) checkTopWithFewPermissions() {
	onlyMetrics, noOwners := f.id+"-metrics", f.id+"-pods"
	listPods := rbacv1.PolicyRule{APIGroups: []string{corev1.GroupName}, Resources: []string{"pods"}, Verbs: []string{"list"}}
	must(f.t, f.bed.Grant(f.t.Context(), onlyMetrics, metav1.NamespaceAll, onlyMetrics, metricsRule("pods", "nodes")))
	must(f.t, f.bed.Grant(f.t.Context(), noOwners, f.id, noOwners, metricsRule("pods"), listPods))
	f.eventually(
		f.topShows("pods --namespace=T -o wide --as=T-metrics", "NAME MEMORY(bytes) MEMORY/LIMIT NODE", "tight 96Mi <unknown> T-linux", "web-1 96Mi <unknown> T-linux", "web-2 96Mi <unknown> T-win"),
		f.topShows("pods --group-by=node --as=T-metrics", "NODE STATUS", "T-linux missing pods not counted", "T-win 1 stale, missing pods not counted"),
		f.topShows("nodes -o wide --as=T-metrics", "NAME MEMORY(bytes) MEMORY(%) MEMORY-REQUEST", "T-linux 2048Mi <unknown> <unknown>", "T-win 2048Mi <unknown> <unknown>"),
		f.topShows("pods --namespace=T --group-by=workload --as=T-pods", "WORKLOAD PODS", "Job/backup-1 1", "ReplicaSet/web-abc 3"))
	f.mentions(f.top("pods", "-o", "wide", "--as="+onlyMetrics).Stderr, "You lack list on pods in the namespace "+f.id, "Requests and limits are unknown")
	f.mentions(f.top("pods", "--group-by=workload", "--as="+noOwners).Stderr, "You lack list on replicasets in the API group apps")
	out, _ := f.bed.Run(f.t.Context(), f.bed.Holdfast(), "top", "pods", "--group-by=node", "--as="+noOwners)
	f.mentions(out.Stderr, "forbidden", "name a namespace with -n")
}

// checkTopCompletion goes through the real kubectl, which finds the plugin and its completer on the PATH.
func (f *fixture) checkTopCompletion(node *testbed.Node) {
	dir := f.t.TempDir()
	for _, name := range []string{"kubectl-holdfast", "kubectl_complete-holdfast"} {
		must(f.t, os.Symlink(f.bed.Holdfast(), filepath.Join(dir, name)))
	}
	for words, want := range map[string]string{
		"top pods --node " + f.id + "-l": node.Name(), "top pods -n " + f.id + " ti": "tight", "top pods -n " + f.id + "-o": f.id + "-other",
	} {
		f.eventually(func(ctx context.Context) error {
			complete := exec.CommandContext(ctx, f.bed.KubectlPath, append([]string{"__complete", "holdfast"}, strings.Fields(words)...)...)
			complete.Env = []string{"PATH=" + dir, "HOME=" + dir, "KUBECONFIG=" + f.bed.Kubeconfig}
			out, err := complete.Output()
			if err == nil && string(out) != want+"\n:4\n" {
				return fmt.Errorf("completing %q gives %q, want %s", words, out, want)
			}
			return err
		})
	}
}

// checkTopWatchesAHang has cAdvisor stand in, which keeps the node's values fresh.
func (f *fixture) checkTopWatchesAHang(node *testbed.Node) {
	ctx, cancel := context.WithTimeout(f.t.Context(), patience)
	defer cancel()
	watch := exec.CommandContext(ctx, f.bed.Holdfast(), "top", "node", node.Name(), "--stale", "--watch", "--interval=1s", "--kubeconfig="+f.bed.Kubeconfig)
	output, err := watch.StdoutPipe()
	must(f.t, err)
	watch.Stderr = watch.Stdout
	must(f.t, watch.Start())
	lines := bufio.NewScanner(output)
	await := func(text string) {
		for !strings.Contains(lines.Text(), text) {
			if !lines.Scan() {
				f.t.Fatalf("the watch has ended without saying %q: %v", text, watch.Wait())
			}
		}
	}
	await("All nodes are fresh.")
	wedge(node)
	await("Live, but the node is in trouble (" + string(holdfast.CauseHung) + ")")
	must(f.t, watch.Process.Signal(os.Interrupt))
	must(f.t, watch.Wait())

	f.eventually(f.topShows("pods --namespace=T-other --stale", "NAME SOURCE STATUS", "greedy cadvisor Live, but the node is in trouble"))
}
