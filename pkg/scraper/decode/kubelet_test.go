package decode

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// expand spells out the abbreviations that keep the bodies below short.
func expand(lines ...string) string {
	return strings.NewReplacer(
		"CPU", "container_cpu_usage_seconds_total",
		"MEMORY", "container_memory_working_set_bytes",
		"START", "container_start_time_seconds",
		"APP", `container="app",namespace="n",pod="p"`,
	).Replace(strings.Join(lines, "\n") + "\n")
}

func app(points ...source.Point) []source.Instance {
	var instances []source.Instance
	for _, point := range points {
		instances = append(instances, source.Instance{Namespace: "n", Pod: "p", Container: "app", Point: point})
	}
	return instances
}

func TestResource(t *testing.T) {
	number, at := source.Reported, time.UnixMilli
	tests := []struct {
		name string
		body string
		node source.Point
		want []source.Instance
	}{
		{name: "empty", body: ""},
		{
			name: "the time is the CPU sample's",
			body: expand("CPU{APP} 1.5 2001", "MEMORY{APP} 7 9000", "START{APP} 1.25 9000", "container_swap_usage_bytes{APP} 0 9000"),
			want: app(source.Point{Time: at(2001), Start: at(1250), CPUSeconds: number(1.5), Memory: number(7), Swap: number(0)}),
		},
		{
			name: "nonsense is passed on",
			body: expand("CPU{APP} NaN", "MEMORY{APP} -Inf 1", "START{APP} -6.7953645788713455e+09 -62135596800000"),
			want: app(source.Point{Start: time.UnixMicro(-6795364578871346), CPUSeconds: number(math.NaN()), Memory: number(math.Inf(-1))}),
		},
		{name: "a start that is no time", body: expand("START{APP} NaN", "START{APP} 1e300"), want: app(source.Point{}, source.Point{})},
		{
			name: "duplicates are instances",
			body: expand("CPU{APP} 1", "CPU{APP} 2", "CPU{APP} 3", "MEMORY{APP} 10", "MEMORY{APP} 20", "MEMORY{APP} 30", "START{APP} 5", "START{APP} 6"),
			want: app(
				source.Point{CPUSeconds: number(1), Memory: number(10), Start: at(5000)},
				source.Point{CPUSeconds: number(2), Memory: number(20), Start: at(6000)},
				source.Point{CPUSeconds: number(3), Memory: number(30), Start: at(6000)},
			),
		},
		{
			name: "too few memory lines to tell whose they are",
			body: expand("CPU{APP} 1", "CPU{APP} 2", "CPU{APP} 3", "MEMORY{APP} 10", "MEMORY{APP} 20"),
			want: app(source.Point{CPUSeconds: number(1)}, source.Point{CPUSeconds: number(2)}, source.Point{CPUSeconds: number(3)}),
		},
		{
			name: "the newest node sample wins",
			body: expand("node_cpu_usage_seconds_total 1 10", "node_cpu_usage_seconds_total 3 30", "node_cpu_usage_seconds_total 2 20"),
			node: source.Point{CPUSeconds: number(3), Time: at(30)},
		},
		{name: "unnamed containers", body: expand(`CPU{namespace="n",pod="p"} 1`, `CPU{container="app",pod="p"} 1`, "CPU 1")},
		{name: "a summary is not a counter", body: expand("# TYPE CPU summary", "CPU{APP} 1", "MEMORY{APP} 2"), want: app(source.Point{Memory: number(2)})},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			expectReading(t, test.body, &source.Reading{Endpoint: source.Resource, Node: test.node, Instances: test.want})
		})
	}
}

func TestBadLineLosesOnlyItself(t *testing.T) {
	for _, bad := range []string{
		"CPU{APP} twelve", "CPU{APP} 1 soon", "CPU{APP} 1 2 3", "CPU{APP} 1e999", "CPU{APP} 0x1p3", "CPU{APP}", "CPU{APP 1",
		`CPU{APP,pod="q"} 1`, `CPU{APP,x="\q"} 1`, "CPU{APP,x=\"\xff\"} 1", "{APP} 1", "\x00", "# TYPE CPU", "# TYPE CPU riddle",
		`CPU{APP,x="` + strings.Repeat("x", 3*maxLineBytes) + `"} 1`,
		`CPU{APP, x="` + strings.Repeat("=", maxLabels) + `"} 1`,
	} {
		expectReading(t, expand(bad, "MEMORY{APP} 7", bad, "CPU{APP} 2"), &source.Reading{
			Instances: app(source.Point{Memory: source.Reported(7), CPUSeconds: source.Reported(2)}),
		})
	}
}

func TestCadvisor(t *testing.T) {
	const uid = "3af8c95a-1e7b-4052-a41a-2524846aade0"
	const dead, live = `id="/kubepods/pod` + uid + `/dead"`, `id="/kubepods/pod` + uid + `/live"`
	body := expand(
		`CPU{container="",cpu="total",id="/"} 100 1000`,
		`CPU{container="",cpu="cpu00",id="/"} 60 1000`,
		`START{container="",id="/"} 1`,
		`CPU{container="",id="/kubepods/pod`+uid+`",namespace="n",pod="p"} 50 1000`,
		`CPU{container="POD",id="/kubepods/pod`+uid+`/pause",namespace="n",pod="p"} 50 1000`,
		`CPU{APP,cpu="total",`+dead+`} 9 1000`,
		`CPU{APP,`+live+`} 2 2000`,
		`CPU{APP,cpu="cpu01",`+live+`} 1 2000`,
		`MEMORY{APP,`+live+`} 7`,
		`container_memory_swap{APP,`+live+`} 8`,
		`START{APP,`+dead+`} 3`,
	)
	number := source.Reported
	instances := app(
		source.Point{Time: time.Unix(1, 0), Start: time.Unix(3, 0), CPUSeconds: number(9)},
		source.Point{Time: time.Unix(2, 0), CPUSeconds: number(2), Memory: number(7), Swap: number(8)},
	)
	instances[0].PodUID, instances[1].PodUID = uid, uid
	node := source.Point{Time: time.Unix(1, 0), CPUSeconds: number(100)}
	expectReading(t, body, &source.Reading{Endpoint: source.Cadvisor, Node: node, Instances: instances})
}

func TestPodUID(t *testing.T) {
	const uid, escaped = "3af8c95a-1e7b-4052-a41a-2524846aade0", "3af8c95a_1e7b_4052_a41a_2524846aade0"
	const hash = "4bb17b606533de5ec58c941e0ad6e4f9"
	for cgroup, want := range map[string]string{
		"/kubepods/burstable/pod" + uid + "/abc": uid,
		"/kubepods/pod" + hash + "/abc":          hash,
		"/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" + escaped + ".slice/crio-abc.scope": uid,
		"/kubepods.slice/kubepods-pod" + hash + ".slice/libpod-abc.scope":                                     hash,
		"/system.slice/containerd.service/kubepods-pod" + escaped + ".slice:cri-containerd:abc":               uid,
		"/kubepods/pod" + hash + "/abc/kubepods/pod" + uid + "/def":                                           uid,
		"/kubepods/tripod" + hash + "/abc":                                                                    "",
		"/kubepods/pod" + strings.Repeat("z", 32) + "/a":                                                      "",
		"/system.slice/podman.service":                                                                        "",
		"":                                                                                                    "",
	} {
		if got := podUID(cgroup); got != want {
			t.Errorf("podUID(%q) = %q, want %q", cgroup, got, want)
		}
	}
}
