package holdfast

// The columns of the tables of nodes and pods. Only nodes have the last two.
const (
	ColumnName     = "Name"
	ColumnCPU      = "CPU"
	ColumnMemory   = "Memory"
	ColumnWindow   = "Window"
	ColumnAge      = "Age"
	ColumnStatus   = "Status"
	ColumnNode     = "Node"
	ColumnSource   = "Source"
	ColumnProblem  = "Problem"
	ColumnExporter = "Exporter"
)

// ColumnSource has one of these while the kubelet's own stats work. Any other source is standing in for them.
const (
	SourceResource = "resource"
	SourceSummary  = "summary"
)
