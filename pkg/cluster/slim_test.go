package cluster

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func fullPod(name string) *corev1.Pod {
	second := func(n int64) metav1.Time { return metav1.Unix(1_800_000_000+n, 0) }
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: second(2)}}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "ns", Name: name, UID: "uid", ResourceVersion: "7", DeletionTimestamp: new(second(9)),
			Labels:        map[string]string{"tier": "web", "app": "shop"},
			Annotations:   map[string]string{"kubernetes.io/config.hash": "hash", "other": "text"},
			ManagedFields: []metav1.ManagedFieldsEntry{{Manager: "kubelet"}},
		},
		Spec: corev1.PodSpec{NodeName: "node", Containers: []corev1.Container{{Name: "main", Image: "image"}}},
		Status: corev1.PodStatus{
			StartTime: new(second(0)), Conditions: []corev1.PodCondition{{Type: corev1.PodReady}},
			InitContainerStatuses: []corev1.ContainerStatus{
				{Name: "setup", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{StartedAt: second(0), FinishedAt: second(1)}}},
			},
			ContainerStatuses:          []corev1.ContainerStatus{{Name: "main", State: running}, {Name: "crashing"}},
			EphemeralContainerStatuses: []corev1.ContainerStatus{{Name: "debug", State: running}},
		},
	}
}

func TestSlimPod(t *testing.T) {
	second := func(n int64) time.Time { return time.Unix(1_800_000_000+n, 0) }
	want := &Pod{
		Meta:      Meta{Namespace: "ns", Name: "pod", UID: "uid", Labels: Labels{{Key: "app", Value: "shop"}, {Key: "tier", Value: "web"}}},
		StaticUID: "hash", Node: "node", Started: second(0), Terminating: true,
		Containers: []Container{
			{Name: "crashing"},
			{Name: "debug", State: Running, Since: second(2), Ephemeral: true},
			{Name: "main", State: Running, Since: second(2)},
			{Name: "setup", State: Finished, Since: second(1)},
		},
	}
	if diff := cmp.Diff(want, SlimPod(fullPod("pod"))); diff != "" {
		t.Error(diff)
	}
}

func TestSlimNode(t *testing.T) {
	got := SlimNode(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: "node", UID: "uid", Labels: map[string]string{corev1.LabelOSStable: "windows"},
			Annotations: map[string]string{"metrics.k8s.io/resource-metrics-path": "/usage"},
		},
		Status: corev1.NodeStatus{
			Capacity:        corev1.ResourceList{"cpu": resource.MustParse("1500m"), "memory": resource.MustParse("1Gi")},
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "::1"}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: 10255}},
			NodeInfo:        corev1.NodeSystemInfo{BootID: "boot"},
		},
	})
	want := &Node{
		Meta:   Meta{Name: "node", UID: "uid", Labels: Labels{{Key: corev1.LabelOSStable, Value: "windows"}}},
		BootID: "boot", Windows: true, Cores: 1.5, MemoryBytes: 1 << 30,
		Addresses: []Address{{Type: "InternalIP", Host: "::1"}}, KubeletPort: 10255, ResourcePath: "/usage",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
