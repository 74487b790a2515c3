//go:build cluster

package cluster

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// onlyPod waits until holdfast has a single pod, and returns its name.
func (c *cluster) onlyPod(t *testing.T, namespace string) string {
	t.Helper()
	var names []string
	eventually(t, time.Minute, func() error {
		names = strings.Fields(c.kubectl(t, "-n", namespace, "get", "pods", "-l", "app.kubernetes.io/name=holdfast", "-o", "jsonpath={.items[*].metadata.name}"))
		if len(names) != 1 {
			return fmt.Errorf("holdfast's pods are %v, want one", names)
		}
		return nil
	})
	return names[0]
}

// markState puts a key in the state ConfigMap as holdfast would, and returns a check that it is still there.
func (c *cluster) markState(t *testing.T, namespace string) (check func()) {
	t.Helper()
	c.kubectl(t, "-n", namespace, "patch", "configmap", "holdfast-state", "-p", `{"data": {"mark": "kept"}}`)
	return func() {
		t.Helper()
		if got := c.kubectl(t, "-n", namespace, "get", "configmap", "holdfast-state", "-o", "jsonpath={.data.mark}"); got != "kept" {
			t.Error("the state ConfigMap lost its data")
		}
	}
}

// testUpgradeFromRelease runs the commands of CHANGELOG.md as they are written there, forward and back.
func (c *cluster) testUpgradeFromRelease(t *testing.T) {
	const namespace = "kube-system"
	release := setting(t, "PREVIOUS_RELEASE", "the folder that make previous-archive fills")
	previous := c.load(t, "PREVIOUS_IMAGE", "previous-archive", release+"/bin/holdfast.tar")
	file := filepath.Join(t.TempDir(), "values.json")
	writeJSON(t, file, values{Image: previous, Args: c.kubeletFlags})
	c.helm(t, "install", "holdfast", release+"/deploy/chart", "-n", namespace, "-f", file, "--set", everyFeature)
	t.Cleanup(func() { c.helm(t, "uninstall", "holdfast", "-n", namespace, "--wait") })
	c.logOnFailure(t, namespace)

	checkState := c.markState(t, namespace)
	commands := c.blocksOf(t, "CHANGELOG.md", "How to upgrade", "sh")
	for step, want := range []image{c.image, previous} {
		old := c.onlyPod(t, namespace)
		c.withoutGap(t, func() {
			c.shell(t, "", commands[step])
			c.kubectl(t, "-n", namespace, "wait", "--for=delete", "--timeout=90s", "pod/"+old)
		})
		checkState()
		got := c.kubectl(t, "-n", namespace, "get", "pod", c.onlyPod(t, namespace), "-o", "jsonpath={.spec.containers[0].image}")
		if got != want.Repository+":"+want.Tag {
			t.Errorf("holdfast runs %s, want %v, after:\n%s", got, want, commands[step])
		}
	}
}

func (c *cluster) testRollingUpgrade(t *testing.T) {
	old := c.onlyPod(t, home)
	checkState := c.markState(t, home)
	c.withoutGap(t, func() {
		// A common label changes every object, the state ConfigMap among them.
		c.helm(t, "upgrade", "holdfast", "deploy/chart", "-n", home, "--reuse-values", "--set", "commonLabels.revision=second")
		checkState()
		c.kubectl(t, "-n", home, "wait", "--for=delete", "--timeout=90s", "pod/"+old)
	})
}

func (c *cluster) testWrongCA(t *testing.T) {
	// Well past the 10 s after which holdfast is otherwise ready without values.
	const stall = 20 * time.Second

	old := c.onlyPod(t, home)
	c.withoutGap(t, func() {
		// holdfast's own certificate is a valid one that has signed no kubelet's.
		c.helm(t, "upgrade", "holdfast", "deploy/chart", "-n", home, "--reuse-values",
			"--set", "args={--kubelet-certificate-authority=/etc/holdfast/tls/tls.crt},podLabels.ca=wrong")
		defer c.helm(t, "rollback", "holdfast", "-n", home)

		var pod corev1.Pod
		eventually(t, time.Minute, func() error {
			pods, err := get[corev1.PodList](c, "pods", "-n", home, "-l", "ca=wrong")
			must(t, err)
			if len(pods.Items) != 1 || len(pods.Items[0].Status.ContainerStatuses) != 1 {
				return fmt.Errorf("%d new pods, none with a container", len(pods.Items))
			}
			pod = pods.Items[0]
			status := pod.Status.ContainerStatuses[0]
			if status.Ready || status.RestartCount > 0 {
				t.Fatalf("the new pod should run unready, but has ready=%t and %d restarts", status.Ready, status.RestartCount)
			}
			if running := status.State.Running; running == nil || time.Since(running.StartedAt.Time) < stall {
				return fmt.Errorf("the new pod has not run for %v: %v", stall, &status.State)
			}
			return nil
		})
		if logs := c.kubectl(t, "-n", home, "logs", pod.Name); !strings.Contains(logs, "--kubelet-certificate-authority") {
			t.Errorf("the stalled pod's log does not name the flag to change:\n%s", logs)
		}
		if report, err := c.try("", filepath.Join(c.root, "bin/holdfast"), "doctor"); err == nil || !strings.Contains(report, "Rollout: stalled") || !strings.Contains(report, "UntrustedCertificate") {
			t.Errorf("doctor gives %v, and:\n%s", err, report)
		}
	})
	if now := c.onlyPod(t, home); now != old {
		t.Errorf("after the rollback the pod is %s, want %s still", now, old)
	}
}
