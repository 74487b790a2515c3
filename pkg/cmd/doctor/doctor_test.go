package doctor

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

func TestChecks(t *testing.T) {
	forbidden, down := refusal(http.StatusForbidden), registration("holdfast", "MissingEndpoints")
	const ready, unready = `{"targetRef":{"name":"one"},"conditions":{"ready":true}}`, `{"targetRef":{"name":"two"},"conditions":{"ready":false}}`
	pod := func(name string, ready corev1.ConditionStatus) corev1.Pod {
		return corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: name},
			Status:     corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}},
		}
	}
	tests := []struct {
		name    string
		changes cluster
		verdict Verdict
		phrase  string
	}{
		{"healthy", nil, Healthy, "Nodes: 2 fresh, 0 stale, 0 missing\n"},
		{"not installed", cluster{pathV1beta1: nil}, Degraded, "v1beta1.metrics.k8s.io: does not exist"},
		{"not checked yet", cluster{pathV1beta1: text(`{}`)}, Degraded, "has not tried it yet"},
		{"wrong port", cluster{pathV1beta1: registration("holdfast", "ServicePortError")}, Degraded, "spec.service.port"},
		{"v1 in use", cluster{pathV1: registration("holdfast", ""), pathV1Discovery: text(`{}`)}, Healthy, "v1.metrics.k8s.io: available"},
		{"both versions down", cluster{pathV1beta1: down, pathV1: down}, Degraded, "should recover with it"},
		{"no Service", cluster{pathV1beta1: down, pathService: nil}, Degraded, "kube-system/holdfast: does not exist"},
		{"external name", cluster{pathService: text(`{"spec":{"type":"ExternalName","externalName":"localhost"}}`), pathEndpoints: nil}, Healthy, "external name localhost"},
		{"dual stack", cluster{pathEndpoints: endpoints(ready, ready)}, Healthy, "1 of 1 endpoints ready"},
		{"no pods", cluster{pathV1beta1: down, pathEndpoints: endpoints(), pathPods: pods()}, Degraded, "app=holdfast: none exist"},
		{"no ready pod", cluster{pathEndpoints: endpoints(unready), pathPods: pods(pod("two", "False"))}, Degraded, "Pod kube-system/two on no node: Pending"},
		{"rolling", cluster{pathEndpoints: endpoints(ready, unready), pathPods: pods(pod("one", "True"), pod("two", "False"))}, Healthy, "holdfast\n\nPod kube-system/two"},
		{"just gone down", cluster{pathDiscovery: refusal(503)}, Degraded, "Metrics API: refused with 503"},
		{"failing lists", cluster{pathNodeMetrics: refusal(500)}, Degraded, "Node metrics: refused with 500"},
		{"garbled lists", cluster{pathNodeMetrics: text("<html>")}, Unknown, "unreadable answer"},
		{"another server", cluster{pathDiscovery: text(`{}`), pathNodeMetrics: items("a", "b")}, Unknown, "something other than holdfast"},
		{"another server with a gap", cluster{pathDiscovery: text(`{}`), pathNodeMetrics: items("a")}, Degraded, "    b  Missing"},
		{"logged out", cluster{pathV1beta1: refusal(401)}, Unknown, "Log in again"},
		{"no APIServices", cluster{pathV1beta1: forbidden}, Unknown, "You lack get on apiservices in the API group apiregistration.k8s.io."},
		{"no v1", cluster{pathV1: refusal(500)}, Unknown, "Try again"},
		{"no Services", cluster{pathService: forbidden}, Unknown, "You lack get on services in the namespace kube-system."},
		{"no slices", cluster{pathEndpoints: forbidden}, Unknown, "list on endpointslices in the API group discovery.k8s.io in the namespace kube-system."},
		{"no pod list", cluster{pathEndpoints: endpoints(), pathPods: forbidden}, Degraded, "You lack list on pods in the namespace"},
		{"no discovery", cluster{pathDiscovery: forbidden}, Unknown, "You lack get on the URL /apis/metrics.k8s.io/v1beta1."},
		{"no nodes", cluster{pathNodes: forbidden}, Unknown, "You lack list on nodes."},
		{"no node metrics", cluster{pathNodeMetrics: forbidden}, Unknown, "You lack list on nodes in the API group metrics.k8s.io."},
		{"no diagnoses", cluster{pathDiagnosis("a"): forbidden}, Unknown, "You lack get on nodes/diagnosis"},
		{"no node at all", cluster{pathNodes: items(), pathNodeMetrics: table(), pathPodMetrics: table()}, Unknown, "Nodes: none was examined"},
		{"every node left out", cluster{pathNodes: items("c"), pathNodeMetrics: table(), pathPodMetrics: table()}, Unknown, "Nodes: none was examined"},
		{"no pod metrics", cluster{pathPodMetrics: forbidden}, Unknown, "You lack list on pods in the API group metrics.k8s.io."},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			expectReport(t, examine(t, "", test.changes), test.verdict, test.phrase)
		})
	}
}

