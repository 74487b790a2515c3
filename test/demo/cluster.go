package main

import "github.com/holdfast-metrics/holdfast/test/kubeletsim"

// The demo wedges these two nodes. Only the second has windows_exporter.
const heldNode, liveNode = "win-1", "win-2"

func cluster() []kubeletsim.Node {
	return []kubeletsim.Node{
		{Name: "linux-1", Load: load(0.85, 3100), Pods: []kubeletsim.Pod{pod("api", 0.31, 420), pod("cache", 0.12, 1024)}},
		{Name: "linux-2", Load: load(1.4, 5200), Pods: []kubeletsim.Pod{pod("worker", 0.95, 2300)}},
		{Name: heldNode, Windows: true, Load: load(1.87, 6400), Pods: []kubeletsim.Pod{pod("billing", 0.6, 900), pod("iis-a", 0.25, 310)}},
		{Name: liveNode, Windows: true, Load: load(0.62, 4100), Pods: []kubeletsim.Pod{pod("iis-b", 0.24, 305)}},
	}
}

func pod(name string, cores, mebibytes float64) kubeletsim.Pod {
	return kubeletsim.Pod{Name: name, Containers: []kubeletsim.Container{{Name: "app", Load: load(cores, mebibytes)}}}
}

func load(cores, mebibytes float64) kubeletsim.Load {
	return kubeletsim.Load{Cores: cores, Memory: mebibytes * kubeletsim.MiB}
}
