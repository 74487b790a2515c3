//go:build cluster

package cluster

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/storage/verdict"
)

// cpuLog has, for every second, the kernel's two counts of the node's CPU. It knows nothing of holdfast.
type cpuLog struct {
	mu     sync.Mutex
	counts []cpuCount
}

// cpuCount is in core-seconds. node_exporter reads the machine's, and a kubelet the root cgroup's.
type cpuCount struct {
	at              time.Time
	machine, cgroup float64
}

func startCPULog(t *testing.T) *cpuLog {
	log := &cpuLog{}
	var logging sync.WaitGroup
	t.Cleanup(logging.Wait)
	logging.Go(func() {
		for ; t.Context().Err() == nil; time.Sleep(time.Second) {
			count, err := readCPUCount()
			if err != nil {
				t.Error(err)
				return
			}
			log.mu.Lock()
			log.counts = append(log.counts, count)
			log.mu.Unlock()
		}
	})
	return log
}

func readCPUCount() (cpuCount, error) {
	var user, nice, system, idle, iowait, irq, softirq, cgroup float64
	if err := scanFile("/proc/stat", "cpu %f %f %f %f %f %f %f", &user, &nice, &system, &idle, &iowait, &irq, &softirq); err != nil {
		return cpuCount{}, err
	}
	count := cpuCount{at: time.Now(), machine: (user + nice + system + irq + softirq) / 100}
	if scanFile("/sys/fs/cgroup/cpuacct/cpuacct.usage", "%f", &cgroup) == nil { // cgroup v1
		count.cgroup = cgroup / 1e9
		return count, nil
	}
	err := scanFile("/sys/fs/cgroup/cpu.stat", "usage_usec %f", &cgroup)
	count.cgroup = cgroup / 1e6
	return count, err
}

func scanFile(path, format string, into ...any) error {
	text, err := os.ReadFile(path)
	if err == nil {
		_, err = fmt.Sscanf(string(text), format, into...)
	}
	return err
}

// differences returns how far the two counts have grown apart, at least and at most, over the spans that a probe by that
// time may have compared. 1 is what an exporter is allowed: 15% of the cgroup's CPU, and 1% of the node's cores.
func (l *cpuLog) differences(by time.Time) (least, most float64) {
	const shortestSpan, oldestProbe = 5 * time.Second, 4 * time.Minute
	l.mu.Lock()
	defer l.mu.Unlock()
	least = math.Inf(1)
	for i, to := range l.counts {
		for _, from := range l.counts[:i] {
			if span := to.at.Sub(from.at); span >= shortestSpan && by.Sub(to.at) <= oldestProbe {
				grown := to.cgroup - from.cgroup
				difference := math.Abs(to.machine-from.machine-grown) / (0.15*grown + 0.01*float64(runtime.NumCPU())*span.Seconds())
				least, most = min(least, difference), max(most, difference)
			}
		}
	}
	return least, most
}

// expectRefusalIsRight fails unless the exporter is refused for its CPU, and the kernel's counts bear that out.
func (l *cpuLog) expectRefusalIsRight(t *testing.T, exporter *holdfast.ExporterDiagnosis) {
	t.Helper()
	_, most := l.differences(exporter.CheckedAt)
	t.Logf("the exporter is refused, and has been up to %.1f times as far off as is allowed", most)
	if exporter.Cause != holdfast.CauseExporterUnreliable || !strings.Contains(exporter.Detail, verdict.DiffersFromKubelet.Text) || most < 0.8 {
		t.Errorf("that does not explain %+v", *exporter)
	}
}
