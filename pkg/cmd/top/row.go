package top

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// row is a node, a pod, a container, or a total of pods.
type row struct {
	types.NamespacedName
	container, node string
	// owner is a pod's controller, or the pod itself. It is zero if that is not known.
	owner    owner
	measures measures
	marks
	// containers are a pod's own rows, if they were asked for.
	containers []*row
	// pods is set for a total.
	pods *tally
}

// marks say how far a value can be trusted. A container has its pod's.
type marks struct {
	state holdfast.State
	// age, source, status and problem are cells of holdfast's table.
	age, source, status, problem string
	timestamp                    time.Time
	annotations                  map[string]string
}

// statePartial is the state of a total that lacks some of its pods.
const statePartial holdfast.State = "Partial"

func missing(name types.NamespacedName) *row {
	return &row{NamespacedName: name, marks: marks{state: holdfast.StateMissing, status: string(holdfast.StateMissing)}}
}

// nodeInTrouble reports whether a value is fresh only because something stands in for the kubelet's own stats.
func (m *marks) nodeInTrouble() bool {
	for id := range source.Count {
		if s := source.Of(id); s.Name == m.source {
			return m.state == holdfast.StateFresh && !s.NeedsRuntime
		}
	}
	return false
}

// isWell reports whether --stale leaves the row out.
func (r *row) isWell() bool {
	if r.pods != nil {
		return r.pods.Fresh == r.pods.Count && r.pods.NodeInTrouble == 0
	}
	return r.state == holdfast.StateFresh && !r.nodeInTrouble()
}

// longStatus is the status, and what the Warning alone would tell otherwise.
func (r *row) longStatus() string {
	switch {
	case !r.nodeInTrouble():
		return r.status
	case r.problem == "":
		return "Live, but the node is in trouble"
	default:
		return "Live, but the node is in trouble (" + r.problem + ")"
	}
}

var agePart = regexp.MustCompile(`(\d+)([smhdy])`)

// ageInSeconds reads a cell such as 2d3h. A timestamp cannot give the age, because it is on the kubelet's clock.
func (m *marks) ageInSeconds() (age figure) {
	for _, part := range agePart.FindAllStringSubmatch(m.age, -1) {
		count, _ := strconv.ParseFloat(part[1], 64) // The pattern admits only digits.
		age.add(exactly(count * [...]float64{1, 60, 3600, 86400, 365 * 86400}[strings.Index("smhdy", part[2])]))
	}
	return age
}

// tally counts the pods of a total. It is part of the JSON output.
type tally struct {
	Count   int `json:"count"`
	Fresh   int `json:"fresh"`
	Stale   int `json:"stale"`
	Missing int `json:"missing"`
	// NodeInTrouble counts among the fresh ones, and WithoutMemory among the fresh and the stale.
	NodeInTrouble int `json:"nodeInTrouble"`
	WithoutMemory int `json:"withoutMemory"`
	// MissingUnknown is set if the user may not list pods, so that those without a value are not counted.
	MissingUnknown bool `json:"missingUnknown,omitempty"`
}

func (t *tally) count(pod *row) {
	t.Count++
	switch pod.state {
	case holdfast.StateFresh:
		t.Fresh++
	case holdfast.StateMissing:
		t.Missing++
	default:
		t.Stale++
	}
	if pod.nodeInTrouble() {
		t.NodeInTrouble++
	}
	if pod.state != holdfast.StateMissing && !pod.measures[memory].usage.known {
		t.WithoutMemory++
	}
}

func (t *tally) state() holdfast.State {
	switch {
	case t.Missing == t.Count:
		return holdfast.StateMissing
	case t.Missing > 0 || t.WithoutMemory > 0 || t.MissingUnknown:
		return statePartial
	case t.Stale > 0:
		return holdfast.StateStale
	default:
		return holdfast.StateFresh
	}
}

// String is a total's status: Fresh, or how many of its pods fall short of that.
func (t *tally) String() string {
	var parts []string
	tell := func(count int, what string) {
		if count > 0 {
			parts = append(parts, fmt.Sprint(count, " ", what))
		}
	}
	tell(t.Stale, "stale")
	tell(t.Missing, "missing")
	tell(t.WithoutMemory, "without memory")
	tell(t.NodeInTrouble, "live on a node in trouble")
	if t.MissingUnknown {
		parts = append(parts, "missing pods not counted")
	}
	if len(parts) == 0 {
		return string(holdfast.StateFresh)
	}
	return strings.Join(parts, ", ")
}
