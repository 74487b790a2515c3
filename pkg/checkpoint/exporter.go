package checkpoint

import (
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// savedExporter is a storage.ExporterNote, in format 1.
type savedExporter struct {
	Node   string `json:"node"`
	UID    string `json:"uid"`
	BootID string `json:"bootID,omitempty"`

	HostName     string `json:"hostName,omitempty"`
	UptimeMillis int64  `json:"uptimeMillis"`
	Seen         int64  `json:"seen"` // milliseconds since the epoch, on the saver's clock
	MemoryOffset *int64 `json:"memoryOffset,omitempty"`
	Cores        int    `json:"cores,omitempty"`
	CPUDiffers   bool   `json:"cpuDiffers,omitempty"`
}

func saveExporter(node *cluster.Node, note storage.ExporterNote) savedExporter {
	saved := savedExporter{
		Node: node.Name, UID: node.UID, BootID: node.BootID,
		HostName: note.Machine.HostName, UptimeMillis: note.Machine.Uptime.Milliseconds(), Seen: note.Machine.Seen.UnixMilli(),
		Cores: note.Cores, CPUDiffers: note.CPUDiffers,
	}
	if note.MemoryOffset.Reported {
		saved.MemoryOffset = new(int64(note.MemoryOffset.Value))
	}
	return saved
}

func (e *savedExporter) load() storage.ExporterNote {
	note := storage.ExporterNote{
		Machine: source.Machine{HostName: holdfast.Printable(e.HostName), Uptime: time.Duration(e.UptimeMillis) * time.Millisecond, Seen: time.UnixMilli(e.Seen)},
		Cores:   e.Cores, CPUDiffers: e.CPUDiffers,
	}
	if e.MemoryOffset != nil {
		note.MemoryOffset = source.Reported(float64(*e.MemoryOffset))
	}
	return note
}
