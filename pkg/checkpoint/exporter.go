package checkpoint

import (
	"slices"
	"strings"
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

// adoptExporters hands the store the notes of the machines that still run.
func (c *Checkpoint) adoptExporters(stored []savedExporter, now time.Time) {
	for _, saved := range stored {
		if node := c.cluster.Node(saved.Node); node != nil && node.SameBoot(saved.UID, saved.BootID) {
			c.store.RestoreExporterNote(node, saved.load(), now)
		}
	}
}

// exportersToSave returns the notes of the nodes that are in trouble. At exit it returns
// those of all nodes, since a kubelet may have just failed, or fail before the next process asks it.
func (c *Checkpoint) exportersToSave(stored []savedExporter, exiting bool, now time.Time) (notes []savedExporter) {
	byNode := map[string]savedExporter{}
	for _, saved := range stored {
		byNode[saved.Node] = saved
	}
	for _, snapshot := range c.store.All() {
		note := snapshot.ExporterNote()
		if note.Machine.Seen.IsZero() || !exiting && snapshot.Condition(now).Normal() {
			continue
		}
		// The stored note stays unless ours is newer, so that replicas do not rewrite each other.
		newest := saveExporter(snapshot.Node, note)
		if theirs := byNode[newest.Node]; snapshot.Node.SameBoot(theirs.UID, theirs.BootID) && theirs.Seen >= newest.Seen {
			newest = theirs
		}
		notes = append(notes, newest)
	}
	slices.SortFunc(notes, func(a, b savedExporter) int { return strings.Compare(a.Node, b.Node) })
	return notes
}
