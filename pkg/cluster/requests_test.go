package cluster

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

// requesting leaves out a quantity that is "".
func requesting(cpu, memory string) corev1.ResourceRequirements {
	requests := corev1.ResourceList{}
	for name, quantity := range map[corev1.ResourceName]string{corev1.ResourceCPU: cpu, corev1.ResourceMemory: memory} {
		if quantity != "" {
			requests[name] = resource.MustParse(quantity)
		}
	}
	return corev1.ResourceRequirements{Requests: requests}
}

func TestRequestsAreCountedAsTheHPACountsThem(t *testing.T) {
	sidecar := func(cpu, memory string) func(*corev1.Pod) {
		return func(pod *corev1.Pod) {
			pod.Spec.InitContainers = []corev1.Container{{Name: "setup", Resources: requesting(cpu, memory), RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}}
		}
	}
	for name, test := range map[string]struct {
		edit              func(*corev1.Pod)
		milliCores, bytes int64
	}{
		"one container":                {func(*corev1.Pod) {}, 100, 1000},
		"a sidecar counts":             {sidecar("50m", "24"), 150, 1024},
		"a request of 0 is one":        {sidecar("0", "0"), 100, 1000},
		"one missing request voids it": {sidecar("", "24"), 0, 1024},
		"an init container does not count": {func(pod *corev1.Pod) {
			pod.Spec.InitContainers = []corev1.Container{{Name: "setup", Resources: requesting("4", "")}}
		}, 100, 1000},
		"nor does overhead": {func(pod *corev1.Pod) { pod.Spec.Overhead = requesting("1", "1").Requests }, 100, 1000},
		"nor does what a pending resize has yet to replace": {func(pod *corev1.Pod) {
			pod.Status.ContainerStatuses[0].Resources = new(requesting("2", "2Gi"))
		}, 100, 1000},
		"a pod-level request replaces the containers', for its resource": {func(pod *corev1.Pod) {
			sidecar("", "")(pod)
			pod.Spec.Resources = new(requesting("2", ""))
		}, 2000, 1000},
	} {
		pod := fullPod("pod")
		pod.Spec.Containers[0].Resources = requesting("100m", "1000")
		test.edit(pod)
		slim := SlimPod(pod)
		if got, want := slim.Requests, (holdfast.Amount{MilliCores: test.milliCores, MemoryBytes: test.bytes}); got != want {
			t.Errorf("%s: the pod requests %+v, want %+v", name, got, want)
		}
		if got := slim.Containers[slim.ContainerIndex("main")].Requests; got != (holdfast.Amount{MilliCores: 100, MemoryBytes: 1000}) {
			t.Errorf("%s: the container requests %+v", name, got)
		}
	}
}

func TestReadinessIsKept(t *testing.T) {
	pod, changed := fullPod("pod"), metav1.Unix(1_800_000_005, 0)
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: changed}, {Type: corev1.PodScheduled}}
	if got := SlimPod(pod); !got.Ready || !got.ReadyChanged.Equal(changed.Time) {
		t.Errorf("Ready is %t since %s", got.Ready, got.ReadyChanged)
	}
}
