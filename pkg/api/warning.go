package api

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/health"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

const (
	// maxWarningLength is where the library may start cutting a warning short.
	maxWarningLength = 255
	// maxNamedNodes is how many nodes a warning names for each kind of trouble.
	maxNamedNodes = 3
	// maxNameLength fits a cloud's host names, and leaves room for the rest of the sentence.
	maxNameLength = 100
)

// The kinds of trouble that a warning tells of, the most serious first.
const (
	staleValues = iota
	missingNode
	missingPods
	fromExporter
	fromCadvisor
	unreliableMemory
	unreliableCPU

	noteKinds
)

// clauses has a format for each kind of trouble, which takes the nodes that have it.
var clauses = [noteKinds]string{
	staleValues:      "stale metrics from %s",
	missingNode:      "no metrics from %s",
	missingPods:      "no metrics for some pods on %s",
	fromExporter:     "the kubelet is not answering on %s, so an exporter stands in",
	fromCadvisor:     "the kubelet's stats are failing on %s, so cAdvisor stands in with live values",
	unreliableMemory: "no pod memory from %s",
	unreliableCPU:    "CPU may read a tenth of the truth on %s, for want of /stats/summary (RBAC: nodes/stats)",
}

// notes gathers what a client is told about a reply. The Warning header
// made of it is the only mark that kubectl top shows.
type notes [noteKinds]nodeSet

// nodeSet counts nodes, and describes the first few.
type nodeSet struct {
	seen  map[string]struct{}
	first []string
}

// consider takes note of a candidate, which the reply shows or leaves out.
func (n *notes) consider(c *candidate, shown bool, tracker *health.Tracker, now time.Time) {
	if c.Snapshot == nil {
		return
	}
	name, value := c.NodeName(), c.view.Value
	if !shown {
		// A pod is often missing for a moment, as it starts or ends. That is not worth a word.
		if node := tracker.NodeView(c.Snapshot, now); node.Value == nil && node.Cause != holdfast.CauseVirtualNode {
			n[missingNode].add(name, func() string { return string(missingReason(node.Cause)) })
		} else if c.view.LongMissing || c.view.State == holdfast.StateWithheld {
			n[missingPods].add(name, func() string { return string(c.view.Cause.Reason()) })
		}
		return
	}
	switch {
	case c.view.State != holdfast.StateFresh:
		n[staleValues].add(name, func() string {
			return fmt.Sprintf("%s old, %s", duration.HumanDuration(value.Age(now)), c.view.Cause.Reason())
		})
	case value.Exporter() != "":
		n[fromExporter].add(name, nil)
	case !source.Of(value.Source).NeedsRuntime:
		n[fromCadvisor].add(name, nil)
	}
	if value.MemoryUnreliable {
		n[unreliableMemory].add(name, nil)
	}
	if value.CPUUnreliable {
		n[unreliableCPU].add(name, nil)
	}
}

// missingReason is the stale reason, except that a node not yet asked has given no incomplete answer.
func missingReason(cause holdfast.Cause) holdfast.Reason {
	if cause == holdfast.CauseStarting {
		return "starting"
	}
	return cause.Reason()
}

func (s *nodeSet) add(name string, detail func() string) {
	if _, seen := s.seen[name]; seen {
		return
	}
	if s.seen == nil {
		s.seen = map[string]struct{}{}
	}
	s.seen[name] = struct{}{}
	if len(s.first) == maxNamedNodes {
		return
	}
	if len(name) > maxNameLength {
		name = name[:maxNameLength] + "..."
	}
	if detail != nil {
		name += " (" + detail() + ")"
	}
	s.first = append(s.first, name)
}

// String returns the warning, or "". It names as many nodes as fit, stale ones first.
func (n *notes) String() string {
	var named [noteKinds]int
	for kind := range n {
		named[kind] = len(n[kind].first)
	}
	if named == [noteKinds]int{} {
		return ""
	}
	for {
		var parts []string
		for kind := range n {
			if len(n[kind].seen) > 0 {
				parts = append(parts, fmt.Sprintf(clauses[kind], n[kind].describe(named[kind])))
			}
		}
		text := strings.Join(parts, "; ") + "; see holdfast doctor"
		if len(text) <= maxWarningLength || named == [noteKinds]int{} {
			return text
		}
		most := 0
		for kind, count := range named {
			if count >= named[most] {
				most = kind
			}
		}
		named[most]--
	}
}

func (s *nodeSet) describe(named int) string {
	rest := len(s.seen) - named
	switch {
	case named == 0 && rest == 1:
		return "1 node"
	case named == 0:
		return fmt.Sprintf("%d nodes", rest)
	case rest == 0:
		return strings.Join(s.first, ", ")
	default:
		return fmt.Sprintf("%s and %d more", strings.Join(s.first[:named], ", "), rest)
	}
}
