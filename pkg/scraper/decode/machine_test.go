package decode

import (
	"fmt"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/source"
)

func exported(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// The captures are from Debian's node_exporter. The root cgroup, which is where a kubelet gets its figures, was read just after each.
func TestNodeExporterAgreesWithTheRootCgroup(t *testing.T) {
	cgroup := func(figure string) (values [2]float64) {
		for i, match := range regexp.MustCompile(figure+`=([\d.]+)`).FindAllStringSubmatch(exported(t, "root-cgroup.txt"), 2) {
			values[i], _ = strconv.ParseFloat(match[1], 64) // the pattern admits only numbers
		}
		return values
	}
	times, nanoseconds, usage, inactive := cgroup("unix_time"), cgroup("cpuacct.usage"), cgroup("usage_in_bytes"), cgroup("total_inactive_file")
	first := must(decode(source.NodeExporterNode, exported(t, "node_exporter-1.5.0-t0.txt")))
	second := must(decode(source.NodeExporterNode, exported(t, "node_exporter-1.5.0-t1.txt")))

	for what, c := range map[string]struct{ got, want, tolerance float64 }{
		"cores": {
			(second.Node.CPUSeconds.Value - first.Node.CPUSeconds.Value) / (second.Uptime - first.Uptime).Seconds(),
			(nanoseconds[1] - nanoseconds[0]) / 1e9 / (times[1] - times[0]), 0.02,
		},
		"the first memory":  {first.Node.Memory.Value, usage[0] - inactive[0], 0.01},
		"the second memory": {second.Node.Memory.Value, usage[1] - inactive[1], 0.01},
	} {
		t.Logf("%s: %.4g against %.4g, %+.2f%%", what, c.got, c.want, 100*(c.got/c.want-1))
		if !(math.Abs(c.got/c.want-1) <= c.tolerance) {
			t.Errorf("%s is %g, and the root cgroup has %g", what, c.got, c.want)
		}
	}
}

// This answer is written from windows_exporter's source. No capture was to be had.
func TestWindowsCountsInterruptsOnce(t *testing.T) {
	got := must(decode(source.WindowsExporterNode, `windows_cpu_time_total{core="0,0",mode="dpc"} 5
windows_cpu_time_total{core="0,0",mode="idle"} 900
windows_cpu_time_total{core="0,0",mode="interrupt"} 7
windows_cpu_time_total{core="0,0",mode="privileged"} 40
windows_cpu_time_total{core="0,0",mode="user"} 60
windows_cpu_time_total{core="0,1",mode="idle"} 980
windows_cpu_time_total{core="0,1",mode="user"} 20
windows_memory_available_bytes 1.073741824e+09
windows_os_hostname{domain="",fqdn="WIN-1",hostname="WIN-1"} 1
`))
	if got.Node.CPUSeconds.Value != 120 || got.Uptime != 1000*time.Second || got.AvailableMemory.Value != 1<<30 || got.NodeName != "WIN-1" {
		t.Errorf("the reading is %+v", got)
	}
}

// Storage keeps the cores of a reading.
func TestALongNameIsNoCore(t *testing.T) {
	const line = `node_cpu_seconds_total{cpu="%s",mode="idle"} 5` + "\n"
	got := must(decode(source.NodeExporterNode, fmt.Sprintf(line+line, "8191", strings.Repeat("1", 1800))))
	if len(got.Cores) != 1 {
		t.Errorf("the reading has %d cores, want 1", len(got.Cores))
	}
}
