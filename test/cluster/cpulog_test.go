//go:build cluster

package cluster

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"slices"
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
	// accounted is each core's work and idleness.
	accounted []float64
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
	stat, err := os.ReadFile("/proc/stat")
	if err != nil {
		return cpuCount{}, err
	}
	count := cpuCount{at: time.Now()}
	var core, user, nice, system, idle, iowait, irq, softirq, cgroup float64
	for _, line := range strings.Split(string(stat), "\n")[1:] { // the first has the sum of the cores
		if _, err := fmt.Sscanf(line, "cpu%f %f %f %f %f %f %f %f", &core, &user, &nice, &system, &idle, &iowait, &irq, &softirq); err == nil {
			work := (user + nice + system + irq + softirq) / 100
			count.machine, count.accounted = count.machine+work, append(count.accounted, work+idle/100)
		}
	}
	if scanFile("/sys/fs/cgroup/cpuacct/cpuacct.usage", "%f", &cgroup) == nil { // cgroup v1
		count.cgroup = cgroup / 1e9
		return count, nil
	}
	err = scanFile("/sys/fs/cgroup/cpu.stat", "usage_usec %f", &cgroup)
	count.cgroup = cgroup / 1e6
	return count, err
}

func scanFile(path, format string, into *float64) error {
	text, err := os.ReadFile(path)
	if err == nil {
		_, err = fmt.Sscanf(string(text), format, into)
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

// offTheClock is for a core's work and idleness that do not add up to the time. It allows 8% of the work, or 2% of the node's cores.
func offTheClock(from, to cpuCount) float64 {
	var off float64
	for core := range to.accounted {
		off += math.Abs(to.accounted[core] - from.accounted[core] - to.at.Sub(from.at).Seconds())
	}
	return off / max(0.08*(to.machine-from.machine), 0.02*coreSeconds(from, to))
}

func coreSeconds(from, to cpuCount) float64 {
	return float64(len(to.accounted)) * to.at.Sub(from.at).Seconds()
}

// cores returns the machine's mean use over about that time.
func (l *cpuLog) cores(from, to time.Time) float64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	nearest := func(at time.Time) cpuCount {
		return slices.MinFunc(l.counts, func(a, b cpuCount) int { return cmp.Compare(a.at.Sub(at).Abs(), b.at.Sub(at).Abs()) })
	}
	first, last := nearest(from), nearest(to)
	return (last.machine - first.machine) / last.at.Sub(first.at).Seconds()
}

// extremes returns the least and the most misfit over the spans that holdfast may have compared.
// A probe's finding stands until the next comparison, which an outage can put off for any time.
func (l *cpuLog) extremes(of misfit) (least, most float64) {
	const shortestSpan = 5 * time.Second
	l.mu.Lock()
	defer l.mu.Unlock()
	least = math.Inf(1)
	for i, to := range l.counts {
		for _, from := range l.counts[:i] {
			if to.at.Sub(from.at) >= shortestSpan {
				least, most = min(least, of(from, to)), max(most, of(from, to))
			}
		}
	}
	return least, most
}

// explainRefusal returns nil if the exporter is refused for its CPU, and the kernel's counts bear out the reason.
func (l *cpuLog) explainRefusal(t *testing.T, exporter *holdfast.ExporterDiagnosis) error {
	t.Helper()
	var most float64
	for v, of := range map[*verdict.Verdict]misfit{verdict.DiffersFromKubelet: offTheCgroup, verdict.OutOfStep: offTheClock, verdict.StillOutOfStep: offTheClock} {
		if strings.Contains(exporter.Detail, v.Text) {
			_, most = l.extremes(of)
		}
	}
	if exporter.Cause != holdfast.CauseExporterUnreliable || most < 0.8 {
		return fmt.Errorf("the exporter has been at most %.1f times as far off as is allowed, which does not explain %+v", most, *exporter)
	}
	t.Logf("the exporter is refused (%s), and has been up to %.1f times as far off as is allowed", exporter.Detail, most)
	return nil
}
