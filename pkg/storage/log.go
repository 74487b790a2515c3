package storage

import (
	"k8s.io/klog/v2"

	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage/verdict"
)

// LogMerge logs each sample that was discarded, and each value that changed
// its source, when a reading of the endpoint made this snapshot out of previous.
func (s *Snapshot) LogMerge(logger klog.Logger, previous *Snapshot, endpoint source.ID) {
	from := source.Of(endpoint)
	logger = logger.WithValues("node", s.Node.Name, "source", from.Name)
	logSource := func(logger klog.Logger, before, after *Value) {
		if before.orNil() != nil && after.orNil() != nil && before.Source != after.Source {
			logger.Info("A value has changed its source", "from", before.Source.String())
		}
	}
	logVerdict := func(logger klog.Logger, c *container) {
		if c.verdict != verdict.NotReported && !c.verdict.Accepts() {
			logger.Info("Discarded a sample", "verdict", c.verdict.Text)
		}
	}

	if from.GivesNode {
		logSource(logger, &previous.node.value, &s.node.value)
		logVerdict(logger, &s.node.tracks[trackOf(from.ID)])
	}
	if !from.GivesPods {
		return
	}
	for i, pod := range s.pods {
		logger := logger.WithValues("pod", klog.KRef(pod.Namespace, pod.Name))
		logSource(logger, &previous.entry(pod).value, &s.entries[i].value)
		for _, c := range s.entries[i].tracks[trackOf(from.ID)] {
			logVerdict(logger.WithValues("container", c.name), &c)
		}
	}
}
