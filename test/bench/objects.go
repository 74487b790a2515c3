package main

import (
	_ "embed"
	"encoding/json"
	"errors"
	"maps"

	corev1 "k8s.io/api/core/v1"
)

// A Node and a Pod as a real cluster stored them, managed fields included.
var (
	//go:embed testdata/stored-node.json
	storedNode string
	//go:embed testdata/stored-pod.json
	storedPod string
)

// captures gives the simulator's bare objects the weight of real ones. Each
// result is a copy of a capture, with the bare object's identity and state.
type captures struct {
	node corev1.Node
	pod  corev1.Pod
}

func loadCaptures() (*captures, error) {
	c := &captures{}
	err := errors.Join(json.Unmarshal([]byte(storedNode), &c.node), json.Unmarshal([]byte(storedPod), &c.pod))
	c.node.ResourceVersion, c.pod.ResourceVersion = "", "" // etcd's to give
	return c, err
}

func (c *captures) fullNode(bare *corev1.Node) *corev1.Node {
	node := c.node.DeepCopy()
	node.Name, node.UID = bare.Name, bare.UID
	maps.Copy(node.Labels, bare.Labels)
	node.Labels["beta.kubernetes.io/os"] = bare.Labels[corev1.LabelOSStable]

	status := &node.Status
	maps.Copy(status.Capacity, bare.Status.Capacity)
	maps.Copy(status.Allocatable, bare.Status.Allocatable)
	status.Addresses, status.DaemonEndpoints = bare.Status.Addresses, bare.Status.DaemonEndpoints
	status.NodeInfo.BootID, status.NodeInfo.OperatingSystem = bare.Status.NodeInfo.BootID, bare.Status.NodeInfo.OperatingSystem
	return node
}

func (c *captures) fullPod(bare *corev1.Pod) *corev1.Pod {
	pod := c.pod.DeepCopy()
	pod.Namespace, pod.Name, pod.UID, pod.Labels = bare.Namespace, bare.Name, bare.UID, bare.Labels
	replicaSet := bare.Labels["app"] + "-" + bare.Labels["pod-template-hash"]
	pod.GenerateName, pod.OwnerReferences[0].Name = replicaSet+"-", replicaSet
	pod.CreationTimestamp, pod.Status.StartTime = *bare.Status.StartTime, bare.Status.StartTime
	for i := range pod.Status.Conditions {
		pod.Status.Conditions[i].LastTransitionTime = pod.CreationTimestamp
	}
	pod.Spec.NodeName = bare.Spec.NodeName

	pod.Spec.Containers = c.fullContainers(bare.Spec.Containers)
	pod.Spec.InitContainers = c.fullContainers(bare.Spec.InitContainers)
	pod.Status.ContainerStatuses = c.fullStatuses(bare.Status.ContainerStatuses)
	pod.Status.InitContainerStatuses = c.fullStatuses(bare.Status.InitContainerStatuses)
	return pod
}

func (c *captures) fullContainers(bare []corev1.Container) (full []corev1.Container) {
	for _, b := range bare {
		container := c.pod.Spec.Containers[0].DeepCopy()
		container.Name, container.RestartPolicy = b.Name, b.RestartPolicy
		full = append(full, *container)
	}
	return full
}

func (c *captures) fullStatuses(bare []corev1.ContainerStatus) (full []corev1.ContainerStatus) {
	for _, b := range bare {
		status := c.pod.Status.ContainerStatuses[0].DeepCopy()
		status.Name, status.ContainerID, status.State = b.Name, b.ContainerID, b.State
		full = append(full, *status)
	}
	return full
}
