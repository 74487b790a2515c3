// Package holdfast is the contract between the server and its clients: the API groups, the marks on
// a value, the diagnosis, and the table of causes. It imports none of holdfast's other packages.
package holdfast

import (
	"slices"
	"strings"
	"time"
)

// CauseInfo is one row of the table of causes.
type CauseInfo struct {
	Name   Cause
	Reason Reason
	Fault  Fault
	// Kubelet is what it means for a node, and Exporter what it means when a request to an exporter has it.
	Kubelet, Exporter Meaning
}

// Meaning is what follows from a cause. Its sentences name no node, so that nodes can be grouped
// under them. They may have the placeholders of Subject, and must fit in what Printable keeps.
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
	FaultRuntime       Fault = "runtime"
	FaultKubelet       Fault = "kubelet"
	FaultExporter      Fault = "exporter"
	FaultNetwork       Fault = "network"
	FaultTrust         Fault = "trust"
	FaultPermission    Fault = "permission"
	FaultConfiguration Fault = "configuration"
	FaultHoldfast      Fault = "holdfast"
	// FaultUnknown is for a cause that is only what has been seen so far. One that is learnt later corrects it.
	FaultUnknown Fault = "unknown"
	FaultNobody  Fault = "nobody"
)

// Info returns the cause's row, which callers must not change.
func (c Cause) Info() *CauseInfo {
	if i := slices.IndexFunc(table, func(row CauseInfo) bool { return row.Name == c }); i >= 0 {
		return &table[i]
	}
	return &none
}

// From returns what the cause means when a request to an exporter has it, or else for the node.
func (c *CauseInfo) From(exporter bool) Meaning {
	if !exporter {
		return c.Kubelet
	}
	if c.Exporter == (Meaning{}) {
		return brokenExporter
	}
	return c.Exporter
}

// Corrects reports whether the cause should replace one that was reported before it.
// One that lies in an answer's figures says nothing of why there was no answer before.
func (c Cause) Corrects(earlier Cause) bool {
	row := c.Info()
	return earlier.Info().Fault == FaultUnknown && !slices.Contains([]Fault{FaultUnknown, FaultHoldfast, FaultNobody}, row.Fault) &&
		row.Reason != ReasonIncomplete && row.Reason != ReasonFrozen
}

// IsHoldfastsOwn reports whether the cause is a passing state of holdfast, which says nothing of the node.
func (c Cause) IsHoldfastsOwn() bool { return c.Info().Fault == FaultHoldfast }

// Subject has what the placeholders stand for.
type Subject struct {
	Windows bool
	// CanDeadlock is set for a runtime with the deadlock that fits the wedges of kubernetes#124700.
	CanDeadlock bool
	// Path is the one that failed, and Permissions are those that the kubelet has refused.
	Path, Permissions string
	Setup
}

// Setup says how an operator provides an exporter.
type Setup struct {
	Program, PortFlag string
	// Collectors completes the sentence "Start it with ...".
	Collectors string
}

// For fills in the placeholders. The commands are for containerd, and for the services' usual names.
func (m Meaning) For(s Subject) (explanation, fix string) {
	restartKubelet, restartRuntime, logs := "systemctl restart kubelet", "systemctl restart containerd", "journalctl -u kubelet -u containerd"
	if s.Windows {
		// The kubelet's service depends on containerd's, and so stops with it.
		restartKubelet, restartRuntime = "Restart-Service kubelet", "Restart-Service containerd -Force; Start-Service kubelet"
		logs = `the kubelet's log in C:\var\log\kubelet or C:\var\logs`
	}
	deadlock := ""
	if s.CanDeadlock {
		deadlock = " A likely cause is a known deadlock (containerd/ttrpc#168), which containerd 1.7.17 fixes."
	}
	r := strings.NewReplacer("{restartKubelet}", restartKubelet, "{restartRuntime}", restartRuntime, "{logs}", logs, "{deadlock}", deadlock,
		"{path}", s.Path, "{permissions}", s.Permissions, "{program}", s.Program, "{portFlag}", s.PortFlag, "{collectors}", s.Collectors)
	return r.Replace(m.Explanation), r.Replace(m.Fix)
}
