package exportersim

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

func (s *scrape) collect(collector string) {
	fails := slices.Contains(s.faults.Failing, collector)
	timesOut := collector == "container" && (s.faults.HungContainers || s.faults.HungNetwork)
	gauge := map[bool]float64{true: 1}
	switch {
	case fails:
	case s.Windows:
		s.collectWindows(collector)
	default:
		s.collectLinux(collector)
	}
	if !s.Windows {
		s.line(fmt.Sprintf("node_scrape_collector_success{collector=%q}", collector), gauge[!fails])
		return
	}
	s.line(fmt.Sprintf("windows_exporter_collector_success{collector=%q}", collector), gauge[!fails && !timesOut])
	s.line(fmt.Sprintf("windows_exporter_collector_timeout{collector=%q}", collector), gauge[timesOut])
}

func (s *scrape) line(name string, value float64) { s.series = append(s.series, series{name, value}) }

// cores spreads the machine's work evenly. shares says how much of it each mode has, and the rest of the uptime is idle.
func (s *scrape) cores(seriesFormat string, shares map[string]float64) {
	for core := range int(s.Cores) + s.faults.AddedCores {
		busy, online := (s.CPUSeconds+s.faults.OtherWork*s.Uptime.Seconds())/s.Cores, s.Uptime.Seconds()+s.drift
		if core >= int(s.Cores) {
			busy, online = 0, s.faultsAge
		}
		s.line(fmt.Sprintf(seriesFormat, core, "idle"), online-busy)
		for _, mode := range slices.Sorted(maps.Keys(shares)) {
			s.line(fmt.Sprintf(seriesFormat, core, mode), shares[mode]*busy)
		}
		if !s.Windows {
			s.line(fmt.Sprintf(seriesFormat, core, "steal"), s.stolen)
		}
	}
}

func (s *scrape) collectWindows(collector string) {
	// The kubelet's figure leaves out what the kernel and shared pages take.
	available := s.MemoryBytes - s.Memory - 1500*kubeletsim.MiB
	switch collector {
	case "cpu":
		// dpc and interrupt are parts of privileged.
		s.cores(`windows_cpu_time_total{core="0,%d",mode=%q}`, map[string]float64{"user": 0.7, "privileged": 0.3, "dpc": 0.1, "interrupt": 0.1})
	case "container":
		s.collectContainers()
	case "memory":
		s.line("windows_memory_available_bytes", available)
	case "cs":
		s.line(fmt.Sprintf(`windows_cs_hostname{domain="",fqdn=%[1]q,hostname=%[1]q}`, s.hostName), 1)
	case "os":
		if s.version >= 29 {
			s.line(fmt.Sprintf(`windows_os_hostname{domain="",fqdn=%[1]q,hostname=%[1]q}`, s.hostName), 1)
		}
		if s.version <= 30 {
			s.line("windows_os_physical_memory_free_bytes", available)
		}
	}
}

func (s *scrape) collectContainers() {
	containers := s.Containers
	if s.faults.HungContainers {
		containers = containers[:len(containers)/2]
	}
	if s.version <= 30 {
		containers = append(containers, kubeletsim.RunningContainer{ID: "5a4db0c5", CPUSeconds: 1.5, Memory: 30 * kubeletsim.MiB}) // a pause container
	}
	for _, c := range containers {
		labels := fmt.Sprintf(`{container=%q,container_id="containerd://%s",namespace=%q,pod=%q}`, c.Name, c.ID, c.Namespace, c.Pod)
		if s.version <= 30 {
			labels = fmt.Sprintf(`{container_id="containerd://%s"}`, c.ID)
		}
		privateWorkingSet := c.Memory
		if slices.Contains(s.faults.HostProcess, c.Name) {
			if s.version <= 30 {
				continue
			}
			privateWorkingSet = 0
		}
		s.line("windows_container_cpu_usage_seconds_total"+labels, c.CPUSeconds)
		s.line("windows_container_memory_usage_commit_bytes"+labels, 1.5*c.Memory)
		s.line("windows_container_memory_usage_private_working_set_bytes"+labels, privateWorkingSet)
	}
}

func (s *scrape) collectLinux(collector string) {
	switch collector {
	case "cpu":
		s.cores(`node_cpu_seconds_total{cpu="%d",mode=%q}`, map[string]float64{"user": 0.6, "nice": 0.1, "system": 0.2, "irq": 0.05, "softirq": 0.05, "iowait": 0})
	case "meminfo":
		const inactive, buffers = kubeletsim.GiB, 4 * kubeletsim.MiB
		seen := s.Memory - s.faults.UnseenMemory
		anonymous := math.Floor(seen / 2)
		s.line("node_memory_AnonPages_bytes", anonymous)
		s.line("node_memory_Buffers_bytes", buffers)
		s.line("node_memory_Cached_bytes", seen-anonymous-buffers+inactive)
		s.line("node_memory_Inactive_file_bytes", inactive)
		s.line("node_memory_MemAvailable_bytes", s.MemoryBytes-anonymous)
		s.line("node_memory_MemTotal_bytes", s.MemoryBytes)
	case "uname":
		s.line(fmt.Sprintf(`node_uname_info{machine="x86_64",nodename=%q,sysname="Linux"}`, s.hostName), 1)
	}
}
