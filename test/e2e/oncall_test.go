//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

// ownPods gives the pods a ReplicaSet of the Deployment web, as its controllers would.
func (f *fixture) ownPods(names ...string) {
	f.t.Helper()
	const owner = `[{"apiVersion": "apps/v1", "kind": %q, "name": %q, "uid": "0", "controller": true}]`
	f.apply(`{"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": "web-x", "ownerReferences": ` + fmt.Sprintf(owner, "Deployment", "web") + `},
		"spec": {"selector": {"matchLabels": {"app": "web"}}, "template": {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "app", "image": "localhost/workload:1"}]}}}}`)
	f.kubectl(append([]string{"patch", "pods", `--patch={"metadata": {"ownerReferences": ` + fmt.Sprintf(owner, "ReplicaSet", "web-x") + `}}`}, names...)...)
}

func TestDoctorSaysWhatAWedgeCostsAndWhatCameBefore(t *testing.T) {
	f := newFixture(t)
	linuxPods, onLinux := f.webPods(0.9, "web-0", "web-1")
	windowsPods, onWindows := f.webPods(0.9, "web-2", "web-3")
	f.addNode(kubeletsim.Node{Name: "linux", Pods: linuxPods})
	win := f.addNode(kubeletsim.Node{Name: "win", Windows: true, Pods: windowsPods, Load: kubeletsim.Load{Cores: 3.88, Memory: 15 * kubeletsim.GiB}})
	node := f.interactive.node(win)
	node.milliCores = 3880
	f.eventually(fresh(onLinux...), fresh(onWindows...), fresh(node))
	f.apply(autoscaled)
	f.ownPods("web-0", "web-1", "web-2", "web-3")
	f.eventually(f.scalingActive(corev1.ConditionTrue, "ValidMetricFound"))
	f.mentions(f.doctor(exitHealthy, "hpa/web", "-n", f.id), "wants 4 replicas, with cpu at", "figures for 4 of 4 running pods")
	f.omits(f.doctor(exitHealthy, "-l", f.selector()), "a wedge would stall")
	f.mentions(f.doctor(exitCannotTell, "-l", "test=none"), "none was examined")

	wedge(win)
	f.eventually(absent(onWindows...))
	report := f.doctor(exitDegraded, "-l", f.selector())
	f.omits(report, "drain NODE", "lost to autoscalers")
	f.mentions(report, "Nodes: 1 fresh, 1 stale, 0 missing", "Restart-Service containerd",
		"HPA "+f.id+"/web, of Deployment/web: 2 of 4 pods affected", "Deployment "+f.id+"/web  2 of 4 pods affected")
	f.mentions(f.doctor(exitDegraded, win.Name()), "3880m (97%)", "15360Mi (93%)", "Ready:", "LARGEST PODS", "ongoing")
	f.mentions(f.doctor(exitDegraded, "hpa/web", "-n", f.id), "Pod "+f.id+"/web-2: Withheld (Timeout)", string(holdfast.CauseHung))
	f.mentions(f.doctor(exitDegraded, "pod/web-3", "-n", f.id), "Withheld (Timeout)", "on node "+win.Name())
	f.doctor(exitHealthy, "pod/web-0", "-n", f.id)

	win.Heal()
	f.eventually(fresh(node), fresh(onWindows...), func(ctx context.Context) error {
		d, err := f.interactive.diagnosis(ctx, win)
		if err == nil && (len(d.Outages) != 1 || d.Outages[0].End.IsZero() || len(d.Outages[0].LargestPods) != 2) {
			return fmt.Errorf("the outages are %+v", d.Outages)
		}
		return err
	})
	f.mentions(f.doctor(exitHealthy, win.Name()), "OUTAGE BEGAN", "RuntimeHung  3880m (97%)")
}

func TestDoctorExplainsAnUnknownThatIsNotHoldfasts(t *testing.T) {
	f := newFixture(t)
	pods, subjects := f.webPods(1, "web-0")
	pods[0].Containers[1].RequestCores = 0
	pending := f.pod("pending")
	pending.Phase = corev1.PodPending
	f.addNode(kubeletsim.Node{Name: "linux", Pods: append(pods, pending)})
	f.eventually(fresh(subjects...))
	f.apply(autoscaled)
	f.eventually(f.scalingActive(corev1.ConditionFalse, "FailedGetResourceMetric"))

	f.mentions(f.doctor(exitDegraded, "hpa/web", "-n", f.id), "pod web-0 has no spec.containers[proxy].resources.requests.cpu", "figures for 1 of 1")
	f.mentions(f.doctor(exitHealthy, "pod/web-0", "-n", f.id), "has no spec.containers[proxy].resources.requests.cpu")
	f.mentions(f.doctor(exitDegraded, "pod/pending", "-n", f.id), "is Pending")
	f.mentions(f.doctor(exitCannotTell, "hpa/web"), "does not exist", "-n")
	must(t, f.bed.Client.AppsV1().Deployments(f.id).Delete(t.Context(), "web", metav1.DeleteOptions{}))
	if report := f.doctor(exitDegraded, "hpa/web", "-n", f.id); !strings.Contains(report, "Deployment/web does not exist") {
		t.Errorf("with its target gone, the report is:\n%s", report)
	}
}

func TestDoctorTellsOfAHungRuntimeBehindLiveValues(t *testing.T) {
	f := newFixture(t)
	pods, subjects := f.webPods(0.9, "web-0", "web-1", "web-2", "web-3")
	linux := f.addNode(kubeletsim.Node{Name: "linux", Pods: pods})
	f.eventually(fresh(subjects...))
	f.apply(autoscaled)
	f.eventually(f.scalingActive(corev1.ConditionTrue, "ValidMetricFound"))

	wedge(linux)
	for _, ready := range []corev1.ConditionStatus{corev1.ConditionTrue, corev1.ConditionFalse} {
		f.setCondition(linux, corev1.NodeReady, ready, time.Now())
		for _, subject := range []string{"hpa/web", "pod/web-0"} {
			f.eventually(f.doctorSays(exitDegraded, []string{subject, "-n", f.id},
				"its values are live, but its node "+linux.Name()+" is in trouble (RuntimeHung)", "systemctl restart containerd"))
		}
	}
	f.eventually(func(ctx context.Context) error {
		out, err := f.tryKubectl(ctx, "top", "pods")
		return errors.Join(err, hasAll(out.Stderr, "Warning: ", linux.Name(), "cAdvisor stands in"))
	})
}
