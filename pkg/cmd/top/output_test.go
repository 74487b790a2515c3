package top

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/holdfast-metrics/holdfast/test/golden"
)

// cluster answers from testdata/cluster.yaml. Any user that is impersonated may read only the metrics.
func cluster(t *testing.T) http.HandlerFunc {
	t.Helper()
	var answers map[string]json.RawMessage
	file, err := os.ReadFile("testdata/cluster.yaml")
	if err == nil {
		err = yaml.Unmarshal(file, &answers)
	}
	if err != nil {
		t.Fatal(err)
	}
	return func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Impersonate-User") != "" && !strings.HasPrefix(r.URL.Path, "/apis/metrics.k8s.io/"):
			w.WriteHeader(http.StatusForbidden)
		case answers[r.URL.Path] == nil:
			fmt.Fprint(w, "{}")
		default:
			if strings.Contains(string(answers[r.URL.Path]), "holdfast/stale") {
				w.Header().Set("Warning", `299 - "stale metrics from win-1 (2d3h old, Timeout); the kubelet's stats are failing on linux-2; see holdfast doctor"`)
			}
			_, _ = w.Write(answers[r.URL.Path])
		}
	}
}

// serve returns the flags that lead to the handler.
func serve(t *testing.T, handler http.HandlerFunc) (flags string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return " --kubeconfig " + os.DevNull + " --server " + server.URL
}

// run has errors and warnings go to the same stream as the rows.
func run(ctx context.Context, args string, out io.Writer) {
	command := NewCommand()
	command.SilenceUsage = true
	command.SetArgs(strings.Fields(args))
	command.SetOut(out)
	command.SetErr(out)
	_ = command.ExecuteContext(ctx) // cobra has printed it
}

func output(t *testing.T, args string) string {
	var out strings.Builder
	run(t.Context(), args, &out)
	return out.String()
}

// Scripts depend on the names in json.golden and yaml.golden, which have every one.
func TestOutput(t *testing.T) {
	flags := serve(t, cluster(t))
	documents := func(format string) []string {
		return []string{
			"nodes -o " + format, "pods -n shop --containers -o " + format, "pods -A --group-by workload --sum -o " + format,
			"pods -n shop --group-by namespace --as viewer -o " + format, "pods -n empty -o " + format,
		}
	}
	for name, lines := range map[string][]string{
		"tables": {
			"nodes", "nodes --show-capacity --sort-by CPU% --reverse --no-headers", "nodes --show-swap", "nodes --as viewer",
			"pods -n shop", "pods -A --sort-by memory --sum", "pods -n shop --show-swap --sum", "pods -n shop --containers",
			"pods -A --containers --sort-by cpu", "pods -n shop --containers --sum --sort-by age", "pods -n empty", "pods -n empty absent",
		},
		"wide": {
			"nodes -o wide", "nodes -o wide --as viewer", "pods -A -o wide --sum", "pods -A --sort-by node --reverse",
			"pods -A --containers --sort-by memory/limit", "pods -A --sort-by cpu-request --reverse", "pods -n shop -o wide --as viewer",
		},
		"groups": {
			"pods --group-by namespace --sum", "pods --group-by node --sort-by cpu/request", "pods -A --group-by workload --sort-by pods",
			"pods -n shop --group-by workload -o wide", "pods -A --group-by workload --as viewer",
		},
		"stale": {"nodes --stale", "pods -A --stale --sum", "pods -A --group-by workload --stale --sum"},
		"json":  documents("json"),
		"yaml":  documents("yaml"),
	} {
		var got strings.Builder
		for _, line := range lines {
			fmt.Fprintf(&got, "$ top %s\n%s\n", line, output(t, line+flags))
		}
		golden.Expect(t, name+".golden", got.String())
	}
}
