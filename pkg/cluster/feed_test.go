package cluster

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
)

// The etcd of the e2e tests cannot stream lists, so this does what the Reflector does with one.
func TestAStreamedListIsSlimmedAsItArrives(t *testing.T) {
	c := New()
	m := &feed[corev1.Pod, *corev1.Pod, *Pod]{index: c.pods, slim: SlimPod}
	var store cache.TransformingStore = m
	gathered := cache.NewStore(cache.DeletionHandlingMetaNamespaceKeyFunc, cache.WithTransformer(store.Transformer()))
	for _, err := range []error{gathered.Add(fullPod("a")), gathered.Add(fullPod("b")), gathered.Add(fullPod("c")), gathered.Delete(fullPod("b"))} {
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, held := range gathered.List() {
		if _, full := held.(*corev1.Pod); full {
			t.Fatal("a full pod is held")
		}
	}

	if err := store.Replace(gathered.List(), ""); err != nil {
		t.Fatal(err)
	}
	if pods := c.PodsOn("node"); len(pods) != 2 || pods[0].Name != "a" || pods[1].Name != "c" {
		t.Errorf("the node has pods %v, want a and c", pods)
	}
}
