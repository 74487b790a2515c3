//go:build cluster

package cluster

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"
)

const (
	nodeMetrics = "nodes.v1beta1.metrics.k8s.io"
	podMetrics  = "pods.v1beta1.metrics.k8s.io"
)

// millicores is a pod's CPU by container.
type millicores map[string]float64

// unmarked fails for an object that holdfast has annotated in any way.
func unmarked(object metav1.ObjectMeta) error {
	if len(object.Annotations) > 0 {
		return fmt.Errorf("%s is marked %v", object.Name, object.Annotations)
	}
	return nil
}

// freshPod returns a pod's metrics, and an error if they are missing or marked.
func (c *cluster) freshPod(name string) (metrics.PodMetrics, error) {
	pod, err := get[metrics.PodMetrics](c, podMetrics, name, "-n", workloads)
	return pod, errors.Join(err, unmarked(pod.ObjectMeta))
}

func cpuOf(pod metrics.PodMetrics) millicores {
	cpu := millicores{}
	for _, container := range pod.Containers {
		cpu[container.Name] += container.Usage.Cpu().AsApproximateFloat64() * 1000
	}
	return cpu
}

func withinTenth(got, want float64) bool {
	return math.Abs(got-want) <= want/10
}

// testValues waits for the right values, since a window that covers a container's start is rightly lower.
func (c *cluster) testValues(t *testing.T) {
	for name, want := range map[string]millicores{
		"burn":             {"main": 100},
		"sidecar":          {"main": 60, "side": 40},
		"init":             {"main": 50},
		"static-" + c.node: {"main": 70},
	} {
		var pod metrics.PodMetrics
		eventually(t, 90*time.Second, func() (err error) {
			pod, err = c.freshPod(name)
			if got := cpuOf(pod); err == nil && !maps.EqualFunc(got, want, withinTenth) {
				return fmt.Errorf("pod %s uses %v millicores, want %v within 10%%", name, got, want)
			}
			return err
		})
		for _, container := range pod.Containers {
			mebibytes := container.Usage.Memory().AsApproximateFloat64() / (1 << 20)
			t.Logf("%s/%s: %dm of %.0fm, %.1fMi", name, container.Name, container.Usage.Cpu().MilliValue(), want[container.Name], mebibytes)
			if name == "burn" && !withinTenth(mebibytes, 64) {
				t.Errorf("burn uses %.1fMi, want 64Mi within 10%%", mebibytes)
			}
		}
	}
}

// testNewPods watches busy pods from their start. A kubelet gives a rate of 0 until it has sampled a container twice.
func (c *cluster) testNewPods(t *testing.T) {
	const pods, apart = 5, 3 * time.Second // together they meet every phase of a round
	t.Cleanup(func() { c.kubectl(t, "-n", workloads, "delete", "pods", "-l", "new") })
	started, served, began := 0, map[string]bool{}, time.Now()
	eventually(t, 2*time.Minute, func() error {
		if started < pods && time.Since(began) >= time.Duration(started)*apart {
			c.shell(t, manifest(t, "new-pod.yaml"), "kubectl create -f - -n "+workloads)
			started++
		}
		list, err := get[metrics.PodMetricsList](c, podMetrics, "-n", workloads, "-l", "new")
		must(t, err)
		for _, pod := range list.Items {
			// A window that covers the container's start is rightly somewhat off.
			if cpu := cpuOf(pod)["main"]; cpu < 25 {
				t.Fatalf("%s spins at 50m, and reads %.0fm over the %s before %s. Its status is: %s", pod.Name, cpu, pod.Window.Duration, pod.Timestamp,
					c.kubectl(t, "-n", workloads, "get", "pod", pod.Name, "-o", "jsonpath={.status.containerStatuses[0].state}"))
			}
			served[pod.Name] = true
		}
		if len(served) < pods {
			return fmt.Errorf("only %d of %d new pods have been served", len(served), pods)
		}
		return nil
	})
}
