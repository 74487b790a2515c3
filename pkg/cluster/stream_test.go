package cluster

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	goruntime "runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
)

func encodeList(t testing.TB, list *corev1.PodList) []byte {
	encoded, err := runtime.Encode(scheme.Codecs.EncoderForVersion(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), corev1.SchemeGroupVersion), list)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func readPods(body []byte) (*corev1.PodList, error) {
	list := &corev1.PodList{}
	var err error
	list.ListMeta, err = readList(bytes.NewReader(body), func(item []byte) error {
		list.Items = append(list.Items, corev1.Pod{})
		return list.Items[len(list.Items)-1].Unmarshal(item)
	})
	return list, err
}

func TestReadListEqualsTheLibrary(t *testing.T) {
	for _, want := range []*corev1.PodList{
		{},
		{ListMeta: metav1.ListMeta{ResourceVersion: "42", Continue: "more"}, Items: []corev1.Pod{*fullPod("a"), *fullPod(strings.Repeat("b", 100_000))}},
	} {
		got, err := readPods(encodeList(t, want))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("error %v, difference %s", err, diff)
		}
	}
}

// A list that is cut short must never pass for a smaller cluster.
func TestReadListNoticesEveryCut(t *testing.T) {
	whole := encodeList(t, &corev1.PodList{Items: []corev1.Pod{*fullPod("a"), *fullPod("b")}})
	const trailer = 4 // the envelope's two empty fields, after the list
	for size := range len(whole) - trailer {
		if _, err := readPods(whole[:size]); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Fatalf("cut at %d of %d bytes: error %v", size, len(whole), err)
		}
	}
	if _, err := readPods([]byte(`{"kind":"PodList"}`)); err == nil || !strings.Contains(err.Error(), "not protobuf") {
		t.Errorf("JSON gives error %v", err)
	}
}

// BenchmarkReadList shows the memory that is in use when the last of 3,000 real pods has been decoded.
func BenchmarkReadList(b *testing.B) {
	var pod corev1.Pod
	stored, err := os.ReadFile("../../test/bench/testdata/stored-pod.json")
	if err := errors.Join(err, json.Unmarshal(stored, &pod)); err != nil {
		b.Fatal(err)
	}
	const count = 3000
	body := encodeList(b, &corev1.PodList{Items: slices.Repeat([]corev1.Pod{pod}, count)})
	liveHeap := func() float64 {
		var stats goruntime.MemStats
		goruntime.GC()
		goruntime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for name, read := range map[string]func(each func(*corev1.Pod)) error{
		"holdfast": func(each func(*corev1.Pod)) error {
			_, err := readList(bytes.NewReader(body), func(item []byte) error {
				var pod corev1.Pod
				defer each(&pod)
				return pod.Unmarshal(podFields.prune(item))
			})
			return err
		},
		"library": func(each func(*corev1.Pod)) error {
			var list corev1.PodList
			err := runtime.DecodeInto(scheme.Codecs.UniversalDeserializer(), body, &list)
			for i := range list.Items {
				each(&list.Items[i])
			}
			return err
		},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				before, kept := liveHeap(), make([]*Pod, 0, count)
				if err := read(func(pod *corev1.Pod) {
					if kept = append(kept, SlimPod(pod)); len(kept) == count {
						b.ReportMetric((liveHeap()-before)/count, "live-B/pod")
						goruntime.KeepAlive(pod)
					}
				}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
