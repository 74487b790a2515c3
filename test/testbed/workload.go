package testbed

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

// Workload is a Deployment that can be scaled. It stands in for the controllers that make its pods,
// for the scheduler, and for a load balancer. Its pods are NAME-0, NAME-1 and so on, with the label app=NAME.
type Workload struct {
	Namespace, Name string
	// Container is each pod's only one. Its Load is what each of the first pods uses.
	Container kubeletsim.Container
	// Nodes has the node of each of the first pods, which are an hour old.
	Nodes []*Node
	// LaterNodes are dealt the pods that scaling adds, in turn. They default to Nodes.
	LaterNodes []*Node
	// Sticky leaves the pods that scaling adds without any load, as long-lived connections do.
	Sticky bool

	bed   *Bed
	owner *metav1.OwnerReference

	mu       sync.Mutex
	cores    float64 // of all pods together
	memory   float64 // likewise, in bytes. While it is 0, each has its container's.
	replicas int
}

// Deploy creates the workload's Deployment, its ReplicaSet and its first pods.
func (b *Bed) Deploy(ctx context.Context, w *Workload) error {
	w.bed, w.cores = b, w.Container.Load.Cores*float64(len(w.Nodes))
	if w.LaterNodes == nil {
		w.LaterNodes = w.Nodes
	}
	if err := ensure(ctx, b.Client.CoreV1().Namespaces().Create, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.Namespace}}); err != nil {
		return err
	}
	replicas, selector := new(int32(len(w.Nodes))), &metav1.LabelSelector{MatchLabels: map[string]string{"app": w.Name}}
	template := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: selector.MatchLabels},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{w.Container.Spec()}},
	}
	deployment, err := b.Client.AppsV1().Deployments(w.Namespace).Create(ctx, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: w.Name},
		Spec:       appsv1.DeploymentSpec{Replicas: replicas, Selector: selector, Template: template},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	owners := []metav1.OwnerReference{*metav1.NewControllerRef(deployment, appsv1.SchemeGroupVersion.WithKind("Deployment"))}
	replicaSet, err := b.Client.AppsV1().ReplicaSets(w.Namespace).Create(ctx, &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: w.Name + "-" + templateHash, OwnerReferences: owners},
		Spec:       appsv1.ReplicaSetSpec{Replicas: replicas, Selector: selector, Template: template},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	w.owner = metav1.NewControllerRef(replicaSet, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))
	return w.scale(ctx, len(w.Nodes), time.Hour)
}

// templateHash ends the name of a Deployment's ReplicaSet, and is a label of its pods.
const templateHash = "5d8f7c9b64"

// Sync adds or removes pods, until there are as many as the Deployment asks for.
func (w *Workload) Sync(ctx context.Context) error {
	scale, err := w.bed.Client.AppsV1().Deployments(w.Namespace).GetScale(ctx, w.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	return w.scale(ctx, int(scale.Spec.Replicas), 0)
}

// SetCores changes the CPU that the pods share.
func (w *Workload) SetCores(total float64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cores = total
	w.spread(w.replicas)
}

// SetMemory makes the pods share so many bytes.
func (w *Workload) SetMemory(total float64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.memory = total
	w.spread(w.replicas)
}

func (w *Workload) scale(ctx context.Context, replicas int, age time.Duration) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if replicas == w.replicas {
		return nil
	}
	w.spread(replicas)
	for ; w.replicas < replicas; w.replicas++ {
		node, name := w.place(w.replicas)
		container := w.Container
		container.Load = w.load(w.replicas, replicas)
		if err := node.CreatePod(ctx, kubeletsim.Pod{
			Namespace: w.Namespace, Name: name, Labels: map[string]string{"app": w.Name, appsv1.DefaultDeploymentUniqueLabelKey: templateHash},
			Owner: w.owner, Age: age, Containers: []kubeletsim.Container{container},
		}); err != nil {
			return err
		}
	}
	for ; w.replicas > replicas; w.replicas-- {
		node, name := w.place(w.replicas - 1)
		if err := node.DeletePod(ctx, w.Namespace, name); err != nil {
			return err
		}
		node.RemovePod(w.Namespace, name)
	}
	return nil
}

// spread gives the pods that exist their share of the load among so many.
func (w *Workload) spread(replicas int) {
	for i := range min(w.replicas, replicas) {
		node, name := w.place(i)
		node.SetLoad(w.Namespace, name, w.Container.Name, w.load(i, replicas))
	}
}

func (w *Workload) load(pod, replicas int) kubeletsim.Load {
	if w.Sticky {
		replicas = min(replicas, len(w.Nodes))
	}
	load := w.Container.Load
	load.Cores = 0.001
	if pod < replicas {
		load.Cores = w.cores / float64(replicas)
		load.Memory = cmp.Or(w.memory/float64(replicas), load.Memory)
	}
	return load
}

func (w *Workload) place(pod int) (node *Node, name string) {
	name = fmt.Sprint(w.Name, "-", pod)
	if pod < len(w.Nodes) {
		return w.Nodes[pod], name
	}
	return w.LaterNodes[(pod-len(w.Nodes))%len(w.LaterNodes)], name
}
