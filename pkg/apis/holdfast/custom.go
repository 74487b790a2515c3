package holdfast

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Custom is the custom metrics API, which holdfast serves for pods under --custom-metrics.
var Custom = schema.GroupVersion{Group: "custom.metrics.k8s.io", Version: "v1beta2"}

// The metrics that holdfast serves in Custom. Its discovery lists each as "pods/" and the name.
const (
	// CPUUtilization and MemoryUtilization are in percent of the request.
	CPUUtilization    = "holdfast_cpu_utilization"
	MemoryUtilization = "holdfast_memory_utilization"
	// CPUUsage is in cores, and MemoryUsage in bytes.
	CPUUsage    = "holdfast_cpu_usage"
	MemoryUsage = "holdfast_memory_usage"
)

// ContainerLabel is the label by which a metric's selector picks one container of each pod.
const ContainerLabel = "container"
