package health

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

func TestAHangNamesTheKnownDeadlock(t *testing.T) {
	for system, want := range map[string]bool{
		"windows containerd://1.7.16": true, "windows containerd://1.7.9": true, "windows containerd://1.6.21+azure": true,
		"windows containerd://1.7.17": false, "windows containerd://1.7.17-k3s1": false, "windows containerd://2.0.0": false,
		"windows containerd://Unknown": false, "windows docker://1.7.1": false, "windows ": false, "linux containerd://1.7.16": false,
	} {
		var node corev1.Node
		node.Status.NodeInfo.OperatingSystem, node.Status.NodeInfo.ContainerRuntimeVersion, _ = strings.Cut(system, " ")
		status := source.Status{PingedSince: time.Now()}
		status.Of(status.Primary).Failure = &source.Failure{Cause: holdfast.CauseHung}
		store := storage.NewStore(storage.Policy{})
		d := NewTracker(store).Assess(store.Open(cluster.SlimNode(&node)).Load().WithStatus(status), time.Now()).Diagnose(nil)
		if d.Cause != holdfast.CauseHung || strings.Contains(d.Explanation, "deadlock") != want {
			t.Errorf("on %q the finding is %+v", system, d.Finding)
		}
	}
}
