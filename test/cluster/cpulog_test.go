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
	idle            float64 // the machine's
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
	count := cpuCount{at: time.Now(), machine: (user + nice + system + irq + softirq) / 100, idle: idle / 100}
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

// misfit says how far off the machine's count is between two moments. 1 is what an exporter is allowed.
type misfit func(from, to cpuCount) float64

// offTheCgroup allows 15% of the cgroup's CPU, and 1% of the node's cores.
func offTheCgroup(from, to cpuCount) float64 {
	grown := to.cgroup - from.cgroup
	return math.Abs(to.machine-from.machine-grown) / (0.15*grown + 0.01*coreSeconds(from, to))
}

// offTheClock is for work and idleness that do not add up to the time. It allows 8% of the work, or 2% of the node's cores.
func offTheClock(from, to cpuCount) float64 {
	work, all := to.machine-from.machine, coreSeconds(from, to)
	return math.Abs(work+to.idle-from.idle-all) / max(0.08*work, 0.02*all)
}

func coreSeconds(from, to cpuCount) float64 {
	return float64(runtime.NumCPU()) * to.at.Sub(from.at).Seconds()
}

// extremes returns the least and the most misfit over the spans that a probe by that time may have compared.
func (l *cpuLog) extremes(of misfit, by time.Time) (least, most float64) {
	const shortestSpan, oldestProbe = 5 * time.Second, 4 * time.Minute
	l.mu.Lock()
	defer l.mu.Unlock()
	least = math.Inf(1)
	for i, to := range l.counts {
		for _, from := range l.counts[:i] {
			if to.at.Sub(from.at) >= shortestSpan && by.Sub(to.at) <= oldestProbe {
				least, most = min(least, of(from, to)), max(most, of(from, to))
			}
		}
	}
	return least, most
}

// expectRefusalIsRight fails unless the exporter is refused for its CPU, and the kernel's counts bear out the reason.
func (l *cpuLog) expectRefusalIsRight(t *testing.T, exporter *holdfast.ExporterDiagnosis) {
	t.Helper()
	var most float64
	for v, of := range map[*verdict.Verdict]misfit{verdict.DiffersFromKubelet: offTheCgroup, verdict.OutOfStep: offTheClock, verdict.StillOutOfStep: offTheClock} {
		if strings.Contains(exporter.Detail, v.Text) {
			_, most = l.extremes(of, exporter.CheckedAt)
		}
	}
	t.Logf("the exporter is refused (%s), and has been up to %.1f times as far off as is allowed", exporter.Detail, most)
	if exporter.Cause != holdfast.CauseExporterUnreliable || most < 0.8 {
		t.Errorf("that does not explain %+v", *exporter)
	}
}
