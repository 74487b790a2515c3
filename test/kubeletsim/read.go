package kubeletsim

import "time"

// read returns the stats as the kubelet has them, with the flaws of its
// operating system but before any Edit. The caller holds mu.
func (k *Kubelet) read(now time.Time) *Stats {
	offset := k.faults.ClockOffset
	if k.frozen != nil {
		stats := k.frozen.clone()
		stats.Now = now.Add(offset)
		return stats
	}
	k.machine.catchUp(now, offset)
	stats := &Stats{Now: now.Add(offset), Node: k.machine.last, Pods: make([]PodStats, 0, len(k.pods))}
	if stats.Node.Time.IsZero() {
		stats.Node.Time = stats.Now
	}
	for _, p := range k.pods {
		if containers := p.read(now, offset); len(containers) > 0 {
			stats.Pods = append(stats.Pods, PodStats{
				Namespace: p.spec.Namespace, Name: p.spec.Name, UID: p.kubeletUID(), Start: p.started, Containers: containers,
			})
		}
	}
	if k.spec.Windows {
		k.addWindowsFlaws(stats)
	}
	return stats
}

func (p *pod) read(now time.Time, clockOffset time.Duration) []ContainerStats {
	containers := make([]ContainerStats, 0, len(p.containers))
	for i := range p.containers {
		c := &p.containers[i]
		c.meter.catchUp(now, clockOffset)
		switch {
		case c.spec.State == Running && !c.meter.last.Time.IsZero():
			containers = append(containers, ContainerStats{c.spec.Name, c.meter.last})
		case c.spec.State != Running && c.spec.Lingers:
			containers = append(containers, ContainerStats{c.spec.Name, Sample{Time: now.Add(clockOffset), Start: c.meter.last.Start}})
		}
	}
	return containers
}

func (k *Kubelet) addWindowsFlaws(stats *Stats) {
	stats.EachSample(func(s *Sample) { s.Omit |= Swap })

	// Every ten seconds the kubelet adds one second's worth to the node's counter.
	stats.Node.CPUSeconds /= 10

	// A container's gauge covers the time since anyone last asked, which can be
	// next to none. Real nodes have shown both of these values.
	gauge := [...]float64{0, 22}[k.counts.Requests[Summary]%2]
	for _, pod := range stats.Pods {
		for i := range pod.Containers {
			if c := &pod.Containers[i]; c.CPUSeconds > 0 {
				c.CPUCores = gauge
			}
		}
	}
}
