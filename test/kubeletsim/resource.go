package kubeletsim

import "time"

const scrapeErrorHelp = "1 if there was an error while getting container metrics, 0 otherwise"

// resourceFamilies lays out /metrics/resource. Nil stats stand for a runtime error.
func resourceFamilies(stats *Stats) []family {
	if stats == nil {
		return []family{constant("resource_scrape_error", "[STABLE] "+scrapeErrorHelp, 1)}
	}
	node := []series{{sample: stats.Node}}
	var pods, containers []series
	for _, pod := range stats.Pods {
		pods = append(pods, series{labelPairs("namespace", pod.Namespace, "pod", pod.Name), pod.total()})
		for _, c := range pod.Containers {
			containers = append(containers, series{labelPairs("container", c.Name, "namespace", pod.Namespace, "pod", pod.Name), c.Sample})
		}
	}
	const notWindows = " in bytes. Reported only on non-windows systems"
	return []family{
		{"container_cpu_usage_seconds_total", "[STABLE] Cumulative cpu time consumed by the container in core-seconds", containers, counterColumn()},
		{"container_memory_working_set_bytes", "[STABLE] Current working set of the container in bytes", containers, memoryColumn()},
		{"container_start_time_seconds", "[STABLE] Start time of the container since unix epoch in seconds", containers, startColumn(time.Nanosecond)},
		{"container_swap_limit_bytes", "[ALPHA] Current amount of the container swap limit" + notWindows, containers, zeroColumn(Swap)},
		{"container_swap_usage_bytes", "[ALPHA] Current amount of the container swap usage" + notWindows, containers, swapColumn()},
		{"node_cpu_usage_seconds_total", "[STABLE] Cumulative cpu time consumed by the node in core-seconds", node, counterColumn()},
		{"node_memory_working_set_bytes", "[STABLE] Current working set of the node in bytes", node, memoryColumn()},
		{"node_swap_usage_bytes", "[ALPHA] Current swap usage of the node" + notWindows, node, swapColumn()},
		{"pod_cpu_usage_seconds_total", "[STABLE] Cumulative cpu time consumed by the pod in core-seconds", pods, counterColumn()},
		{"pod_memory_working_set_bytes", "[STABLE] Current working set of the pod in bytes", pods, memoryColumn()},
		{"pod_swap_usage_bytes", "[ALPHA] Current amount of the pod swap usage" + notWindows, pods, swapColumn()},
		constant("resource_scrape_error", "[STABLE] "+scrapeErrorHelp, 0),
	}
}
