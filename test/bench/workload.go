package main

import (
	"fmt"
	"hash/crc32"
	"time"

	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

const (
	podsPerNamespace  = 3000
	podsPerDeployment = 10

	// refresh gives every cgroup a new sample each 7 to 14 s, so that no round
	// repeats the one before. A repeat would spare both servers work, and would
	// put off metrics-server's first values by a round.
	refresh = 7 * time.Second
)

// workload is the shape of the cluster. Nodes and pods are numbered from 0, and
// all else follows from the number. Pods are dealt to the nodes in turn, so
// that a Deployment is spread as a scheduler would spread it.
type workload struct {
	nodes, podsPerNode int
}

func (w workload) pods() int { return w.nodes * w.podsPerNode }

// deployments counts only those that have all their pods.
func (w workload) deployments() int { return w.pods() / podsPerDeployment }

func (w workload) nodeOf(pod int) int { return pod % w.nodes }

func (w workload) node(n int) kubeletsim.Node {
	node := kubeletsim.Node{
		Name:         nodeName(n),
		Windows:      isWindows(n),
		Load:         kubeletsim.Load{Cores: 0.2, Memory: kubeletsim.GiB}, // the system's own
		Refresh:      refresh,
		FullCadvisor: true,
	}
	for i := n; i < w.pods(); i += w.nodes {
		pod := w.pod(i, 0)
		node.Pods = append(node.Pods, pod)
		for _, c := range pod.Containers {
			node.Load.Cores += c.Load.Cores
			node.Load.Memory += c.Load.Memory
		}
	}
	node.Cores, node.MemoryBytes = 2*node.Load.Cores, 2*node.Load.Memory
	return node
}

// pod describes pod i after it has been replaced so many times.
func (w workload) pod(i, replacements int) kubeletsim.Pod {
	deployment := i / podsPerDeployment
	app := appName(deployment)
	templateHash := fmt.Sprintf("%010x", hash(app))
	name := fmt.Sprintf("%s-%s-%04x%d", app, templateHash, hash(fmt.Sprint(i))>>16, i%podsPerDeployment)
	if replacements > 0 {
		name += fmt.Sprint("r", replacements)
	}
	pod := kubeletsim.Pod{
		Namespace:  namespaceOf(deployment),
		Name:       name,
		Labels:     map[string]string{"app": app, "pod-template-hash": templateHash},
		Containers: []kubeletsim.Container{{Name: "app", Load: load(name)}},
	}
	// Sidecars alternate both along a Deployment and on each node.
	if (w.nodeOf(i)+i/w.nodes)%2 == 1 {
		pod.Containers = append(pod.Containers, kubeletsim.Container{Name: "sidecar", Kind: kubeletsim.Sidecar, Load: load(name + "/sidecar")})
	}
	return pod
}

func nodeName(n int) string { return fmt.Sprintf("node-%04d", n) }

func appName(deployment int) string { return fmt.Sprintf("app-%05d", deployment) }

func namespaceOf(deployment int) string {
	return fmt.Sprintf("team-%02d", deployment*podsPerDeployment/podsPerNamespace)
}

const firstWindowsNode = 9

func isWindows(node int) bool { return node%10 == firstWindowsNode }

// hangs picks the storm's victims: a fifth of the Linux nodes, and of the Windows ones.
func hangs(node int) bool { return (node+node/10)%5 == 0 }

// load is 10 to 110 millicores and 16 to 272 MiB. The figures are not round,
// or replies would compress far better than real ones.
func load(container string) kubeletsim.Load {
	const pageBytes = 4096
	h := hash(container)
	return kubeletsim.Load{
		Cores:  0.01 + 0.1*float64(h)/(1<<32),
		Memory: 16*kubeletsim.MiB + pageBytes*float64(uint16(h)),
	}
}

func hash(s string) uint32 { return crc32.ChecksumIEEE([]byte(s)) }
