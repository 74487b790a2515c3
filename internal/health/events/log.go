package events

import (
	"context"

	"k8s.io/klog/v2"
)

// Log is the listener that logs every change, also trouble that leaves the values fresh.
type Log struct {
	damper damper[trouble]
}

type trouble struct {
	nodeUID string
	health  Health
}

// NewLog returns a listener that writes to the logger in its context.
func NewLog() *Log { return &Log{damper: newDamper[trouble]()} }

// Accept puts off trouble that has been logged lately for the same node.
func (l *Log) Accept(ctx context.Context, change Change) bool {
	logger := klog.FromContext(ctx)
	if change.To == healthy() {
		logger.Info("Node is scraped normally again", "node", change.Node.Name)
		return true
	}
	topic := trouble{change.Node.UID, change.To}
	if l.damper.reportedLately(topic, change.At) {
		return false
	}
	d := change.Diagnosis
	logger.Error(nil, "Trouble with a node's metrics", "node", change.Node.Name, "state", d.State,
		"cause", d.Cause, "explanation", d.Explanation, "fix", d.Fix, "detail", d.Detail)
	l.damper.recordReport(topic, change.At)
	return true
}
