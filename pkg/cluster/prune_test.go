package cluster

import (
	"errors"
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/randfill"
)

// Every field is filled at random, so this fails if SlimPod comes to read one that podFields lacks.
func TestPruningLosesNothingThatIsKept(t *testing.T) {
	filler := randfill.NewWithSeed(1).NilChance(0.3).NumElements(1, 2).Funcs(
		func(list *corev1.ResourceList, c randfill.Continue) {
			if c.Intn(4) > 0 {
				*list = corev1.ResourceList{
					corev1.ResourceCPU:    *resource.NewMilliQuantity(c.Int63n(5000), resource.DecimalSI),
					corev1.ResourceMemory: *resource.NewQuantity(c.Int63n(1<<30), resource.BinarySI),
				}
			}
		},
		func(kind *corev1.PodConditionType, _ randfill.Continue) { *kind = corev1.PodReady },
		func(policy *corev1.ContainerRestartPolicy, _ randfill.Continue) {
			*policy = corev1.ContainerRestartPolicyAlways
		},
	)
	for range 200 {
		var given, whole, pruned corev1.Pod
		filler.Fill(&given)
		metav1.SetMetaDataAnnotation(&given.ObjectMeta, configHashAnnotation, "hash")
		encoded, err := given.Marshal()
		size := len(encoded)
		if err = errors.Join(err, whole.Unmarshal(encoded)); err == nil {
			encoded = podFields.prune(encoded)
			err = pruned.Unmarshal(encoded)
		}
		if want, got := SlimPod(&whole), SlimPod(&pruned); err != nil || !reflect.DeepEqual(want, got) || len(encoded) >= size {
			t.Fatalf("%d of %d bytes are kept, and give error %v and\n%+v, want\n%+v", len(encoded), size, err, got, want)
		}
	}
}

func TestPruningHidesNoDamage(t *testing.T) {
	whole, err := fullPod("a").Marshal()
	if err != nil {
		t.Fatal(err)
	}
	for size := range whole {
		cut := append([]byte(nil), whole[:size]...)
		if before, after := new(corev1.Pod).Unmarshal(cut), new(corev1.Pod).Unmarshal(podFields.prune(cut)); (before == nil) != (after == nil) {
			t.Fatalf("cut at %d bytes: the error is %v, and after pruning %v", size, before, after)
		}
	}
}
