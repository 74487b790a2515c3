// Package causes says, in one table, what each cause of trouble means: its stale reason, whose
// fault it is, how long to back off, and what to tell an operator.
package causes

import (
	"slices"
	"strings"
	"time"

	"github.com/holdfast-metrics/holdfast/internal/source"
)

// Cause is one row of the table. Name and Reason are public: they are the values of sample.Cause and sample.Reason.
type Cause struct {
	Name, Reason string
	Fault        Fault
	// Kubelet is what it means for a node, and Exporter what it means when a request to an exporter has it.
	Kubelet, Exporter Meaning
}

// Meaning is what follows from a cause. Its sentences name no node, so that nodes can be grouped
// under them. They may have the placeholders of Subject, and must fit in what sample.Printable keeps.
type Meaning struct {
	Explanation, Fix string
	// BackOff is how long the source is left alone. With 0 it is asked again in the next round.
	// An exporter is left alone only from its third failure in a row.
	BackOff time.Duration
}

// Fault says where a cause lies.
type Fault string

// The places where a cause can lie.
const (
	Runtime       Fault = "runtime"
	Kubelet       Fault = "kubelet"
	Exporter      Fault = "exporter"
	Network       Fault = "network"
	Trust         Fault = "trust"
	Permission    Fault = "permission"
	Configuration Fault = "configuration"
	// Holdfast is for a passing state of holdfast itself, which says nothing of the node.
	Holdfast Fault = "holdfast"
	// Unknown is for a cause that is only what has been seen so far. One that is learnt later corrects it.
	Unknown Fault = "unknown"
	Nobody  Fault = "nobody"
)

// Of returns the row of a sample.Cause, which callers must not change. That type's package imports this one.
func Of[Name ~string](name Name) *Cause {
	if i := slices.IndexFunc(table, func(c Cause) bool { return c.Name == string(name) }); i >= 0 {
		return &table[i]
	}
	return &none
}

// From returns what the cause means when it comes from a source.
func (c *Cause) From(s *source.Source) Meaning {
	if !s.StandsIn {
		return c.Kubelet
	}
	if c.Exporter == (Meaning{}) {
		return brokenExporter
	}
	return c.Exporter
}

// Corrects reports whether the cause should replace one that was reported before it.
// One that lies in an answer's figures says nothing of why there was no answer before.
func (c *Cause) Corrects(earlier *Cause) bool {
	return earlier.Fault == Unknown && !slices.Contains([]Fault{Unknown, Holdfast, Nobody}, c.Fault) &&
		c.Reason != "Incomplete" && c.Reason != "Frozen"
}

// Subject has what the placeholders stand for.
type Subject struct {
	Windows bool
	// Path is the one that failed, and Permissions are those that the kubelet has refused.
	Path, Permissions string
	source.Setup
}

// For fills in the placeholders. The commands are for containerd, and for the services' usual names.
func (m Meaning) For(s Subject) (explanation, fix string) {
	restartKubelet, restartRuntime, logs := "systemctl restart kubelet", "systemctl restart containerd", "journalctl -u kubelet -u containerd"
	if s.Windows {
		// The kubelet's service depends on containerd's, and so stops with it.
		restartKubelet, restartRuntime = "Restart-Service kubelet", "Restart-Service containerd -Force; Start-Service kubelet"
		logs = `the kubelet's log in C:\var\log\kubelet or C:\var\logs`
	}
	r := strings.NewReplacer("{restartKubelet}", restartKubelet, "{restartRuntime}", restartRuntime, "{logs}", logs,
		"{path}", s.Path, "{permissions}", s.Permissions, "{program}", s.Program, "{portFlag}", s.PortFlag, "{collectors}", s.Collectors)
	return r.Replace(m.Explanation), r.Replace(m.Fix)
}
