package decode

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// decodeMachine reads the node, its name, cores and uptime from an exporter. Only CPU times are a must, because the pods need no more.
func (d *Decoder) decodeMachine(body io.Reader, into *source.Reading) error {
	var memory memoryFigures
	var memoryTimeout *source.Failure
	err := d.scanner.scan(body, wantedFamilies[into.Endpoint], func(s *series) error {
		switch {
		case s.family == coreTime:
			return d.cores.add(s)
		case s.family == machineName:
			into.NodeName = holdfast.Printable(string(s.hostName))
		case s.family != collectorTimeout:
			memory.add(s)
		case s.value == 1 && string(s.collector) == "cpu":
			return timedOut(s.collector)
		case s.value == 1 && (string(s.collector) == "memory" || string(s.collector) == "os"):
			memoryTimeout = timedOut(s.collector)
		}
		return nil
	})
	into.Cores = d.cores.list()
	into.Uptime = uptimeOf(into.Cores)
	if err != nil || into.Uptime == 0 {
		return cmp.Or(err, errors.New("it has no valid CPU times"))
	}
	for _, core := range into.Cores {
		into.Node.CPUSeconds = source.Reported(into.Node.CPUSeconds.Value + core.Busy)
	}
	into.AvailableMemory, into.Node.Memory = cmp.Or(memory[availableMemory], memory[freeMemory]), memory.workingSet()
	if !into.AvailableMemory.Reported && !into.Node.Memory.Reported {
		into.Trouble = cmp.Or(memoryTimeout, source.NewFailure(holdfast.CauseExporterUnreliable, "the answer has no valid memory figures"))
	}
	return nil
}

// memoryFigures are in bytes, by family.
type memoryFigures [familyCount]source.Number

func (m *memoryFigures) add(s *series) {
	// A running machine has some of each kind of memory, but perhaps no buffers. So a 0 is a placeholder.
	if (s.value > 0 || s.value == 0 && s.family == buffers) && s.value < 1<<60 {
		m[s.family] = source.Reported(s.value)
	}
}

// workingSet is a Linux machine's, as the kubelet gets it from the root cgroup. Total less available memory is far lower.
func (m *memoryFigures) workingSet() source.Number {
	bytes := m[anonymousPages].Value + m[cached].Value + m[buffers].Value - m[inactiveFiles].Value
	if m[anonymousPages].Reported && m[cached].Reported && m[buffers].Reported && m[inactiveFiles].Reported && bytes > 0 {
		return source.Reported(bytes)
	}
	return source.Number{}
}

func timedOut(collector []byte) *source.Failure {
	return source.NewFailure(holdfast.CauseExporterTimeout, fmt.Sprintf("status 200, but the %s collector has timed out", collector))
}
