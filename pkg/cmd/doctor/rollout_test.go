package doctor

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

func TestOnlyAStalledRolloutIsAFault(t *testing.T) {
	const unready = `E1225 readiness.go:93] "Staying unready" err="another server answers for the API, and this one has no fresh value: node a, for one (%s): Words." cause="%[1]s"`
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	for _, test := range []struct {
		age     time.Duration
		state   corev1.ContainerState
		log     http.HandlerFunc
		verdict Verdict
		phrase  string
	}{
		{time.Minute, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}}, nil, Healthy, "ContainerCreating"},
		{time.Second, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}}, nil, Degraded, "Rollout: stalled"},
		{time.Minute, running, text(fmt.Sprintf(unready, holdfast.CauseStarting)), Healthy, ": Unready"},
		{time.Second, running, text(fmt.Sprintf(unready, holdfast.CauseForbidden)), Degraded, "node a, for one (Forbidden): Words.\n"},
		{time.Second, running, text(`{"msg":"Staying unready","cause":"Forbidden","err":"has no fresh value: Words."}`), Degraded, "value: Words.\n"},
		{time.Second, running, text(`err="has no fresh value: an older release says Forbidden"`), Healthy, "an older release says"},
		{4 * time.Minute, running, refusal(http.StatusForbidden), Degraded, "With get on pods/log"},
	} {
		pod := corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "new", CreationTimestamp: metav1.NewTime(time.Now().Add(-test.age))},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "holdfast"}}},
			Status:     corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{State: test.state}}},
		}
		expectReport(t, examine(t, "", cluster{pathPods: pods(pod), pathPods + "/new/log": test.log}), test.verdict, test.phrase)
	}
	expectReport(t, examine(t, "", cluster{
		"/apis/apps/v1/namespaces/kube-system/deployments": text(`{"items":[{"status":{"conditions":[{"type":"ReplicaFailure","status":"True","message":"exceeded quota"}]}}]}`),
	}), Degraded, "no pod can be made: exceeded quota")
}