func TestClusterOutOfReach(t *testing.T) {
	server := httptest.NewServer(healthyCluster())
	server.Close()
	report := examineAt(t, &rest.Config{Host: server.URL}, "")
	expectReport(t, report, Unknown, "kube-apiserver: ", "connection refused", "--kubeconfig")
	expectEqual(t, 1, len(report.Checks))
}

// inProcess carries requests to a cluster without a socket, so that virtual time can pass.
type inProcess cluster

func (c inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	cluster(c).ServeHTTP(recorder, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return recorder.Result(), nil
}

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func TestHungRequestIsAbandoned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, start := healthyCluster(), time.Now()
		c[pathPodMetrics] = hang
		expectReport(t, examineAt(t, &rest.Config{Host: "cluster.test", Transport: inProcess(c)}, ""), Unknown, "--request-timeout", "Nodes: 2 fresh")
		expectEqual(t, 15*time.Second, time.Since(start))
	})
}

func TestWhyUnready(t *testing.T) {
	type (
		state   = corev1.ContainerState
		waiting = corev1.ContainerStateWaiting
		ended   = corev1.ContainerStateTerminated
	)
	container := func(now, before state) corev1.PodStatus {
		return corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{
			{Name: "proxy", Ready: true},
			{Name: "holdfast", State: now, LastTerminationState: before, RestartCount: 3},
		}}
	}
	running, backOff := state{Running: &corev1.ContainerStateRunning{}}, state{Waiting: &waiting{Reason: "CrashLoopBackOff"}}
	crashed := state{Terminated: &ended{Reason: "Error", ExitCode: 1, Message: "starting\nunknown flag: --x\n"}}
	unschedulable := corev1.PodCondition{Type: corev1.PodScheduled, Status: "False", Reason: "Unschedulable", Message: "0/3 nodes"}
	tests := []struct {
		status  corev1.PodStatus
		phrases []string
	}{
		{container(backOff, crashed), []string{": CrashLoopBackOff", "exited with 1 (Error), restarts: 3: unknown flag: --x", "kubectl -n ns logs p --previous"}},
		{container(crashed, state{}), []string{": Error", "kubectl -n ns logs p\n"}},
		{container(running, crashed), []string{": Restarted", "--previous"}},
		{container(backOff, state{Terminated: &ended{Reason: "OOMKilled", ExitCode: 137}}), []string{"137 (OOMKilled)", "memory limit"}},
		{container(state{Waiting: &waiting{Reason: "ErrImagePull", Message: "no\x1b[2Jpe"}}, state{}), []string{"no [2Jpe", "image's name"}},
		{container(state{Waiting: &waiting{Reason: "ContainerCreating"}}, state{}), []string{": ContainerCreating", "describe pod p"}},
		{container(running, state{}), []string{": Unready", "readiness probe"}},
		{corev1.PodStatus{Conditions: []corev1.PodCondition{unschedulable}}, []string{": Unschedulable", "0/3 nodes"}},
		{corev1.PodStatus{Reason: "Evicted", Message: "low on memory"}, []string{": Evicted", "low on memory"}},
	}
	for _, test := range tests {
		pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "p"}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "holdfast"}}}, Status: test.status}
		expectReport(t, examine(t, "", cluster{pathEndpoints: endpoints(), pathPods: pods(pod)}), Degraded, test.phrases...)
	}
	leaving := corev1.Pod{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: new(metav1.Now())}}
	expectReport(t, examine(t, "", cluster{pathEndpoints: endpoints(), pathPods: pods(leaving)}), Degraded, ": Terminating")
}
