package kubeletsim

import "time"

// Machine is what really happens on a node at one instant, whatever its kubelet says. Exporters report it.
type Machine struct {
	Windows bool
	// Cores and MemoryBytes are the capacity. CPUSeconds counts since the boot, and Memory is the working set.
	Cores, MemoryBytes, CPUSeconds, Memory float64
	Uptime                                 time.Duration
	// Containers are those that run.
	Containers []RunningContainer
}

// RunningContainer is one container of a Machine.
type RunningContainer struct {
	// ID has no prefix.
	ID, Namespace, Pod, Name string
	CPUSeconds, Memory       float64
	Age                      time.Duration
}

// Machine returns the truth about the node now.
func (k *Kubelet) Machine() Machine {
	k.mu.Lock()
	defer k.mu.Unlock()
	now := time.Now()
	m := Machine{
		Windows: k.spec.Windows, Cores: k.spec.Cores, MemoryBytes: k.spec.MemoryBytes,
		CPUSeconds: k.machine.counterAt(now), Memory: k.machine.load.Memory, Uptime: now.Sub(k.booted),
	}
	for _, p := range k.pods {
		for i := range p.containers {
			if c := &p.containers[i]; c.spec.State == Running {
				m.Containers = append(m.Containers, RunningContainer{
					ID: containerID(p.kubeletUID(), c.spec.Name, c.meter.last.Start), Namespace: p.spec.Namespace, Pod: p.spec.Name, Name: c.spec.Name,
					CPUSeconds: c.meter.counterAt(now), Memory: c.meter.load.Memory, Age: now.Sub(c.meter.last.Start),
				})
			}
		}
	}
	return m
}
