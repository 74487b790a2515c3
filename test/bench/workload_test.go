package main

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

func TestWorkloadShape(t *testing.T) {
	type shape struct {
		Windows, Hung, HungWindows               int
		Pods, Namespaces, Deployments            int
		NodeSizes, NodeSidecars, DeploymentSizes []int
	}
	for w, want := range map[workload]shape{
		{100, 70}:  {10, 20, 2, 7000, 3, 700, []int{70}, []int{35}, []int{10}},
		{1000, 30}: {100, 200, 20, 30000, 10, 3000, []int{30}, []int{15}, []int{10}},
	} {
		t.Run(fmt.Sprint(w), func(t *testing.T) {
			var got shape
			pods, namespaces := sets.New[string](), sets.New[string]()
			nodeSizes, nodeSidecars, deploymentSizes := sets.New[int](), sets.New[int](), sets.New[int]()
			deployments := map[string]int{}
			for n := range w.nodes {
				node := w.node(n)
				got.Windows += count(node.Windows)
				got.Hung += count(hangs(n))
				got.HungWindows += count(hangs(n) && node.Windows)
				sidecars := 0
				for _, pod := range node.Pods {
					pods.Insert(pod.Name)
					namespaces.Insert(pod.Namespace)
					deployments[pod.Namespace+"/"+pod.Labels["app"]]++
					sidecars += len(pod.Containers) - 1
				}
				nodeSizes.Insert(len(node.Pods))
				nodeSidecars.Insert(sidecars)
			}
			for _, size := range deployments {
				deploymentSizes.Insert(size)
			}
			got.Pods, got.Namespaces, got.Deployments = len(pods), len(namespaces), len(deployments)
			got.NodeSizes, got.NodeSidecars, got.DeploymentSizes = sets.List(nodeSizes), sets.List(nodeSidecars), sets.List(deploymentSizes)
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("shape (-want +got):\n%s", diff)
			}
		})
	}
}

func count(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func TestObjectsHaveRealWeightAndTheKubeletsIdentity(t *testing.T) {
	c, err := loadCaptures()
	if err != nil {
		t.Fatal(err)
	}
	kubelet := kubeletsim.New(workload{10, 2}.node(9))

	bare := kubelet.Node()
	node := c.fullNode(bare)
	if node.Size() < c.node.Size()*95/100 {
		t.Errorf("the node has %d bytes, and the capture %d", node.Size(), c.node.Size())
	}
	if diff := cmp.Diff(bare.Status.Addresses, node.Status.Addresses); diff != "" {
		t.Errorf("addresses (-kubelet +stored):\n%s", diff)
	}
	if os := node.Status.NodeInfo.OperatingSystem; os != "windows" {
		t.Errorf("a Windows node runs %s", os)
	}

	for _, bare := range kubelet.Pods() {
		pod := c.fullPod(bare)
		if pod.Size() < c.pod.Size() {
			t.Errorf("%s has %d bytes, and the capture %d", pod.Name, pod.Size(), c.pod.Size())
		}
		if pod.UID != bare.UID || pod.Spec.NodeName != node.Name || len(pod.Status.InitContainerStatuses) != len(bare.Spec.InitContainers) {
			t.Errorf("stored as %v, but the kubelet runs %v", pod, bare)
		}
	}
}

func TestScatterTakesEachNumberOnce(t *testing.T) {
	for _, total := range []int{1, 700, 3000, 150000} {
		taken := sets.New[int]()
		for step := range total {
			taken.Insert(scatter(step, total))
		}
		if len(taken) != total || !taken.Has(total-1) {
			t.Errorf("took %d numbers of %d", len(taken), total)
		}
	}
}
