package main

import (
	"errors"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

func TestVerifyPods(t *testing.T) {
	type list = []metrics.PodMetrics
	w := workload{2, 5}
	for _, tc := range []struct {
		name  string
		spoil func(list) list
		want  string
	}{
		{"right", func(l list) list { return l }, ""},
		{"pod missing", func(l list) list { return l[1:] }, "9 pods of 10"},
		{"pod twice", func(l list) list { l[0] = l[2]; return l }, "0 containers of 1"},
		{"sidecar missing", func(l list) list { l[1].Containers = l[1].Containers[:1]; return l }, "1 containers of 2"},
		{"container misnamed", func(l list) list { l[0].Containers[0].Name = "other"; return l }, "app is missing"},
		{"CPU too high", func(l list) list { l[9].Containers[0].Usage["cpu"] = resource.MustParse("1"); return l }, "cpu is 1,"},
		{"no memory", func(l list) list { delete(l[9].Containers[0].Usage, "memory"); return l }, "memory is 0,"},
	} {
		t.Run(tc.name, func(t *testing.T) { expectError(t, w.verifyPods(tc.spoil(rightPods(w))), tc.want) })
	}
}

func rightPods(w workload) []metrics.PodMetrics {
	list := make([]metrics.PodMetrics, w.pods())
	for i := range list {
		pod := w.pod(i, 0)
		list[i].Namespace, list[i].Name = pod.Namespace, pod.Name
		for _, c := range pod.Containers {
			list[i].Containers = append(list[i].Containers, metrics.ContainerMetrics{Name: c.Name, Usage: corev1.ResourceList{
				corev1.ResourceCPU:    *resource.NewMilliQuantity(int64(c.Load.Cores*1000), resource.DecimalSI),
				corev1.ResourceMemory: *resource.NewQuantity(int64(c.Load.Memory), resource.BinarySI),
			}})
		}
	}
	return list
}

func TestStormVerdict(t *testing.T) {
	// Of these three nodes the first hangs.
	for _, tc := range []struct {
		name          string
		served, stale []int
		peak          float64
		failures      []error
		want          string
	}{
		{"only the hung node is stale", []int{0, 1, 2}, []int{0}, 199, nil, ""},
		{"a healthy node is stale", []int{0, 1, 2}, []int{2}, 100, nil, "node-0002"},
		{"a healthy node is absent", []int{0, 2}, nil, 100, nil, "node-0001"},
		{"a request fails", []int{0, 1, 2}, nil, 100, []error{errors.New("status 504")}, "status 504"},
		{"memory doubles", []int{0, 1, 2}, nil, 200, nil, "2.00 times"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			list := make([]metrics.NodeMetrics, len(tc.served))
			for i, n := range tc.served {
				list[i].Name = nodeName(n)
				if slices.Contains(tc.stale, n) {
					metav1.SetMetaDataAnnotation(&list[i].ObjectMeta, holdfast.AnnotationStale, "true")
				}
			}
			s := &storm{calmPeak: 100, peak: tc.peak, failures: tc.failures, lapsed: sets.New[string](), held: sets.New[string]()}
			s.look(3, list)
			expectError(t, s.verdict(), tc.want)
		})
	}
}

// expectError wants an error that contains a text, or none if the text is empty.
func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want %q", err, want)
	}
}
