package cmd

import (
	"strings"
	"testing"
)

// invoke runs a command line, and returns its exit code and all that it printed. A last word of "" stays, for completion.
func invoke(t *testing.T, line string) (int, string) {
	var out strings.Builder
	command := New(strings.Split(line, " "), "1.2.3")
	command.SetOut(&out)
	command.SetErr(&out)
	return Run(t.Context(), command), out.String()
}

func TestCommandLines(t *testing.T) {
	for _, test := range []struct {
		line, output string
		code         int
	}{
		{"holdfast --version", "holdfast 1.2.3\n", 0},
		{"holdfast version", "holdfast 1.2.3\n", 0},
		{"holdfast --metric-resolution=soon", `invalid argument "soon" for "--metric-resolution"`, 1},
		{"holdfast --metric_resolution=0s", "--metric-resolution must be at least 1s", 1},
		{"holdfast --no-such-flag", "unknown flag: --no-such-flag (see holdfast --help)\n", 1},
		{"holdfast docter", `unknown command "docter"`, 1},
		{"holdfast doctor --help", "holdfast doctor [NODE | hpa/NAME | pod/NAME]", 0},
		{"holdfast doctor --no-such-flag", "unknown flag: --no-such-flag (see holdfast doctor --help)\n", 2},
		{"holdfast top", "top nodes, or top pods", 1},
		{"holdfast top po --no-such-flag", "unknown flag: --no-such-flag (see holdfast top pods --help)\n", 1},
		{"holdfast clear-node-condition --no-such-flag", "(see holdfast clear-node-condition --help)\n", 1},
		{"/bin/kubectl-holdfast top pods --help", "kubectl holdfast top pods [NAME]", 0},
		{"/bin/kubectl-holdfast top nodes --no-such-flag", "unknown flag: --no-such-flag (see kubectl holdfast top nodes --help)\n", 1},
		{"/bin/kubectl-holdfast --help", "kubectl holdfast [NODE | hpa/NAME | pod/NAME]", 0},
		{"/bin/kubectl-holdfast doctor --version", "holdfast 1.2.3\n", 0},
		{"/bin/kubectl-holdfast version", "holdfast 1.2.3\n", 0},
	} {
		if code, output := invoke(t, test.line); code != test.code || !strings.Contains(output, test.output) {
			t.Errorf("%s exits %d with %q, want %d with %q", test.line, code, output, test.code, test.output)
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
		if code, out := invoke(t, line); code != 0 || !strings.Contains(out, want) || strings.Contains(out, "--secure-port") {
			t.Errorf("%q = %d, %q; want %q", line, code, out, want)
		}
	}
}
