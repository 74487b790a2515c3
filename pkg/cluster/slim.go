package cluster

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

const (
	resourcePathAnnotation = "metrics.k8s.io/resource-metrics-path"
	// configHashAnnotation, on a mirror pod, holds the UID by which the kubelet knows the static pod.
	configHashAnnotation = "kubernetes.io/config.hash"
)

// SlimNode keeps of a node what scraping and serving need.
func SlimNode(node *corev1.Node) *Node {
	os := node.Status.NodeInfo.OperatingSystem
	if os == "" {
		os = node.Labels[corev1.LabelOSStable]
	}
	slim := &Node{
		Meta:         slimMeta(&node.ObjectMeta),
		BootID:       node.Status.NodeInfo.BootID,
		Windows:      os == string(corev1.Windows),
		Virtual:      node.Labels["type"] == "virtual-kubelet",
		Cores:        node.Status.Capacity.Cpu().AsApproximateFloat64(),
		MemoryBytes:  node.Status.Capacity.Memory().AsApproximateFloat64(),
		KubeletPort:  int(node.Status.DaemonEndpoints.KubeletEndpoint.Port),
		ResourcePath: node.Annotations[resourcePathAnnotation],
	}
	if text, isContainerd := strings.CutPrefix(node.Status.NodeInfo.ContainerRuntimeVersion, "containerd://"); isContainerd && slim.Windows {
		v, err := version.ParseGeneric(text)
		slim.CanDeadlock = err == nil && v.LessThan(version.MustParseGeneric("1.7.17"))
	}
	for _, address := range node.Status.Addresses {
		slim.Addresses = append(slim.Addresses, Address{Type: string(address.Type), Host: address.Address})
	}
	for _, c := range node.Status.Conditions {
		if c.Type == holdfast.ConditionType {
			slim.Condition = &NodeCondition{
				True: c.Status == corev1.ConditionTrue, Since: c.LastTransitionTime.Time, Heartbeat: c.LastHeartbeatTime.Time, Message: c.Message,
			}
		}
	}
	return slim
}

// SlimPod keeps of a pod what merging and serving need.
func SlimPod(pod *corev1.Pod) *Pod {
	status := &pod.Status
	slim := &Pod{
		Meta:            slimMeta(&pod.ObjectMeta),
		StaticUID:       pod.Annotations[configHashAnnotation],
		Node:            pod.Spec.NodeName,
		Created:         pod.CreationTimestamp.Time,
		Terminating:     pod.DeletionTimestamp != nil,
		HasRuntimeClass: pod.Spec.RuntimeClassName != nil && *pod.Spec.RuntimeClassName != "",
		Containers: make([]Container, 0,
			len(status.InitContainerStatuses)+len(status.ContainerStatuses)+len(status.EphemeralContainerStatuses)),
	}
	if status.StartTime != nil {
		slim.Started = status.StartTime.Time
	}
	for _, condition := range status.Conditions {
		if condition.Type == corev1.PodReady {
			slim.Ready, slim.ReadyChanged = condition.Status == corev1.ConditionTrue, condition.LastTransitionTime.Time
		}
	}
	add := func(statuses []corev1.ContainerStatus, ephemeral bool) {
		for i := range statuses {
			slim.Containers = append(slim.Containers, slimContainer(&statuses[i], ephemeral))
		}
	}
	add(status.InitContainerStatuses, false)
	add(status.ContainerStatuses, false)
	add(status.EphemeralContainerStatuses, true)
	slices.SortFunc(slim.Containers, func(a, b Container) int { return strings.Compare(a.Name, b.Name) })
	setRequests(slim, pod)
	pack(slim)
	return slim
}

// pack moves a pod's strings into one allocation. A list of all pods is bound
// by cache misses, and this makes about ten into two.
func pack(pod *Pod) {
	texts := []*string{&pod.Namespace, &pod.Name, &pod.UID, &pod.Node}
	for i := range pod.Labels {
		texts = append(texts, &pod.Labels[i].Key, &pod.Labels[i].Value)
	}
	for i := range pod.Containers {
		texts = append(texts, &pod.Containers[i].Name)
	}
	parts := make([]string, len(texts))
	for i, text := range texts {
		parts[i] = *text
	}
	packed := strings.Join(parts, "")
	for _, text := range texts {
		*text, packed = packed[:len(*text)], packed[len(*text):]
	}
}

func slimContainer(status *corev1.ContainerStatus, ephemeral bool) Container {
	slim := Container{Name: status.Name, IDHash: HashContainerID(status.ContainerID), Ephemeral: ephemeral}
	switch state := status.State; {
	case state.Running != nil:
		slim.State, slim.Since = Running, state.Running.StartedAt.Time
	case state.Terminated != nil:
		slim.State, slim.Since = Finished, state.Terminated.FinishedAt.Time
	}
	return slim
}

func slimMeta(meta *metav1.ObjectMeta) Meta {
	return Meta{Namespace: meta.Namespace, Name: meta.Name, UID: string(meta.UID), Labels: NewLabels(meta.Labels)}
}
