package kubeletsim

import (
	"encoding/json"
	"io"
	"math"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	statsapi "k8s.io/kubelet/pkg/apis/stats/v1alpha1"
)

// encodeSummary writes /stats/summary?only_cpu_and_memory=true with the kubelet's own types.
func (k *Kubelet) encodeSummary(w io.Writer, stats *Stats) error {
	machine := k.containerSummary("", stats.Node)
	summary := statsapi.Summary{
		Node: statsapi.NodeStats{NodeName: k.spec.Name, StartTime: machine.StartTime, CPU: machine.CPU, Memory: machine.Memory, Swap: machine.Swap},
		Pods: make([]statsapi.PodStats, len(stats.Pods)),
	}
	// The system containers precede the node's figures and look just like them.
	system := stats.Node
	system.CPUSeconds, system.CPUCores, system.Memory = system.CPUSeconds/4, system.CPUCores/4, system.Memory/4
	summary.Node.SystemContainers = []statsapi.ContainerStats{k.containerSummary(statsapi.SystemContainerPods, system)}
	if !k.spec.Windows {
		summary.Node.SystemContainers = append(summary.Node.SystemContainers, k.containerSummary(statsapi.SystemContainerKubelet, system))
	}

	for i, pod := range stats.Pods {
		total := k.containerSummary("", pod.total())
		summary.Pods[i] = statsapi.PodStats{
			PodRef:    statsapi.PodReference{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
			StartTime: total.StartTime, CPU: total.CPU, Memory: total.Memory, Swap: total.Swap,
		}
		for _, c := range pod.Containers {
			summary.Pods[i].Containers = append(summary.Pods[i].Containers, k.containerSummary(c.Name, c.Sample))
		}
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", " ")
	return encoder.Encode(summary)
}

func (k *Kubelet) containerSummary(name string, s Sample) statsapi.ContainerStats {
	at := metav1.NewTime(s.Time)
	figure := func(f Figure, value float64) *uint64 {
		if !s.has(f) {
			return nil
		}
		return new(unsigned(value))
	}
	c := statsapi.ContainerStats{
		Name:      name,
		StartTime: metav1.NewTime(s.Start),
		CPU:       &statsapi.CPUStats{Time: at, UsageNanoCores: figure(Gauge, s.CPUCores*1e9), UsageCoreNanoSeconds: figure(Counter, s.CPUSeconds*1e9)},
		Memory:    &statsapi.MemoryStats{Time: at, WorkingSetBytes: figure(Memory, s.Memory)},
	}
	if s.has(Swap) {
		c.Swap = &statsapi.SwapStats{Time: at, SwapAvailableBytes: new(uint64), SwapUsageBytes: figure(Swap, s.Swap)}
	}
	if !k.spec.Windows {
		c.CPU.PSI, c.Memory.PSI = &statsapi.PSIStats{}, &statsapi.PSIStats{}
		c.Memory.UsageBytes, c.Memory.RSSBytes = figure(Memory, s.Memory*1.25), figure(Memory, s.Memory*0.75)
		c.Memory.PageFaults, c.Memory.MajorPageFaults = figure(Memory, s.Memory/4096), new(uint64)
	}
	return c
}

// unsigned pins down a conversion that Go leaves to the platform.
func unsigned(value float64) uint64 {
	if value >= 0 && value < math.MaxUint64 {
		return uint64(math.Round(value))
	}
	return 1 << 63
}
