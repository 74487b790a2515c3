package doctor

import (
	"maps"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/test/golden"
)

func crashing() cluster {
	pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "holdfast-0"}, Spec: corev1.PodSpec{NodeName: "a"}}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
		Name: "holdfast", RestartCount: 3, State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "OOMKilled", ExitCode: 137}},
	}}
	return cluster{pathV1beta1: registration("holdfast", "MissingEndpoints"), pathEndpoints: endpoints(`{"conditions":{"ready":false}}`), pathPods: pods(pod)}
}

// onExporters has a node on which an exporter stands in, one whose exporter is not ready, a virtual one and one that is left out.
func onExporters() cluster {
	now := time.Now()
	return cluster{
		pathNodes:       items("a", "b", "outside", "virtual"),
		pathNodeMetrics: table(entry{name: "a", exporter: "CollectorDisabled"}, entry{name: "b", problem: "RuntimeHung", exporter: "Ready"}),
		pathDiagnosis("a"): encoded(holdfast.Diagnosis{State: holdfast.StateFresh, Exporter: &holdfast.ExporterDiagnosis{
			CheckedAt: now.Add(-time.Minute), Finding: holdfast.Finding{Cause: "CollectorDisabled", Explanation: "It lacks one.", Fix: "Turn it on.", Detail: "status 400"},
		}}),
		pathDiagnosis("b"): encoded(holdfast.Diagnosis{
			State: holdfast.StateFresh, DegradedSince: now.Add(-time.Hour), Source: "windows-exporter",
			Finding: holdfast.Finding{Cause: holdfast.CauseHung, Explanation: "It hangs.", Fix: "Restart it."},
		}),
		pathDiagnosis("virtual"): encoded(holdfast.Diagnosis{State: holdfast.StateMissing, Virtual: true}),
	}
}

func withLostView() cluster {
	return cluster{
		pathNodes:          items("a", "b", "new"),
		pathDiagnosis("a"): encoded(holdfast.Diagnosis{State: holdfast.StateFresh, ClusterViewLostSince: time.Now().Add(-10 * time.Minute)}),
	}
}

func notReady() cluster {
	return cluster{
		pathNodes + "/a":   encoded(nodeThatIs("a", corev1.ConditionUnknown, "NodeStatusUnknown")),
		pathDiagnosis("a"): encoded(holdfast.Diagnosis{Node: "a", OS: "linux", State: holdfast.StateMissing, Finding: holdfast.Finding{Cause: holdfast.CauseUnreachable, Explanation: "It is silent."}}),
	}
}

func TestGoldenReports(t *testing.T) {
	web := Subject{Namespace: "shop", Autoscaler: "web"}
	var allJSON strings.Builder
	synctest.Test(t, func(t *testing.T) {
		fromHelm := newWorld()
		fromHelm.web().Annotations = map[string]string{"meta.helm.sh/release-name": "shop"}
		for name, test := range map[string]struct {
			subject Subject
			changes cluster
		}{
			"healthy":      {Subject{}, nil},
			"down":         {Subject{}, crashing()},
			"exporters":    {Subject{}, onExporters()},
			"lost-view":    {Subject{}, withLostView()},
			"wedge-nodes":  {Subject{SkipWorkloads: true}, newWorld().wedge().estimating().cluster()},
			"wedge":        {Subject{}, newWorld().wedge().estimating().cluster()},
			"wedge-node":   {Subject{Node: "b"}, newWorld().wedge().estimating().cluster()},
			"wedge-pod":    {Subject{Namespace: "shop", Pod: "web-3"}, newWorld().wedge().estimating().cluster()},
			"wedge-hpa":    {web, newWorld().wedge().estimating().cluster()},
			"beside-wedge": {Subject{}, withCustomMetrics(newWorld().wedge().besideAnother())},
			"beside-helm":  {web, withCustomMetrics(fromHelm.besideAnother())},
			"not-ready":    {Subject{Node: "a", SkipWorkloads: true}, notReady()},
			"beside-hpa":   {web, withCustomMetrics(newWorld().besideAnother())},
		} {
			c := healthyCluster()
			maps.Copy(c, test.changes)
			report := judge(gather(t.Context(), connect(t, &rest.Config{Host: "cluster.test", Transport: inProcess(c)}), test.subject))
			golden.Expect(t, name+".txt", report.Text())
			golden.Expect(t, name+".json", report.printed("json"))
			allJSON.WriteString(report.printed("json"))
		}
	})
	for _, name := range jsonNames(reflect.TypeFor[Report]()) {
		if !strings.Contains(allJSON.String(), `"`+name+`":`) {
			t.Errorf("no golden file has the field %s", name)
		}
	}
}

// jsonNames returns the names in a type of this package, and in those that it has.
func jsonNames(of reflect.Type) (names []string) {
	if of.Kind() == reflect.Pointer || of.Kind() == reflect.Slice {
		return jsonNames(of.Elem())
	}
	if of.Kind() != reflect.Struct || of.PkgPath() != reflect.TypeFor[Report]().PkgPath() {
		return nil
	}
	for field := range of.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		names = append(append(names, name), jsonNames(field.Type)...)
	}
	return names
}
