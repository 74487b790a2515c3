package faults

import (
	"testing"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/scraper"
	sim "github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

// cgroupPaths has the format of a container's cgroup for each runtime and cgroup driver.
func cgroupPaths() map[string]string {
	const slice = "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod%[1]s.slice"
	return map[string]string{
		"docker or containerd, cgroupfs": "/kubepods/burstable/pod%[1]s/%[2]s",
		"CRI-O, cgroupfs":                "/kubepods/burstable/pod%[1]s/crio-%[2]s",
		"docker, systemd":                slice + "/docker-%[2]s.scope",
		"containerd, systemd":            slice + "/cri-containerd-%[2]s.scope",
		"CRI-O, systemd":                 slice + "/crio-%[2]s.scope",
		"containerd, mixed drivers":      "/system.slice/containerd.service/kubepods-burstable-pod%[1]s.slice:cri-containerd:%[2]s",
	}
}

func unlabelled(path string) sim.ReplyFault {
	return sim.ReplyFault{Edit: func(s *sim.Stats) { s.UnlabelledCgroup = path }}
}

func TestCadvisorWithNoLabels(t *testing.T) {
	for name, path := range cgroupPaths() {
		hung := sim.Faults{Runtime: sim.Hung, Replies: []sim.ReplyFault{unlabelled(path)}}
		run(t, name, func(r *rig) {
			r.warmUp()
			r.SetFaults(hung)
			r.expect(2*time.Minute, nodeFresh, podFresh)
			node, pod := r.triple()
			r.wait(4 * round)
			r.expect(time.Minute, node, pod)

			r.Restart("default", "web", "app")
			r.wait(staleAfter + round)
			r.expect(time.Minute, podHeld) // its new ID is unknown
			r.report()
			r.wait(3 * round)
			r.expect(time.Minute, pod)
		})
		run(t, name+", hung before holdfast starts", func(r *rig) {
			r.wait(3 * round)
			r.expect(time.Minute, nodeFresh, podFresh)
		}, func(node *sim.Node, _ *scraper.Config) { node.Faults = hung })
	}
}
