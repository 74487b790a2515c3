package api

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

const (
	// maxWarningLength is where the library may start cutting a warning short.
	maxWarningLength = 255
	// maxNamedNodes is how many nodes a warning names for each kind of trouble.
	maxNamedNodes = 3
	// maxNameLength fits a cloud's host names, and leaves room for the rest of the sentence.
	maxNameLength = 100
)

// notes gathers what an interactive client is told about a reply. The Warning header
// made of it is the only mark that kubectl top shows.
type notes struct {
	stale, missing, unreliable nodeSet
}

// nodeSet counts nodes, and describes the first few.
type nodeSet struct {
	seen  map[string]struct{}
	first []string
}

func (n *notes) consider(c *candidate, now time.Time) {
	if c.snapshot == nil {
		return
	}
	name, value := c.NodeName(), c.view.Value
	switch {
	case value == nil:
		// A pod alone is often missing, as it starts or ends. Its node is worth a word.
		if node := c.snapshot.NodeView(now); node.Value == nil {
			n.missing.add(name, func() string { return string(missingReason(node.Cause)) })
		}
	case c.view.State != sample.StateFresh:
		n.stale.add(name, func() string {
			return fmt.Sprintf("%s old, %s", duration.HumanDuration(value.Age(now)), c.view.Cause.Reason())
		})
	}
	if value != nil && value.CPUUnreliable {
		n.unreliable.add(name, nil)
	}
}

// missingReason is the stale reason, except that a node not yet asked has given no incomplete answer.
func missingReason(cause sample.Cause) sample.Reason {
	if cause == sample.CauseStarting {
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
	if len(n.stale.seen)+len(n.missing.seen)+len(n.unreliable.seen) == 0 {
		return ""
	}
	named := [...]int{len(n.stale.first), len(n.missing.first), len(n.unreliable.first)}
	for {
		var clauses []string
		for i, clause := range []struct {
			set    *nodeSet
			format string
		}{
			{&n.stale, "stale metrics from %s"},
			{&n.missing, "no metrics from %s"},
			{&n.unreliable, "CPU may read a tenth of the truth on %s, for want of /stats/summary (RBAC: nodes/stats)"},
		} {
			if len(clause.set.seen) > 0 {
				clauses = append(clauses, fmt.Sprintf(clause.format, clause.set.describe(named[i])))
			}
		}
		text := strings.Join(clauses, "; ") + "; see holdfast doctor"
		if len(text) <= maxWarningLength {
			return text
		}
		// With no names at all the text is under 200 characters, so this ends.
		most := 0
		for i, count := range named {
			if count >= named[most] {
				most = i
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
