package top

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"testing"
)

func TestBadFlagsAreRefusedBeforeConnecting(t *testing.T) {
	for args, want := range map[string]string{
		"pods -o xml":                           `--output must be wide, json or yaml, not "xml"`,
		"pods --group-by team":                  "--group-by must be namespace, workload or node",
		"pods --sort-by size":                   "memory/limit",
		"pods --sort-by cpu%":                   "--sort-by must be",
		"pods --sort-by pods":                   "--sort-by must be",
		"nodes --sort-by node":                  "--sort-by must be",
		"pods --reverse":                        "needs --sort-by",
		"pods --group-by node --containers":     "--containers",
		"pods web --node a":                     "a name cannot",
		"pods web -A":                           "a name cannot",
		"pods --node=":                          "needs the name of a node",
		"pods -o json --no-headers":             "--no-headers is for tables",
		"pods --interval 5s":                    "needs --watch",
		"pods -w --interval 0":                  "at least 1s",
		"pods -l a=(":                           "label selector",
		"pods --field-selector spec.nodeName":   "field selector",
		"nodes --group-by node":                 "unknown flag",
		"Nodes --containers":                    "only for pods",
		"pods a b":                              "at most one name",
		"deployment/web":                        "top nodes, or top pods",
		"pods --sort-by MEMORY/LIMIT -o yaml":   "loading the kubeconfig",
		"pods --group-by node --sort-by pods":   "loading the kubeconfig",
		"nodes --sort-by cpu% -w --interval 1s": "loading the kubeconfig",
	} {
		if out := output(t, args+" --kubeconfig "+t.TempDir()+"/absent"); !strings.HasPrefix(out, "Error: ") || !strings.Contains(out, want) {
			t.Errorf("top %s says %q, want %q", args, out, want)
		}
	}
}

func TestKubectlsHabitsAreAccepted(t *testing.T) {
	flags := " -n shop" + serve(t, cluster(t))
	for habit, plain := range map[string]string{
		"Pods --containers":         "pods --containers",
		"-A pods":                   "pods -A",
		"NO --show-capacity":        "nodes --show-capacity",
		"pod/web-1 --sum":           "pods web-1 --sum",
		"Node linux-1":              "nodes linux-1",
		"pods -o JSON":              "pods -o json",
		"pods --group-by Namespace": "pods --group-by namespace",
		"pods --group-by ns":        "pods --group-by namespace",
		"pods --group-by workloads": "pods --group-by workload",
	} {
		if got, want := output(t, habit+flags), output(t, plain+flags); got != want || strings.Contains(got, "Error") {
			t.Errorf("top %s gives\n%s\nwant\n%s", habit, got, want)
		}
	}
}

func TestAWatchOutlivesAnOutage(t *testing.T) {
	t.Parallel()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var rounds atomic.Int32
	answer := cluster(t)
	flags := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/apis/metrics.k8s.io/v1beta1/nodes" {
			switch rounds.Add(1) {
			case 2:
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			case 4:
				interrupt()
			}
		}
		answer(w, r)
	})
	var out strings.Builder
	run(ctx, "nodes --watch --interval 1s -o yaml"+flags, &out)
	for text, want := range map[string]int{"name: linux-1\n": 2, "---\n": 1, "Error:": 1, "Warning: stale": 2} {
		if got := strings.Count(out.String(), text); got != want {
			t.Errorf("%q comes %d times, want %d, in:\n%s", text, got, want, &out)
		}
	}
}

// The YAML library builds several trees of all that it is given at once.
func TestYAMLNeedsAtMostTwiceTheMemoryOfJSON(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	answer := cluster(t)
	flags := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/apis/metrics.k8s.io/v1beta1/pods" {
			answer(w, r)
			return
		}
		pods := make([]string, 3000)
		for i := range pods {
			pods[i] = fmt.Sprintf(`{"metadata":{"name":"pod-%d"},"containers":[{"usage":{"cpu":"1m","memory":"1Mi"}}]}`, i)
		}
		fmt.Fprintf(w, `{"items":[%s]}`, strings.Join(pods, ","))
	})
	// The runtime gives memory back slowly, so what it holds afterwards is about the peak.
	peak := func(format string) uint64 {
		debug.FreeOSMemory()
		run(t.Context(), "pods -A -o "+format+flags, io.Discard)
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return (stats.HeapSys - stats.HeapReleased) >> 20
	}
	if json, yaml := peak("json"), peak("yaml"); yaml > 2*json {
		t.Errorf("YAML takes %d MiB, and JSON %d", yaml, json)
	}
}
