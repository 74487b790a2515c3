package exportersim

import (
	"fmt"
	"math"

	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

func (s *scrape) collect(collector string) {
	if !s.Windows {
		s.collectLinux(collector)
		s.line(fmt.Sprintf("node_scrape_collector_success{collector=%q}", collector), 1)
		return
	}
	s.collectWindows(collector)
	timedOut := 0.0
	if collector == "container" && s.faults.HungContainers {
		timedOut = 1
	}
	s.line(fmt.Sprintf("windows_exporter_collector_success{collector=%q}", collector), 1-timedOut)
	s.line(fmt.Sprintf("windows_exporter_collector_timeout{collector=%q}", collector), timedOut)
}

func (s *scrape) line(series string, value float64) { fmt.Fprintf(&s.body, "%s %g\n", series, value) }

// cores spreads the machine's work evenly. shares says how much of it each mode has, and the rest of the uptime is idle.
func (s *scrape) cores(seriesFormat string, shares map[string]float64) {
	busy := s.CPUSeconds / s.Cores
	for core := range int(s.Cores) {
		s.line(fmt.Sprintf(seriesFormat, core, "idle"), s.Uptime.Seconds()-busy)
		for mode, share := range shares {
			s.line(fmt.Sprintf(seriesFormat, core, mode), share*busy)
		}
	}
}

func (s *scrape) collectWindows(collector string) {
	// The kubelet's figure leaves out what the kernel and shared pages take.
	available := s.MemoryBytes - s.Memory - 1500*kubeletsim.MiB
	switch {
	case collector == "cpu":
		// dpc and interrupt are parts of privileged.
		s.cores(`windows_cpu_time_total{core="0,%d",mode=%q}`, map[string]float64{"user": 0.7, "privileged": 0.3, "dpc": 0.1, "interrupt": 0.1})
	case collector == "container":
		s.collectContainers()
	case collector == "memory" && !s.faults.IgnoresFilter:
		s.line("windows_memory_available_bytes", available)
	case collector == "os" && !s.faults.IgnoresFilter:
		s.line(fmt.Sprintf(`windows_os_hostname{domain="",fqdn=%[1]q,hostname=%[1]q}`, s.hostName), 1)
	case collector == "os":
		s.line(fmt.Sprintf(`windows_cs_hostname{domain="",fqdn=%[1]q,hostname=%[1]q}`, s.hostName), 1)
		s.line("windows_os_physical_memory_free_bytes", available)
	}
}

func (s *scrape) collectContainers() {
	containers := s.Containers
	if s.faults.HungContainers {
		containers = containers[:len(containers)/2]
	}
	if s.faults.IDsOnly {
		containers = append(containers, kubeletsim.RunningContainer{ID: "5a4db0c5", CPUSeconds: 1.5, Memory: 30 * kubeletsim.MiB}) // a pause container
	}
	for _, c := range containers {
		labels := fmt.Sprintf(`{container=%q,container_id="containerd://%s",namespace=%q,pod=%q}`, c.Name, c.ID, c.Namespace, c.Pod)
		if s.faults.IDsOnly {
			labels = fmt.Sprintf(`{container_id="containerd://%s"}`, c.ID)
		}
		s.line("windows_container_cpu_usage_seconds_total"+labels, c.CPUSeconds)
		s.line("windows_container_memory_usage_commit_bytes"+labels, 1.5*c.Memory)
		s.line("windows_container_memory_usage_private_working_set_bytes"+labels, c.Memory)
	}
}

func (s *scrape) collectLinux(collector string) {
	switch collector {
	case "cpu":
		s.cores(`node_cpu_seconds_total{cpu="%d",mode=%q}`, map[string]float64{"user": 0.6, "nice": 0.1, "system": 0.2, "irq": 0.05, "softirq": 0.05, "iowait": 0, "steal": 0})
	case "meminfo":
		const inactive, buffers = kubeletsim.GiB, 4 * kubeletsim.MiB
		anonymous := math.Floor(s.Memory / 2)
		s.line("node_memory_AnonPages_bytes", anonymous)
		s.line("node_memory_Buffers_bytes", buffers)
		s.line("node_memory_Cached_bytes", s.Memory-anonymous-buffers+inactive)
		s.line("node_memory_Inactive_file_bytes", inactive)
		s.line("node_memory_MemAvailable_bytes", s.MemoryBytes-anonymous)
		s.line("node_memory_MemTotal_bytes", s.MemoryBytes)
	case "uname":
		s.line(fmt.Sprintf(`node_uname_info{machine="x86_64",nodename=%q,sysname="Linux"}`, s.hostName), 1)
	}
}
