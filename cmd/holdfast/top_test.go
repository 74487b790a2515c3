package main

import (
	"strings"
	"testing"
)

// callAs runs the program under a name. A last word of "" stays, for completion.
func callAs(t *testing.T, line string) (code int, output string) {
	t.Helper()
	var out strings.Builder
	command := newCommand(strings.Split(line, " "))
	command.SetOut(&out)
	command.SetErr(&out)
	return run(t.Context(), command), out.String()
}

func TestTopRefusesBadFlagsBeforeItConnects(t *testing.T) {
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
		"pods --sort-by MEMORY/LIMIT -o yaml":   "loading the kubeconfig",
		"pods --group-by node --sort-by pods":   "loading the kubeconfig",
		"nodes --sort-by cpu% -w --interval 1s": "loading the kubeconfig",
	} {
		if code, out := callAs(t, "holdfast top "+args+" --kubeconfig "+t.TempDir()+"/absent"); code != 1 || !strings.Contains(out, want) {
			t.Errorf("top %s = %d, %q; want %q", args, code, out, want)
		}
	}
}

func TestCompletion(t *testing.T) {
	for line, want := range map[string]string{
		"holdfast __complete to":                             "top\t",
		"holdfast __complete top pods --group-by ":           "workload\n",
		"holdfast __complete top nodes --sort-by ":           "cpu%\n",
		"holdfast completion --help":                         "powershell",
		"kubectl_complete-holdfast top p":                    "pods\t",
		"kubectl_complete-holdfast.exe top po -o ":           "yaml\n",
		"kubectl_complete-holdfast doctor --wa":              "--wait\t",
		"/bin/kubectl_complete-holdfast top pods --sort-by ": "memory/limit\n",
	} {
		if code, out := callAs(t, line); code != 0 || !strings.Contains(out, want) || strings.Contains(out, "--secure-port") {
			t.Errorf("%q = %d, %q; want %q", line, code, out, want)
		}
	}
}
