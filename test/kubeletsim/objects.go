package kubeletsim

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	image = "localhost/workload:1"
	// swapCapacity is in a Linux node's status. Without one, kubectl top shows the node's swap as unknown.
	swapCapacity = GiB
)

// Node returns the Node that this kubelet would register.
func (k *Kubelet) Node() *corev1.Node {
	k.mu.Lock()
	defer k.mu.Unlock()
	os := string(corev1.Linux)
	if k.spec.Windows {
		os = string(corev1.Windows)
	}
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:    cores(k.spec.Cores),
		corev1.ResourceMemory: *resource.NewQuantity(int64(k.spec.MemoryBytes), resource.BinarySI),
		corev1.ResourcePods:   *resource.NewQuantity(110, resource.DecimalSI),
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:   k.spec.Name,
			UID:    k.spec.UID,
			Labels: map[string]string{corev1.LabelHostname: k.spec.Name, corev1.LabelOSStable: os},
		},
		Status: corev1.NodeStatus{
			Capacity:        capacity,
			Allocatable:     capacity.DeepCopy(),
			Addresses:       slices.Clone(k.spec.Addresses),
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(k.spec.Port)}},
			Conditions:      []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady"}},
			NodeInfo: corev1.NodeSystemInfo{
				BootID:          string(derivedUID(string(k.spec.UID), "boot", fmt.Sprint(k.boots))),
				OperatingSystem: os,
				Architecture:    "amd64",
				KubeletVersion:  "v1.34.3",
			},
		},
	}
	maps.Copy(node.Labels, k.spec.Labels)
	if !k.spec.Windows {
		node.Status.NodeInfo.Swap = &corev1.NodeSwapStatus{Capacity: new(int64(swapCapacity))}
	}
	if k.spec.ResourcePath != "" {
		node.Annotations = map[string]string{"metrics.k8s.io/resource-metrics-path": k.spec.ResourcePath}
	}
	return node
}

// Pod returns a pod as the API would show it once the kubelet has reported its present state.
func (k *Kubelet) Pod(namespace, name string) *corev1.Pod {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.podObject(k.pod(namespace, name))
}

// Pods returns all pods as Pod does, in the order in which they were added.
func (k *Kubelet) Pods() []*corev1.Pod {
	k.mu.Lock()
	defer k.mu.Unlock()
	objects := make([]*corev1.Pod, len(k.pods))
	for i, p := range k.pods {
		objects[i] = k.podObject(p)
	}
	return objects
}

func (k *Kubelet) podObject(p *pod) *corev1.Pod {
	started := apiTime(p.started)
	object := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: p.spec.Namespace,
			Name:      p.spec.Name,
			UID:       p.spec.UID,
			Labels:    maps.Clone(p.spec.Labels),

			CreationTimestamp: started,
		},
		Spec:   corev1.PodSpec{NodeName: k.spec.Name},
		Status: corev1.PodStatus{Phase: p.phase(), StartTime: &started},
	}
	if p.spec.Static {
		object.Annotations = map[string]string{
			"kubernetes.io/config.source": "file",
			"kubernetes.io/config.hash":   p.kubeletUID(),
			corev1.MirrorPodAnnotationKey: p.kubeletUID(),
		}
	}
	if p.spec.Owner != nil {
		object.OwnerReferences = []metav1.OwnerReference{*p.spec.Owner}
	}
	if p.spec.RuntimeClass != "" {
		object.Spec.RuntimeClassName = new(p.spec.RuntimeClass)
	}
	if p.spec.Terminating {
		object.DeletionTimestamp = new(apiTime(time.Now()))
	}
	ready := corev1.ConditionFalse
	if object.Status.Phase == corev1.PodRunning && !p.spec.NotReady {
		ready = corev1.ConditionTrue
	}
	object.Status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodInitialized, Status: corev1.ConditionTrue, LastTransitionTime: started},
		{Type: corev1.PodReady, Status: ready, LastTransitionTime: started},
	}
	for i := range p.containers {
		p.containers[i].addTo(object, p.kubeletUID())
	}
	return object
}

func (p *pod) phase() corev1.PodPhase {
	has := func(state State) bool {
		return slices.ContainsFunc(p.containers, func(c container) bool { return c.spec.Kind == Regular && c.spec.State == state })
	}
	switch {
	case p.spec.Phase != "":
		return p.spec.Phase
	case has(Running):
		return corev1.PodRunning
	case has(Waiting):
		return corev1.PodPending
	default:
		return corev1.PodSucceeded
	}
}

// Spec returns the container as a pod's spec has it.
func (c Container) Spec() corev1.Container {
	spec := corev1.Container{Name: c.Name, Image: image, Resources: corev1.ResourceRequirements{
		Requests: resources(c.RequestCores, c.RequestMemory), Limits: resources(c.LimitCores, c.LimitMemory),
	}}
	if c.Kind == Sidecar {
		spec.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	}
	return spec
}

func (c *container) addTo(pod *corev1.Pod, podUID string) {
	spec, status := c.spec.Spec(), c.status(podUID)
	if c.spec.State == Running {
		status.Resources = spec.Resources.DeepCopy() // by which kube-apiserver knows that the node can resize in place
	}
	switch c.spec.Kind {
	case Regular:
		pod.Spec.Containers = append(pod.Spec.Containers, spec)
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, status)
	case Init, Sidecar:
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, spec)
		pod.Status.InitContainerStatuses = append(pod.Status.InitContainerStatuses, status)
	case Ephemeral:
		pod.Spec.EphemeralContainers = append(pod.Spec.EphemeralContainers,
			corev1.EphemeralContainer{EphemeralContainerCommon: corev1.EphemeralContainerCommon(spec)})
		pod.Status.EphemeralContainerStatuses = append(pod.Status.EphemeralContainerStatuses, status)
	}
}

func (c *container) status(podUID string) corev1.ContainerStatus {
	start := c.meter.last.Start
	status := corev1.ContainerStatus{
		Name:         c.spec.Name,
		Image:        image,
		ContainerID:  "containerd://" + containerID(podUID, c.spec.Name, start),
		RestartCount: c.restarts,
		Ready:        c.spec.State == Running,
		Started:      new(c.spec.State == Running),
	}
	switch c.spec.State {
	case Running:
		status.State.Running = &corev1.ContainerStateRunning{StartedAt: apiTime(start)}
	case Waiting:
		status.State.Waiting = &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}
	case Finished:
		status.State.Terminated = &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: apiTime(start), FinishedAt: apiTime(c.finished)}
	}
	return status
}

// apiTime drops what a trip through the API would: the fraction of a second.
func apiTime(t time.Time) metav1.Time { return metav1.NewTime(t.Truncate(time.Second)) }

// resources leaves out what is 0.
func resources(cpu, memoryBytes float64) corev1.ResourceList {
	list := corev1.ResourceList{}
	if cpu > 0 {
		list[corev1.ResourceCPU] = cores(cpu)
	}
	if memoryBytes > 0 {
		list[corev1.ResourceMemory] = *resource.NewQuantity(int64(memoryBytes), resource.BinarySI)
	}
	return list
}

func cores(n float64) resource.Quantity {
	return *resource.NewMilliQuantity(int64(n*1000+0.5), resource.DecimalSI)
}
