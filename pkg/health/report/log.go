package report

import (
	"context"

	"k8s.io/klog/v2"
)

// Log is the listener that logs every change, also trouble that leaves the values fresh.
type Log struct {
	damper damper
}

// NewLog returns a listener that writes to the logger in its context.
func NewLog() *Log { return &Log{damper: newDamper()} }

// Accept puts off trouble that has been logged lately for the same node.
func (l *Log) Accept(ctx context.Context, change Change) bool {
	logger := klog.FromContext(ctx)
	if change.to == (news{}) {
		logger.Info("Node is scraped normally again", "node", change.snapshot.Node.Name)
		return true
	}
	about := topic{change.snapshot.Node.UID, change.to}
	if l.damper.reportedLately(about, change.at) {
		return false
	}
	d := change.diagnose()
	logger.Error(nil, "Trouble with a node's metrics", "node", change.snapshot.Node.Name, "state", d.State,
		"cause", d.Cause, "explanation", d.Explanation, "fix", d.Fix, "detail", d.Detail)
	l.damper.recordReport(about, change.at)
	return true
}
