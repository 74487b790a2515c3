package kubeletsim

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// cadvisorFamilies lays out /metrics/cadvisor. Nil stats stand for an error.
func (k *Kubelet) cadvisorFamilies(stats *Stats) []family {
	failed := 0.0
	if stats == nil {
		failed = 1
	}
	families := []family{
		constant("cadvisor_version_info", "A metric with a constant '1' value labeled by versions.", 1, "cadvisorVersion", "", "kernelVersion", "6.1.0"),
		constant("container_scrape_error", scrapeErrorHelp, failed),
		constant("machine_cpu_cores", "Number of logical CPU cores.", k.spec.Cores),
		constant("machine_memory_bytes", "Amount of memory installed on the machine.", k.spec.MemoryBytes),
		constant("machine_scrape_error", "1 if there was an error while getting machine metrics, 0 otherwise.", 0),
	}
	if stats == nil || k.spec.Windows {
		return families
	}
	groups := cgroups(stats)
	families = append(families,
		family{"container_cpu_usage_seconds_total", "Cumulative cpu time consumed in seconds.", withLabel(groups, "cpu", "total"), counterColumn()},
		family{"container_memory_swap", "Container swap usage in bytes.", groups, swapColumn()},
		family{"container_memory_working_set_bytes", "Current working set in bytes.", groups, memoryColumn()},
		family{"container_start_time_seconds", "Start time of the container since unix epoch in seconds.", groups, startColumn(time.Second)},
	)
	if k.spec.FullCadvisor {
		families = append(families, ballast(groups)...)
	}
	slices.SortFunc(families, func(a, b family) int { return strings.Compare(a.name, b.name) })
	return families
}

// cgroups lists what cAdvisor watches: the root, the parent of all pods, and for
// each pod its own cgroup, its pause container and its containers.
func cgroups(stats *Stats) []series {
	allPods := stats.Node
	allPods.CPUSeconds /= 2
	allPods.Memory /= 2
	groups := []series{cgroup("/", "", "", &PodStats{}, "", stats.Node), cgroup("/kubepods", "", "", &PodStats{}, "", allPods)}
	for _, pod := range stats.Pods {
		path, total := "/kubepods/burstable/pod"+pod.UID, pod.total()
		pauseID := containerID(pod.UID, "", pod.Start)
		pause := Sample{Time: total.Time, Start: pod.Start, CPUSeconds: 0.03, Memory: 224 << 10}
		if stats.UnlabelledCgroup != "" {
			groups = append(groups, unlabelled(stats.UnlabelledCgroup, &pod, pauseID, pause)...)
			continue
		}
		groups = append(groups,
			cgroup(path, "", "", &pod, "", total),
			cgroup(path+"/"+pauseID, "localhost/pause:1", pauseID, &pod, "", pause))
		for _, c := range pod.Containers {
			id := containerID(pod.UID, c.Name, c.Start)
			groups = append(groups, cgroup(path+"/"+id, image, id, &pod, c.Name, c.Sample))
		}
	}
	return groups
}

// unlabelled lists a pod's pause container and its containers, as cAdvisor does when it cannot ask the runtime about them.
func unlabelled(format string, pod *PodStats, pauseID string, pause Sample) (groups []series) {
	add := func(format, id string, sample Sample) {
		groups = append(groups, cgroup(fmt.Sprintf(format, pod.UID, id), "", "", &PodStats{}, "", sample))
	}
	add(format, pauseID, pause)
	for _, c := range pod.Containers {
		id := containerID(pod.UID, c.Name, c.Start)
		add(format, id, c.Sample)
		if strings.Contains(format, "crio-") { // CRI-O has a monitor beside each container
			add(strings.Replace(format, "crio-", "crio-conmon-", 1), id, pause)
		}
	}
	return groups
}

func cgroup(path, image, id string, pod *PodStats, container string, sample Sample) series {
	return series{labelPairs("container", container, "id", path, "image", image, "name", id, "namespace", pod.Namespace, "pod", pod.Name), sample}
}

// withLabel repeats each series once for every value of one more label, which follows "container".
func withLabel(groups []series, name string, values ...string) []series {
	labelled := make([]series, 0, len(groups)*len(values))
	for _, group := range groups {
		for _, value := range values {
			labelled = append(labelled, series{slices.Concat(group.labels[:1], labelPairs(name, value), group.labels[1:]), group.sample})
		}
	}
	return labelled
}

// ballast returns the families that make a real body some 50 kB a container.
func ballast(groups []series) []family {
	const help = "Carries no usage, and reads 0 in the simulator."
	families := []family{
		{"container_memory_failures_total", help, withLabel(groups, "failure_type", "pgfault", "pgmajfault", "pgfault_hierarchy", "pgmajfault_hierarchy"), zeroColumn(0)},
		{"container_tasks_state", help, withLabel(groups, "state", "iowaiting", "running", "sleeping", "stopped", "uninterruptible"), zeroColumn(0)},
	}
	for name := range strings.FieldsSeq(`
		cpu_cfs_periods_total cpu_cfs_throttled_periods_total cpu_cfs_throttled_seconds_total
		cpu_load_average_10s cpu_load_d_average_10s cpu_system_seconds_total cpu_user_seconds_total
		file_descriptors fs_inodes_free fs_inodes_total fs_io_current fs_limit_bytes fs_reads_total
		fs_usage_bytes fs_writes_total last_seen memory_cache memory_failcnt memory_kernel_usage
		memory_mapped_file memory_max_usage_bytes memory_rss memory_total_active_file_bytes
		memory_total_inactive_file_bytes memory_usage_bytes network_receive_bytes_total
		network_receive_errors_total network_receive_packets_total network_transmit_bytes_total
		network_transmit_errors_total network_transmit_packets_total oom_events_total
		pressure_cpu_stalled_seconds_total pressure_cpu_waiting_seconds_total
		pressure_io_stalled_seconds_total pressure_io_waiting_seconds_total
		pressure_memory_stalled_seconds_total pressure_memory_waiting_seconds_total processes sockets
		spec_cpu_period spec_cpu_quota spec_cpu_shares spec_memory_limit_bytes
		spec_memory_reservation_limit_bytes spec_memory_swap_limit_bytes threads threads_max ulimits_soft`) {
		families = append(families, family{"container_" + name, help, groups, zeroColumn(0)})
	}
	return families
}
